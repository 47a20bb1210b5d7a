package operator

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Summary is an error in a list. Its message is cut to 1,000 bytes.
type Summary struct {
	ID          uuid.UUID      `json:"id"`
	State       es.State       `json:"state"`
	GroupID     uuid.UUID      `json:"groupId,omitzero"`
	Service     string         `json:"service"`
	Temporality es.Temporality `json:"temporality"`
	Code        string         `json:"code"`
	Message     string         `json:"message"`
	TraceID     string         `json:"traceId,omitempty"`

	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// FirstOffset is where the message was when it first failed.
	FirstOffset int64  `json:"firstOffset"`
	MessageType string `json:"messageType,omitempty"`
	MessageID   string `json:"messageId,omitempty"`
	// Key is set only in a list, and cut to 200 bytes.
	Key Bytes `json:"key,omitempty"`

	Attempt    int       `json:"attempt"`
	FailedAt   time.Time `json:"failedAt,omitzero"`
	CreatedAt  time.Time `json:"createdAt"`
	ResendAt   time.Time `json:"resendAt,omitzero"`
	ResolvedAt time.Time `json:"resolvedAt,omitzero"`
	// Outcome is what became of its resend.
	Outcome es.Outcome `json:"outcome,omitempty"`
	// Obstacle says why its resend or task step has failed so far.
	Obstacle      string `json:"obstacle,omitempty"`
	ClosingReason string `json:"closingReason,omitempty"`
	// RuleID is the rule that closed, muted or retried it.
	RuleID uuid.UUID `json:"ruleId,omitzero"`
	// OvertakenBy is the offset of a newer record with its key that a resend would undo.
	OvertakenBy int64 `json:"overtakenBy,omitempty"`
	// Waiting means that it has not failed: its consumer kept it back behind an earlier failure of its key.
	Waiting bool `json:"waiting,omitempty"`
}

// Behind reports whether it waits for its turn among the errors of its key.
func (s Summary) Behind() bool { return s.Obstacle == resending.Behind }

func summarize(e es.Error) Summary {
	s := Summary{
		ID: e.ID, State: e.State, GroupID: e.GroupID, Service: e.Failure.Service, Temporality: e.Failure.Temporality, Code: e.Failure.Code,
		Message: text.Cut(e.Failure.Message, 1000), TraceID: e.Failure.TraceID,
		Topic: e.Event.Topic, Partition: e.Event.Partition, Offset: e.Event.Offset, MessageType: e.Event.Type, MessageID: e.Event.ID,
		FirstOffset: e.FirstOffset, Attempt: e.Attempt, FailedAt: e.Failure.FailedAt, CreatedAt: e.CreatedAt, ResolvedAt: e.ResolvedAt,
		Obstacle: e.Setback.Reason, ClosingReason: e.ClosingReason, OvertakenBy: e.OvertakenBy, Waiting: e.Failure.Waiting(),
		RuleID: e.RuleID,
	}
	if !e.Resend.SentAt.IsZero() {
		s.Outcome = e.Resend.Outcome
	}
	if e.State == es.TemporaryRetryPending && !s.Behind() {
		s.ResendAt = e.DueAt
	}
	return s
}

// Detail is everything about an error except its message's content.
type Detail struct {
	Summary
	Description   string `json:"description,omitempty"`
	StackTrace    string `json:"stackTrace,omitempty"`
	ConsumerGroup string `json:"consumerGroup,omitempty"`
	Cluster       string `json:"cluster"`
	Format        string `json:"format"`
	// DeadLetter is the id of the dead letter that it was reactivated from.
	DeadLetter string    `json:"deadLetter,omitempty"`
	Timestamp  time.Time `json:"timestamp,omitzero"`
	Escalation string    `json:"escalation,omitempty"`
	Warnings   []string  `json:"warnings,omitempty"`
	Incomplete bool      `json:"incomplete"`
	Erased     bool      `json:"erased"`
	LogURL     string    `json:"logUrl,omitempty"`
	Resend     *Resend   `json:"resend,omitempty"`
	// Rule is missing if it has made room for newer ones.
	Rule *Rule `json:"rule,omitempty"`
	// Holds lists the holds and pauses that delay its automatic resend.
	Holds Holds `json:"holds"`
	// Attempts are the message's latest 100 errors in this service, oldest first.
	Attempts []Summary `json:"attempts"`
	// Queue has the first 100 unresolved errors of its key in order, with this one, unless it is the only one.
	Queue      []Summary `json:"queue,omitempty"`
	QueueIsCut bool      `json:"queueIsCut,omitempty"`
	// Audit is their latest 100 entries, newest first.
	Audit []AuditEntry `json:"audit"`
}

// Error returns one error.
func (o Operator) Error(ctx context.Context, id uuid.UUID) (Detail, error) {
	e, err := o.load(ctx, id, true, access.View)
	if err != nil {
		return Detail{}, err
	}
	attempts, err := o.Store.Find(ctx, p.Query{Filter: p.Filter{attemptsOf(e)}, OrderBy: p.CreatedAt, Descending: true, Limit: 100})
	if err != nil {
		return Detail{}, err
	}
	slices.Reverse(attempts)
	if i := slices.Index(idsOf(attempts), id); i >= 0 {
		attempts[i] = e // it may have changed between the two reads
	}
	shown, err := o.maskBrief(ctx, attempts)
	if err != nil {
		return Detail{}, err
	}
	e = o.mask(e)
	d := Detail{
		Summary: summarize(e), Description: e.Failure.Description, StackTrace: e.Failure.StackTrace, ConsumerGroup: e.Failure.ConsumerGroup,
		Cluster: e.Event.Cluster, Format: e.Format, Timestamp: e.Event.Timestamp, Escalation: e.Escalation,
		Warnings: e.Warnings, Incomplete: e.Event.Incomplete, Erased: e.Erased, DeadLetter: e.DeadLetter,
		LogURL: link(o.LogURL, "{traceId}", e.Failure.TraceID), Attempts: mapped(shown, summarize),
	}
	d.Message, d.Holds = e.Failure.Message, noHolds()
	if e.State == es.TemporaryRetryPending {
		d.Holds, err = o.Holds(ctx)
		d.Holds = d.Holds.Of(e.GroupID, e.Failure.Service)
	} else {
		d.Resend, err = o.describeResend(ctx, e, attempts)
	}
	if err != nil {
		return Detail{}, err
	}
	d.Rule, err = o.ruleOf(ctx, e)
	if err != nil {
		return Detail{}, err
	}
	queue, more, err := resending.Queue(ctx, o.Store, e, 100)
	if err == nil {
		queue, err = o.maskBrief(ctx, queue)
	}
	if err != nil {
		return Detail{}, err
	}
	if slices.ContainsFunc(queue, func(other es.Error) bool { return other.ID != id }) {
		d.Queue, d.QueueIsCut = mapped(queue, summarize), more
	}
	ofAttempts := p.Filter{p.Is(p.ErrorID, append(idsOf(attempts), e.ID)...)}
	d.Audit, err = o.findAudit(ctx, p.Query{Filter: ofAttempts, Descending: true, Limit: 100})
	return d, err
}

func link(template, placeholder, value string) string {
	if value == "" {
		return ""
	}
	return strings.ReplaceAll(template, placeholder, strings.ReplaceAll(url.QueryEscape(value), "+", "%20"))
}
