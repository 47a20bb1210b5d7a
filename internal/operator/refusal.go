package operator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ehs/ehs/internal/text"
)

// Kind says why a request was refused.
type Kind string

// The kinds of Refusal.
const (
	Invalid   Kind = "invalid"
	Forbidden Kind = "forbidden"
	NotFound  Kind = "not found"
	// Conflict means that the present state does not allow the request.
	Conflict Kind = "conflict"
	// TooSlow means that a search did not end within Backend.SearchTime.
	TooSlow       Kind = "too slow"
	NotConfigured Kind = "not configured"
	TrackerFailed Kind = "tracker failed"
	// Unavailable means that the broker or a schema registry failed, so a later try may work.
	Unavailable Kind = "unavailable"
)

// Refusal is an error whose text is safe to show. Any other error is the service's own fault.
type Refusal struct {
	Kind   Kind
	Detail string
	// quotesError means that Detail holds another error's text, which can quote a message's content.
	quotesError bool
}

func (r *Refusal) Error() string { return r.Detail }

// Refuse returns a Refusal. If an error is among the args, Operator.Explain masks the text.
func Refuse(kind Kind, format string, args ...any) error {
	quotesError := slices.ContainsFunc(args, func(arg any) bool { _, isError := arg.(error); return isError })
	return &Refusal{kind, text.Clean(fmt.Sprintf(format, args...)), quotesError}
}

// Is reports whether the error is a Refusal of this kind.
func Is(err error, kind Kind) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Kind == kind
}

func invalid(format string, args ...any) error  { return Refuse(Invalid, format, args...) }
func conflict(format string, args ...any) error { return Refuse(Conflict, format, args...) }

func notFound(what string) error {
	return Refuse(NotFound, "There is no such %s. It may have expired, or belong to a service that you may not see.", what)
}
