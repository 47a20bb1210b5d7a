package intake

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/resend"
)

// Triage makes an error of a report, and decides its group and first state.
type Triage struct {
	// Cluster is the one that the reports come from.
	Cluster     string
	ObserveOnly bool
	// Taskless means that there is no task to create, which spares each permanent error an update.
	Taskless bool
	Rules    resend.Classifier
	Topics   broker.TopicPolicy
	Strategy resend.ResendingStrategy
	Groups   grouping.Grouper
	// Classify is the user's hook. It may be nil, or return "" for the default.
	Classify func(errorstate.Error) errorstate.Temporality
	Now      func() time.Time
	Log      *zap.Logger
}

// report is an error that is not linked to its history yet, and has no state.
type report struct {
	errorstate.Error
	record  errorstate.Record
	group   grouping.Candidate
	backlog bool
	// resendID and position are the keys of the resend that the failed record may be.
	resendID, position uuid.UUID
	// otherTopicLife means that a resend landed on that position, but in another topic of the same name.
	otherTopicLife bool
	// unmarked means that the failed record is known to lack the headers that every resend has.
	unmarked bool
	// markLookedUp means that its topic has been asked for those headers, whether or not it answered.
	markLookedUp bool
}

func (t Triage) prepare(a arrival) report {
	record := a.record
	e := errorstate.Error{
		ID: uuid.Must(uuid.NewV7()), CreatedAt: t.Now(), Format: a.Format, Targeted: a.Targeted, Warnings: a.Warnings,
		Event: a.Original, Failure: a.Failure, DropHeaders: a.DropHeaders,
	}
	var mark identity.ResendMark
	e.Event.Record, mark = identity.RemoveResendMark(e.Event.Record)
	for _, r := range []errorstate.Record{e.Event.Record, record} {
		if e.Failure.TraceID == "" {
			e.Failure.TraceID = traceID(r)
		}
	}
	if e.Failure.FailedAt.IsZero() {
		e.Failure.FailedAt = cmp.Or(record.Timestamp, e.CreatedAt)
	}
	e.Failure.Temporality = cmp.Or(e.Failure.Temporality, errorstate.TemporalityUnknown)
	letter, _ := record.Header(HeaderLetterID)
	e.DeadLetter = text.Name(letter)
	clean(&e)
	e.Keys = identity.Keys(e, mark.ID)
	if a.exactCopy != nil {
		// Two reports of one record must match even if its topic could be read for only one of them.
		reported := e
		record, mark := identity.RemoveResendMark(*a.exactCopy)
		reported.Event.Record = record
		e.Keys.Original = identity.Keys(reported, mark.ID).Original
	}
	e.Keys.Report = identity.Report(a.ID, t.Cluster, record)
	resendID, err := uuid.Parse(mark.ID)
	if err != nil {
		resendID = uuid.Nil
	}
	position := identity.Landing(e.Event.Cluster, e.Event.Topic, e.Event.Partition, e.Event.Offset)
	return report{
		Error: e, record: record, group: t.Groups.Propose(e), backlog: a.backlog, resendID: resendID, position: position,
		// A report without any header may be from a service that drops them.
		unmarked: mark == identity.ResendMark{} && len(e.Event.Headers) > 0 && !identity.IsCopy(e),
	}
}

func traceID(record errorstate.Record) (id string) {
	for _, h := range record.Headers {
		w3c, b3 := strings.EqualFold(h.Key, "traceparent"), strings.EqualFold(h.Key, "b3")
		if !w3c && !b3 && !strings.EqualFold(h.Key, "x-b3-traceid") {
			continue
		}
		first, rest, more := strings.Cut(strings.ToLower(strings.TrimSpace(string(h.Value))), "-")
		if second, _, more := strings.Cut(rest, "-"); w3c && more && isHex(first, 2) && isHex(second, 32) {
			id = second
		}
		if !w3c && more == b3 && (isHex(first, 16) || isHex(first, 32)) {
			id = first
		}
	}
	return id
}

func isHex(s string, digits int) bool {
	return len(s) == digits && strings.TrimLeft(s, "0123456789abcdef") == ""
}

// withOwnBytes gives a hook bytes of its own, so that nothing it does can change what is stored.
func withOwnBytes(e errorstate.Error) errorstate.Error {
	e.Event.Record = e.Event.Clone()
	return e
}

// decide gives the error its first state. temporary overrules all that says otherwise.
func (t Triage) decide(ctx context.Context, e *errorstate.Error, backlog, temporary bool) {
	if t.ObserveOnly {
		e.State = errorstate.Permanent
		e.Escalation = "It came in while the service was only observing, so it gets no automatic resend and no task."
	} else if backlog {
		e.State = errorstate.Permanent
		e.Escalation = "It was on its topic before the service first read that, so it gets no automatic resend and no task."
	} else if delay, escalation := t.resendDelay(ctx, *e, temporary); escalation == "" {
		e.State, e.DueAt, e.Escalation = errorstate.TemporaryRetryPending, e.CreatedAt.Add(delay), ""
	} else {
		t.escalate(e, escalation)
	}
}

func (t Triage) escalate(e *errorstate.Error, why string) {
	e.State, e.DueAt, e.Escalation = errorstate.SendToManualTask, e.CreatedAt, why
	if t.Taskless {
		e.State, e.DueAt = errorstate.Permanent, time.Time{}
	}
}

// resendDelay returns when to resend or else, as a sentence, why an operator is needed.
func (t Triage) resendDelay(ctx context.Context, e errorstate.Error, temporary bool) (delay time.Duration, escalation string) {
	if e.Failure.Waiting() && !e.Event.Incomplete && t.Topics.CheckOn(e.Event.Cluster, e.Event.Topic) == nil {
		return 0, "" // the Sender keeps it until its turn
	}
	var classified errorstate.Temporality
	if t.Classify != nil && jobs.Guard(t.Log, "classify hook", func() { classified = t.Classify(withOwnBytes(e)) }) != nil {
		return 0, "The classify hook panicked."
	}
	temporality := cmp.Or(classified, t.Rules.Classify(e), e.Failure.Temporality)
	switch forbidden := t.Topics.CheckOn(e.Event.Cluster, e.Event.Topic); {
	case e.Event.Incomplete:
		return 0, "The original message is missing, so there is nothing to resend."
	case forbidden != nil:
		return 0, fmt.Sprintf("It cannot be resent: %v.", forbidden)
	case temporary || temporality == errorstate.TemporalityTemporary:
	case temporality != e.Failure.Temporality:
		return 0, "It was classified as permanent."
	case temporality == errorstate.TemporalityPermanent:
		return 0, "The service reported it as permanent."
	case !e.Targeted:
		return 0, "No rule says that it is temporary."
	default:
		return 0, "The service did not say that it is temporary."
	}
	var decision resend.Decision
	switch {
	case jobs.Guard(t.Log, "resending strategy", func() { decision = t.Strategy.Decide(ctx, withOwnBytes(e)) }) != nil:
		return 0, "The resending strategy panicked."
	case decision.Resend:
		return decision.Delay, ""
	case e.Retries == 0:
		return 0, "The resending strategy allows it no retry."
	case e.Retries == 1:
		return 0, "It still failed after 1 retry."
	}
	return 0, fmt.Sprintf("It still failed after %d retries.", e.Retries)
}
