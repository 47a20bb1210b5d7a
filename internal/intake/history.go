package intake

import (
	"bytes"
	"cmp"
	"context"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/persistence"
)

// history holds the resent errors that a batch's reports may answer, by id and by key.
type history map[uuid.UUID]errorstate.Error

// findHistory asks by resend id first, which finds the resend for most reports that answer a resend.
func findHistory(ctx context.Context, store persistence.Adder, reports []report) (history, error) {
	h := history{}
	var byID, byKey persistence.ResentKeys
	for i := range reports {
		byID.IDs = appendSet(byID.IDs, reports[i].resendID)
	}
	if err := h.load(ctx, store, byID); err != nil {
		return nil, err
	}
	for _, r := range reports {
		if resent, found := h[r.resendID]; !found || !sameConsumer(r, resent) {
			byKey.Messages = appendSet(byKey.Messages, r.Keys.Message)
			byKey.Landings = appendSet(byKey.Landings, r.position)
			byKey.Contents = appendSet(byKey.Contents, r.Keys.Content)
		}
	}
	return h, h.load(ctx, store, byKey)
}

func appendSet(keys []uuid.UUID, key uuid.UUID) []uuid.UUID {
	if key == uuid.Nil {
		return keys
	}
	return append(keys, key)
}

func (h history) load(ctx context.Context, store persistence.Adder, keys persistence.ResentKeys) error {
	resent, err := store.FindResent(ctx, keys)
	for _, e := range resent {
		for _, key := range []uuid.UUID{e.ID, e.Keys.Message, e.Keys.Landing, e.Keys.Content} {
			// Imported errors have random ids, so the time comes first.
			latest := h[key]
			newer := cmp.Or(e.CreatedAt.Compare(latest.CreatedAt), bytes.Compare(e.ID[:], latest.ID[:])) > 0
			if newer && key != uuid.Nil {
				h[key] = e
			}
		}
	}
	return err
}

// link returns the report's error, counted as one more attempt if it is the failure of a resend.
// If that resend was made for this consumer, it is returned too.
func (h history) link(r report) (e, answered errorstate.Error) {
	e = r.Error
	e.FirstID, e.FirstOffset, e.Attempt = e.ID, e.Event.Offset, 1
	e.FirstTimestamp, e.FirstFailedAt = e.Event.Timestamp, e.Failure.FailedAt
	resent, found := h[r.resendID]
	if !found && !r.otherTopicLife {
		resent, found = h[r.position]
	}
	switch {
	case !found:
		answered, found = h.findByContent(r)
		if found {
			follow(&e, answered)
		}
		// The failure that the resend was made for, delivered or reported again, says nothing of the resend.
		if answered.Keys.Report == r.Keys.Report || atOrigin(r, answered) {
			answered = errorstate.Error{}
		}
	case sameConsumer(r, resent):
		answered = resent
		follow(&e, resent)
	default:
		// Consumers that fail on each other's resends must neither start afresh nor double the errors each round.
		if previous, found := h[r.Keys.Content]; found && previous.FirstOffset == resent.FirstOffset {
			follow(&e, previous)
		}
		inherit(&e, resent)
		if e.FirstOffset >= 0 {
			e.Keys.Original = identity.OnResendForAnother(e)
		}
	}
	return e, answered
}

// needsMark reports whether only its id or bytes tie the report to a resend whose position is unknown, so that its record has to tell.
func (r report) needsMark(answered errorstate.Error) bool {
	unrecorded := answered.ID != uuid.Nil && answered.Keys.Landing == uuid.Nil
	return unrecorded && r.resendID == uuid.Nil && r.position != uuid.Nil && !r.markLookedUp
}

func follow(e *errorstate.Error, previous errorstate.Error) {
	e.FirstID, e.PreviousID, e.Attempt = previous.FirstID, previous.ID, previous.Attempt+1
	if previous.Failure.Waiting() { // that was no attempt
		e.Attempt, e.Retries = previous.Attempt, previous.Retries
	}
	if e.Attempt > 1 {
		e.FirstFailedAt = cmp.Or(previous.FirstFailedAt, previous.Failure.FailedAt, e.FirstFailedAt)
	}
	inherit(e, previous)
}

func inherit(e *errorstate.Error, resent errorstate.Error) {
	if !resent.Erased {
		e.FirstOffset, e.FirstTimestamp = resent.FirstOffset, identity.FirstTimestamp(resent)
	}
	// An operator's resend of a permanent error starts the retries afresh.
	automatic := resent.State == errorstate.TemporaryRetryPending || resent.State == errorstate.TemporaryRetried
	if automatic && !resent.Failure.Waiting() {
		e.Retries = max(e.Retries, resent.Retries+1)
	}
}

// findByContent finds the consumer's resend with the same message id, or else the same bytes.
func (h history) findByContent(r report) (errorstate.Error, bool) {
	for _, key := range []uuid.UUID{r.Keys.Message, r.Keys.Content} {
		if e, found := h[key]; found && sameConsumer(r, e) && !otherRecord(r, e) {
			return e, true
		}
	}
	return errorstate.Error{}, false
}

// sameConsumer reports whether the resend was made for the one that has failed. Two groups can share a service's name.
func sameConsumer(r report, resent errorstate.Error) bool {
	if r.Format == broker.JMS && r.resendID == resent.ID { // a queue is one consumer, whether that or the broker reports
		return true
	}
	group, earlier := r.Failure.ConsumerGroup, resent.Failure.ConsumerGroup
	sameGroup := group == "" || earlier == "" || group == earlier || group == resent.Resend.ConsumerGroup
	return sameGroup && identity.Consumer(r.Error) == identity.Consumer(resent)
}

// otherRecord spots a new message that merely has the same id or bytes as one that was resent.
// If that is uncertain, it counts as the resend: escalating early does less harm than a loop without end.
func otherRecord(r report, resent errorstate.Error) bool {
	switch {
	case r.Format == broker.JMS: // a resend keeps its message id, even where an application has dropped its properties
		return r.resendID == uuid.Nil && r.Keys.Message != resent.Keys.Message
	case r.position == uuid.Nil || atOrigin(r, resent):
		return false
	case resent.Keys.Landing == uuid.Nil: // the send is under way, or never took place
		return r.unmarked
	}
	return r.position != resent.Keys.Landing || r.otherTopicLife
}

// atOrigin reports whether the failed record is the very one that the resend was made of.
func atOrigin(r report, resent errorstate.Error) bool {
	origin := resent.Event
	if r.position == uuid.Nil || r.position != identity.Landing(origin.Cluster, origin.Topic, origin.Partition, origin.Offset) {
		return false
	}
	if !r.Event.Timestamp.IsZero() && !origin.Timestamp.IsZero() {
		return !differ(r.Event.Timestamp, origin.Timestamp)
	}
	return hasBytesOf(r, resent)
}
