package operator

import (
	"context"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/resending"
	p "github.com/ehs/ehs/persistence"
)

// Outcomes counts resends by what became of them.
type Outcomes struct {
	Consumed    int `json:"consumed"`
	FailedAgain int `json:"failedAgain"`
	Waiting     int `json:"waiting"`
	Unknown     int `json:"unknown"`
}

// Sent counts them all.
func (c Outcomes) Sent() int { return c.Consumed + c.FailedAgain + c.Waiting + c.Unknown }

func (c *Outcomes) add(result string, n int64) {
	counts := map[es.Outcome]*int{
		es.OutcomeConsumed: &c.Consumed, es.OutcomeFailedAgain: &c.FailedAgain,
		es.OutcomeWaiting: &c.Waiting, es.OutcomeUnknown: &c.Unknown,
	}
	if count := counts[es.Outcome(result)]; count != nil {
		*count += int(n)
	}
}

func (b *Backend) outcomes(ctx context.Context, of ...p.Condition) (counts Outcomes, _ error) {
	tallies, err := b.Store.Count(ctx, p.CountQuery{Filter: of, By: []p.Field{p.Outcome}})
	for _, tally := range tallies {
		counts.add(tally.Values[0], tally.Count)
	}
	return counts, err
}

// overdueBy is the time up to which a resend that still waits is overdue. A Store can count whole seconds faster.
func (b *Backend) overdueBy(now time.Time) time.Time {
	return now.Add(-b.OverdueTime).Truncate(time.Second)
}

// Resend is where an error's message was sent again, and what became of it.
type Resend struct {
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	Offset    int64      `json:"offset"`
	SentAt    time.Time  `json:"sentAt"`
	Outcome   es.Outcome `json:"outcome"`
	// Reason says why it is waiting or unknown.
	Reason  string `json:"reason,omitempty"`
	Overdue bool   `json:"overdue,omitempty"`
	// NextID is the error that it failed again as.
	NextID      uuid.UUID `json:"nextId,omitzero"`
	OperationID uuid.UUID `json:"operationId,omitzero"`
}

// describeResend returns nil for an error that has not been resent. The attempts are the errors of the same message.
func (o Operator) describeResend(ctx context.Context, e es.Error, attempts []es.Error) (_ *Resend, err error) {
	r := e.Resend
	if r.SentAt.IsZero() || r.Outcome == "" {
		return nil, nil
	}
	view := &Resend{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, SentAt: r.SentAt, Outcome: r.Outcome, OperationID: r.OperationID,
	}
	switch r.Outcome {
	case es.OutcomeUnknown:
		view.Reason = r.Note
	case es.OutcomeWaiting:
		var watch resending.WatchState
		watch, err = resending.LoadWatchState(ctx, o.Store)
		view.Reason, view.Overdue = o.maskText(watch.Reason(e), e.Failure.Service), !r.SentAt.After(o.overdueBy(o.Now()))
	}
	for _, attempt := range attempts {
		if attempt.PreviousID == e.ID {
			view.NextID = attempt.ID
		}
	}
	return view, err
}
