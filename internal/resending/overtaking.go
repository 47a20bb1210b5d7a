package resending

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	p "github.com/ehs/ehs/persistence"
)

// OrderFindings say whether a resend would undo a newer message of a service that needs its messages in order.
type OrderFindings struct {
	// OvertakenBy is the offset of the first newer record that the service has not failed on too, or 0.
	OvertakenBy int64
	// OrderErr says why that is unknown.
	OrderErr error

	// overtakenAt is that record's timestamp.
	overtakenAt time.Time
}

func (f OrderFindings) objection() error {
	switch {
	case f.OvertakenBy > 0:
		return askOperator("It was overtaken: a resend would undo the newer message with its key at offset %d.", f.OvertakenBy)
	case lasting(f.OrderErr):
		return askOperator("Order matters to its service, and it is unknown whether a resend would undo a newer message: %v.", f.OrderErr)
	}
	return f.OrderErr
}

// ChecksOrder reports whether the error's resend needs a search for newer messages. A consumer that keeps the order itself needs none.
func (f *Preflight) ChecksOrder(e es.Error) bool {
	return e.Failure.Order == "" && f.router.Service(e.Failure.Service).Ordered
}

// overtakingSearch collects the records that came after a message's first failure.
type overtakingSearch struct {
	e es.Error
	// record has the first failure's position.
	record es.Record
	newer  []newerRecord
	found  *OrderFindings
}

type newerRecord struct {
	offset    int64
	timestamp time.Time
	// resendOf is the error that it is the resend of, if any.
	resendOf uuid.UUID
}

func (s *overtakingSearch) original() es.Record { return s.record }

func (s *overtakingSearch) see(seen es.Record, committed bool) {
	_, mark := identity.RemoveResendMark(seen)
	switch {
	case seen.Offset == s.record.Offset:
		if isOriginal(seen, s.record) {
			s.found.OrderErr = nil
		}
	case mark.TargetService != "" && mark.TargetService != s.e.Failure.Service && s.e.Targeted: // the service skips it
	case !committed:
		s.found.OrderErr = errUncommitted
	case len(s.newer) == maxNewer:
		s.found.OrderErr = errScanLimit
	default:
		id, _ := uuid.Parse(mark.ID)
		s.newer = append(s.newer, newerRecord{seen.Offset, seen.Timestamp, id})
	}
}

// maxNewer bounds the memory for one message.
const maxNewer = 5000

func (s *overtakingSearch) fail(err error) { s.found.OrderErr = err }

func (f *Preflight) searchesForOvertaken(ctx context.Context, plan Plan, findings []Findings) (searches []*overtakingSearch) {
	var errs []es.Error
	for i, m := range plan.Messages {
		if len(m.Record.Key) > 0 && f.ChecksOrder(m.Error) {
			searches = append(searches, &overtakingSearch{e: m.Error, record: m.Record, found: &findings[i].OrderFindings})
			errs = append(errs, m.Error)
		}
	}
	firsts, err := loadFirstAttempts(ctx, f.store, errs)
	return slices.DeleteFunc(searches, func(s *overtakingSearch) bool {
		at := firsts.of(s.e).Event
		s.record.Topic, s.record.Partition, s.record.Offset, s.record.Timestamp = at.Topic, at.Partition, s.e.FirstOffset, at.Timestamp
		s.found.OrderErr = cmp.Or(err, errNotThere)
		if err == nil && !s.record.HasPosition() {
			s.found.OrderErr = errNoPosition
		}
		return err != nil || !s.record.HasPosition()
	})
}

// concludeOvertaken compares what the searches have seen with the services' errors of the same keys.
func (f *Preflight) concludeOvertaken(ctx context.Context, searches []*overtakingSearch) {
	searches = slices.DeleteFunc(slices.Clone(searches), func(s *overtakingSearch) bool { return len(s.newer) == 0 })
	for chunk := range slices.Chunk(searches, batchSize) {
		var keys []uuid.UUID
		var services []string
		from := chunk[0].record.Offset
		for _, s := range chunk {
			keys, services = append(keys, identity.RecordKey(s.record.Key)), append(services, s.e.Failure.Service)
			from = min(from, s.record.Offset)
		}
		// An earlier message matters only for its resends, and one that is unresolved may have a resend that is not recorded yet.
		relevant := p.Any(p.From(p.FirstOffset, from), p.From(p.ResendOffset, from), p.Is(p.State, es.StatesWhere(es.State.Unresolved)...))
		errs, err := f.store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.RecordKey, keys...), p.Is(p.Service, services...), relevant}})
		byKey := map[uuid.UUID][]es.Error{}
		for _, e := range errs {
			byKey[e.Keys.RecordKey] = append(byKey[e.Keys.RecordKey], e)
		}
		for i, s := range chunk {
			if err != nil {
				s.fail(err)
			} else {
				s.conclude(byKey[keys[i]])
			}
		}
	}
}

// conclude finds the first newer record that the service has applied, or may have: one that it has not failed on,
// or whose resend has gone ahead and not failed again.
func (s *overtakingSearch) conclude(ofKey []es.Error) {
	failedAt, byID, wentAhead := map[int64][]es.Error{}, map[uuid.UUID]es.Error{s.e.ID: s.e}, map[uuid.UUID]bool{}
	for _, e := range ofKey {
		own, other := s.e.Failure.ConsumerGroup, e.Failure.ConsumerGroup
		if e.Failure.Service != s.e.Failure.Service || own != "" && other != "" && own != other {
			continue
		}
		byID[e.ID] = e
		if e.Event.Topic == s.record.Topic && e.Event.Partition == s.record.Partition {
			failedAt[e.Event.Offset] = append(failedAt[e.Event.Offset], e)
		}
		if !e.Resend.SentAt.IsZero() && e.Resend.Outcome != es.OutcomeFailedAgain {
			wentAhead[e.FirstID] = true
		}
	}
	for _, r := range s.newer {
		resent, isResend := byID[r.resendOf]
		harmlessResend := isResend && (resent.FirstOffset <= s.record.Offset || resent.Resend.Outcome == es.OutcomeFailedAgain)
		failed := slices.ContainsFunc(failedAt[r.offset], func(e es.Error) bool {
			return e.Event.Timestamp.IsZero() || sameTime(r.timestamp, e.Event.Timestamp)
		})
		if !harmlessResend && (!failed || slices.ContainsFunc(failedAt[r.offset], func(e es.Error) bool { return wentAhead[e.FirstID] })) {
			s.found.OvertakenBy, s.found.overtakenAt, s.found.OrderErr = r.offset, r.timestamp, nil
			return
		}
	}
}
