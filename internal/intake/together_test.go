package intake

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	p "github.com/ehs/ehs/persistence"
)

// picky counts its writes, and rejects the code BAD.
type picky struct {
	p.Store
	writes *atomic.Int32
}

func (s picky) Add(ctx context.Context, batch p.Batch) ([]uuid.UUID, error) {
	if slices.ContainsFunc(batch.Errors, func(e es.Error) bool { return e.Failure.Code == "BAD" }) {
		return nil, p.ErrRejected
	}
	s.writes.Add(1)
	return s.Store.Add(ctx, batch)
}

func TestBatchesThatWaitShareAWriteButNotItsFailure(t *testing.T) {
	for code, want := range map[string]struct{ writes, stored, dead int }{"GOOD": {1, 3, 0}, "BAD": {2, 2, 1}} {
		b, writes := newBench(t), &atomic.Int32{}
		b.Store, b.Writers = picky{b.db, writes}, semaphore.NewWeighted(1)
		must(0, b.Writers.Acquire(t.Context(), 1))
		var partitions sync.WaitGroup
		for i, code := range []string{code, "GOOD", "GOOD"} {
			partitions.Go(func() {
				var tracked []uuid.UUID
				ctx := context.WithValue(t.Context(), addedIDsKey{}, &tracked)
				err := b.Take(ctx, []broker.Delivery{reportWith(fmt.Sprintf("offset=%d code=%s", i, code))})
				if err != nil || (len(tracked) == 0) != (code == "BAD") {
					t.Errorf("a batch with the code %s tracks %v: %v", code, tracked, err)
				}
			})
		}
		for joined := false; !joined; runtime.Gosched() {
			b.waiting.Lock()
			joined = b.waiting.next != nil && b.waiting.next.records == 3
			b.waiting.Unlock()
		}
		b.Writers.Release(1)
		partitions.Wait()
		if n, stored, dead := int(writes.Load()), len(b.take()), len(b.fake.Records("dead")); n != want.writes || stored != want.stored ||
			dead != want.dead {
			t.Errorf("%s: %d writes, %d errors and %d dead letters, not %+v", code, n, stored, dead, want)
		}
	}
}

// failsOnce calls then in its first Add, which fails.
type failsOnce struct {
	p.Store
	then func()
}

func (s *failsOnce) Add(ctx context.Context, batch p.Batch) ([]uuid.UUID, error) {
	if then := s.then; then != nil {
		s.then = nil
		then()
		return nil, errors.New("lock timeout")
	}
	return s.Store.Add(ctx, batch)
}

func TestABatchThatHasFailedJoinsNoOther(t *testing.T) {
	b := newBench(t)
	b.Store = &failsOnce{b.db, func() { b.waiting.join(nil) }} // nobody carries this write out
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := b.Take(ctx, []broker.Delivery{reportWith("offset=1")}); err != nil || len(b.take()) != 1 {
		t.Errorf("it is not stored: %v", err)
	}
}
