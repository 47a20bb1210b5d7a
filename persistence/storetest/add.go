package storetest

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

func (s suite) roundTrip() {
	e := errorstate.Error{
		ID: newID(), State: errorstate.ResolveOnManualTask, GroupID: newID(), Format: "native", Targeted: true,
		Warnings:   []string{"one", "two\nlines"},
		Escalation: "no retries left", ClosingReason: "it's \"done\" ?", FirstID: newID(), PreviousID: newID(), Attempt: 3, Retries: 2,
		CreatedAt: at(1), DueAt: at(2), ResolvedAt: at(3), TaskID: newID(), FirstOffset: 1 << 39, Erased: true,
		FirstTimestamp: at(8), FirstFailedAt: at(9), DropHeaders: []string{"x-reason", "x-failed-*"},
		Edited: &errorstate.Record{Value: []byte{}, Headers: []errorstate.Header{{Key: "b"}}},
		Failure: errorstate.Failure{
			Service: "billing", ConsumerGroup: "billing-1", Temporality: errorstate.TemporalityTemporary, Code: "DOWN", Message: "Größe 𝄞",
			Description: "The bank is down.", StackTrace: "top\n\tat a\r\nbottom", StackHash: "0a1b", TraceID: "4bf9", FailedAt: at(4),
		},
		Event: errorstate.CausingEvent{Cluster: "default", Type: "OrderPlaced", ID: "m1", Incomplete: true, Record: errorstate.Record{
			Topic: "orders", Partition: 11, Offset: 1 << 40, Timestamp: at(5),
			Key: []byte("k"), Value: []byte("v"), Headers: []errorstate.Header{{Key: "a", Value: []byte("1")}},
		}},
		Resend:  errorstate.Resend{SentAt: at(6), Partition: 7, Offset: 1 << 41},
		Setback: errorstate.Setback{Count: 4, Reason: "refused", RefusedSince: at(7)},
		Keys: errorstate.Keys{
			Report: uuid.New(), Original: uuid.New(), Message: uuid.New(),
			Landing: uuid.New(), Content: uuid.New(), RecordKey: uuid.New(),
		},
	}
	bare := errorstate.Error{ID: newID(), State: errorstate.Permanent}
	g := group(e.GroupID, "first")
	batch := persistence.Batch{Errors: []errorstate.Error{e, bare}, Groups: []errorstate.Group{g, group(g.ID, "second")}}
	_, err := s.store.Add(s.Context(), batch)
	s.ok(err)
	s.equal("errors", s.find(), []errorstate.Error{e, bare})

	listed, err := s.store.Find(s.Context(), persistence.Query{Limit: 1})
	s.ok(err)
	e.Event.Key, e.Event.Value, e.Event.Headers, e.Failure.StackTrace, e.Edited = nil, nil, nil, "", nil
	s.equal("without content", listed, []errorstate.Error{e})

	groups, err := s.store.FindGroups(s.Context(), persistence.Query{})
	s.ok(err)
	s.equal("groups", groups, []errorstate.Group{g})
}

func (s suite) exactBytes() {
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	kinds := [][]byte{nil, {}, all}
	errs := pending(len(kinds) * len(kinds))
	for i := range errs {
		event := &errs[i].Event
		event.Key, event.Value = kinds[i/len(kinds)], kinds[i%len(kinds)]
		event.Headers = []errorstate.Header{
			{Key: "a", Value: event.Key}, {Key: string(all), Value: event.Value}, {Key: "a", Value: all}, {},
		}
	}
	s.add(errs...)
	s.equal("errors", s.find(), errs)
}

func (s suite) duplicateReports() {
	errs := pending(5)
	errs[1].Keys.Report, errs[2].Keys.Report = errs[0].Keys.Report, errs[0].Keys.Report
	errs[3].Keys, errs[4].Keys = errorstate.Keys{}, errorstate.Keys{}
	s.sameIDs("in one batch", s.add(errs[:2]...), errs[0])
	s.sameIDs("in a later batch", s.add(errs...), errs[3], errs[4])
	s.equal("stored", s.find(), []errorstate.Error{errs[0], errs[3], errs[4]})
}

func (s suite) duplicateOriginals() {
	errs := pending(3)
	errs[1].Keys.Original, errs[2].Keys.Original = errs[0].Keys.Original, errs[0].Keys.Original
	s.sameIDs("in one batch", s.add(errs[:2]...), errs[0])
	s.sameIDs("while the first is unresolved", s.add(errs[2]))
	s.ok(errs[0].Apply(errorstate.Resent, at(9)))
	s.update(errs[0])
	s.sameIDs("once it is resolved", s.add(errs[2]), errs[2])
}

func (s suite) racingAdds() {
	errs, g := pending(50), group(newID(), "hot")
	var added atomic.Int64
	var racers sync.WaitGroup
	for range 4 {
		racers.Go(func() {
			batch := persistence.Batch{Errors: slices.Clone(errs), Groups: []errorstate.Group{g}}
			for i := range batch.Errors {
				batch.Errors[i].ID, batch.Errors[i].GroupID = newID(), g.ID
			}
			ids, err := s.store.Add(s.Context(), batch)
			s.equal("error", err, nil)
			added.Add(int64(len(ids)))
		})
	}
	racers.Wait()
	s.equal("added and stored", [2]int{int(added.Load()), len(s.find())}, [2]int{50, 50})
}

func (s suite) largeBatches() {
	errs := pending(1600)
	s.equal("added", len(s.add(errs...)), len(errs))
	leased := s.lease(time.Hour)
	s.equal("content of the last", leased[len(leased)-1].Event, errs[len(errs)-1].Event)
	s.equal("updated", len(s.update(leased...)), len(errs))
	resent, err := s.store.FindResent(s.Context(), persistence.ResentKeys{IDs: ids(errs)})
	s.ok(err)
	s.equal("resent", len(resent), len(errs))
	purged, err := s.store.Purge(s.Context(), persistence.Query{})
	s.ok(err)
	s.equal("purged", purged, len(errs))
}
