package resending

import (
	"cmp"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/resend"
)

// Router applies the user's rules. The zero Router sends each message back where it came from.
type Router struct {
	Services   []resend.Service
	SettleTime time.Duration
	// Destination is the user's hook. It may be nil, or return "".
	Destination func(errorstate.Error) string
	Log         *zap.Logger
}

// Service returns the first rule that matches a service, with its name filled in, or the zero rule.
func (r Router) Service(name string) resend.Service {
	for _, s := range r.Services {
		if text.Matches(s.Name, name) {
			s.Name = name
			s.ConsumerGroup, s.RetryTopic = strings.ReplaceAll(s.ConsumerGroup, "*", name), strings.ReplaceAll(s.RetryTopic, "*", name)
			return s
		}
	}
	return resend.Service{}
}

// Topic returns the error's destination. It fails if the hook panics, since the original's topic may be what that is to prevent.
func (r Router) Topic(e errorstate.Error) (topic string, err error) {
	if e.Failure.Order != "" { // its consumer keeps the order within the partition
		return e.Event.Topic, nil
	}
	if r.Destination != nil {
		e.Event.Record = e.Event.Clone()
		err = jobs.Guard(r.Log, "destination hook", func() { topic = text.Name(r.Destination(e)) })
	}
	return cmp.Or(topic, r.Service(e.Failure.Service).RetryTopic, e.Event.Topic), err
}

// Group returns the consumer group that failed, or "".
func (r Router) Group(e errorstate.Error) string {
	return cmp.Or(r.Service(e.Failure.Service).ConsumerGroup, e.Failure.ConsumerGroup)
}

// Unwatchable says why the outcome of the error's resend cannot be known, or returns "".
func (r Router) Unwatchable(e errorstate.Error) string {
	switch {
	case e.Format == failure.FormatShareGroup:
		return ShareGroup
	case r.Group(e) == "":
		return "No consumer group is known for the service. Name it in EHS_SERVICES."
	}
	return ""
}

// ShareGroup is why a share group's outcomes are unknown.
const ShareGroup = "The consumer is a share group, which commits no offsets."

// SettleTimeOf returns the service's settle time.
func (r Router) SettleTimeOf(service string) time.Duration {
	return cmp.Or(r.Service(service).SettleTime, r.SettleTime).Truncate(time.Millisecond)
}
