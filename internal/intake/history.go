package intake

import (
	"context"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/persistence"
)

// history holds the resent errors that a batch's reports may answer, by id and by key.
type history map[uuid.UUID]errorstate.Error

// findHistory asks by resend id first, which settles most reports that answer a resend.
func findHistory(ctx context.Context, store persistence.Adder, reports []report) (history, error) {
	h := history{}
	var byID, byKey persistence.ResentKeys
	for _, r := range reports {
		byID.IDs = appendSet(byID.IDs, r.resendID)
	}
	if err := h.load(ctx, store, byID); err != nil {
		return nil, err
	}
	for _, r := range reports {
		if _, found := h.byResendID(r); !found {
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
			if key != uuid.Nil && e.ID.String() > h[key].ID.String() {
				h[key] = e
			}
		}
	}
	return err
}

// link returns the report's error, counted as one more attempt if it is the failure of a resend.
func (h history) link(r report) errorstate.Error {
	e := r.Error
	e.FirstID, e.Attempt = e.ID, 1
	if previous, found := h.previous(r); found {
		e.FirstID, e.PreviousID, e.Attempt = previous.FirstID, previous.ID, previous.Attempt+1
		// An operator's resend of a permanent error starts the retries afresh.
		if previous.State == errorstate.TemporaryRetryPending || previous.State == errorstate.TemporaryRetried {
			e.Retries = previous.Retries + 1
		}
	}
	return e
}

func (h history) previous(r report) (errorstate.Error, bool) {
	if e, found := h.byResendID(r); found {
		return e, true
	}
	if e, found := h[r.Keys.Message]; found {
		return e, true
	}
	if e, found := h[r.position]; found && !otherContent(r.Error, e) {
		return e, true
	}
	e, found := h[r.Keys.Content]
	return e, found && !otherRecord(r, e)
}

// byResendID passes over another service's resend, which a consumer without the target filter also gets.
func (h history) byResendID(r report) (errorstate.Error, bool) {
	e, found := h[r.resendID]
	return e, found && identity.Consumer(e) == identity.Consumer(r.Error)
}

// otherContent spots a topic that was made anew, whose offsets now hold other messages.
func otherContent(a, b errorstate.Error) bool {
	return a.Keys.Content != uuid.Nil && a.Keys.Content != b.Keys.Content
}

// otherRecord spots a new message that merely has the same bytes as one that was resent.
// In doubt it is the resend: escalating early does less harm than a loop without end.
func otherRecord(r report, resent errorstate.Error) bool {
	return r.position != uuid.Nil && resent.Keys.Landing != uuid.Nil && r.position != resent.Keys.Landing &&
		r.position != identity.Landing(resent, resent.Event.Partition, resent.Event.Offset)
}
