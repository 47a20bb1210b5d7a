// Package storetest checks that a Store or a LockProvider keeps its contract.
package storetest

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// Run tests a Store, except for its locks: see RunLocks. For each test, open
// returns a Store on an empty database, and arranges its clean-up.
func Run(t *testing.T, open func(t *testing.T) persistence.Store) {
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"every field comes back", suite.roundTrip},
		{"bytes come back exactly", suite.exactBytes},
		{"a report is stored once", suite.duplicateReports},
		{"an original has one unresolved error", suite.duplicateOriginals},
		{"racing batches store each report once", suite.racingAdds},
		{"large batches", suite.largeBatches},
		{"filters and order", suite.filters},
		{"unknown conditions are refused", suite.unknownConditions},
		{"counts", suite.counts},
		{"counts agree with the errors after any change", suite.countsFollowChanges},
		{"updates", suite.updates},
		{"failed again is final", suite.failedAgain},
		{"resends are found by their fields", suite.resendFields},
		{"leases", suite.leases},
		{"an expired lease is fenced off", suite.expiredLease},
		{"racing leases do not overlap", suite.racingLeases},
		{"resent errors are found by their keys", suite.resent},
		{"purge", suite.purge},
		{"searching", suite.searching},
		{"pages", suite.pages},
		{"long texts", suite.longTexts},
		{"an error is replaced whole", suite.replace},
		{"erasures", suite.erasures},
		{"groups", suite.groups},
		{"merged groups", suite.mergedGroups},
		{"errors name their rule", suite.ruledErrors},
		{"operations", suite.operations},
		{"what an operation failed on", suite.failedInOperation},
		{"documents", suite.documents},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := suite{t, open(t)}
			for range 2 {
				s.ok(s.store.Migrate(t.Context()))
			}
			s.ok(s.store.Check(t.Context()))
			test.run(s)
		})
	}
}

type suite struct {
	*testing.T
	store persistence.Store
}

func (s suite) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) equal(what string, got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// sameIDs compares without regard to order.
func (s suite) sameIDs(what string, got []uuid.UUID, want ...errorstate.Error) {
	s.Helper()
	sorted := func(ids []uuid.UUID) []uuid.UUID {
		return slices.SortedFunc(slices.Values(ids), func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
	}
	s.equal(what, sorted(got), sorted(ids(want)))
}

func (s suite) add(errs ...errorstate.Error) []uuid.UUID {
	s.Helper()
	added, err := s.store.Add(s.Context(), persistence.Batch{Errors: errs})
	s.ok(err)
	return added
}

func (s suite) update(errs ...errorstate.Error) []uuid.UUID {
	s.Helper()
	updated, err := s.store.Update(s.Context(), persistence.Batch{Errors: errs})
	s.ok(err)
	return updated
}

func (s suite) find(conditions ...persistence.Condition) []errorstate.Error {
	s.Helper()
	errs, err := s.store.Find(s.Context(), persistence.Query{Filter: conditions, Content: true})
	s.ok(err)
	return errs
}

func (s suite) lease(d time.Duration, conditions ...persistence.Condition) []errorstate.Error {
	s.Helper()
	errs, err := s.store.Lease(s.Context(), persistence.Query{Filter: conditions, Content: true}, d)
	s.ok(err)
	return errs
}

func ids(errs []errorstate.Error) []uuid.UUID {
	var all []uuid.UUID
	for _, e := range errs {
		all = append(all, e.ID)
	}
	return all
}

func at(second int) time.Time { return time.Date(2026, 3, 1, 12, 0, second, 123456000, time.UTC) }

func newID() uuid.UUID { return uuid.Must(uuid.NewV7()) }

// pending returns n distinct errors that failed, and are due, a second apart.
func pending(n int) []errorstate.Error {
	errs := make([]errorstate.Error, n)
	for i := range errs {
		errs[i] = errorstate.Error{
			ID: newID(), State: errorstate.TemporaryRetryPending, CreatedAt: at(i), DueAt: at(i),
			Event: errorstate.CausingEvent{Record: errorstate.Record{Topic: "orders", Value: fmt.Append(nil, "order ", i)}},
			Failure: errorstate.Failure{
				Service: "billing", FailedAt: at(i),
				StackTrace: fmt.Sprintf("Exception: order %d\n\tat Billing.charge(Billing.java:7)\n"+
					"Caused by: 100%% \x1f?\n\t... 3 more", i),
			},
			Keys: errorstate.Keys{Report: uuid.New(), Original: uuid.New()},
		}
	}
	return errs
}

func group(id uuid.UUID, title string) errorstate.Group {
	return errorstate.Group{
		ID: id, Service: "billing", MessageType: "OrderPlaced", Code: "DOWN", Fingerprint: "0a", Title: title, CreatedAt: at(0),
	}
}

func auditOf(e errorstate.Error) errorstate.AuditEntry {
	return errorstate.AuditEntry{
		ID: newID(), ErrorID: e.ID, OperationID: newID(), Service: "billing",
		Action: errorstate.ActionClose, User: "operator", Detail: "obsolete", At: at(9),
	}
}
