package consumer

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/ehs/ehs/errorstate"
)

// Temporary marks err as a failure that may pass, so that the message is sent
// again later. The mark is found through any wrapping, and the outermost
// counts. The code names the kind of failure; the description tells an
// operator what to do. The result is a failure even if err is nil.
func Temporary(err error, code, description string) error {
	return &marked{err, errorstate.TemporalityTemporary, code, description, stack(1)}
}

// Permanent marks err, like Temporary, as a failure that needs an operator.
func Permanent(err error, code, description string) error {
	return &marked{err, errorstate.TemporalityPermanent, code, description, stack(1)}
}

// The codes of failures that the handler did not mark.
const (
	codeUnknown = "UNKNOWN_ERROR"
	codePanic   = "PANIC"
)

type marked struct {
	cause             error
	temporality       errorstate.Temporality
	code, description string
	stack             string
}

func (m *marked) Error() string {
	if m.cause == nil {
		return strings.TrimSuffix(m.code+": "+m.description, ": ")
	}
	return fmt.Sprint(m.cause)
}

func (m *marked) Unwrap() error { return m.cause }

// Protect calls f and returns its error, or its panic as an error with the
// panic's stack. Run and Wrap do this for their handler.
func Protect(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = &marked{fmt.Errorf("panic: %v", p), errorstate.TemporalityUnknown, codePanic, "", stack(1)}
		}
	}()
	return f()
}

func describe(err error) errorstate.Failure {
	// Sprint survives an Error method that panics, as on a nil pointer.
	failure := errorstate.Failure{Temporality: errorstate.TemporalityUnknown, Code: codeUnknown, Message: fmt.Sprint(err)}
	_ = Protect(func() error { // an Unwrap method can panic too
		if m, ok := errors.AsType[*marked](err); ok {
			failure.Temporality, failure.Code, failure.Description = m.temporality, m.code, m.description
			failure.StackTrace = failure.Message + "\n\n" + m.stack
		}
		return nil
	})
	return failure
}

// stack prints the frames above its caller's, in Go's style but without the
// addresses, so that failures of one cause have the same trace.
func stack(skip int) string {
	callers := make([]uintptr, 100)
	frames := runtime.CallersFrames(callers[:runtime.Callers(skip+2, callers)])
	var trace strings.Builder
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasSuffix(frame.Function, "/ehs/consumer.Protect") {
			break // the remaining frames are this library's, and say nothing about the fault
		}
		fmt.Fprintf(&trace, "%s()\n\t%s:%d\n", frame.Function, frame.File, frame.Line)
	}
	return trace.String()
}
