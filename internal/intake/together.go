package intake

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/jobs"
)

// A transaction has a price whatever its size, so the batches that wait for a writer share the next one.
const (
	sharedRecords = 2 * BatchRecords
	sharedBytes   = 6 << 20
)

// queue has the write that batches can still join. Its zero value is ready for use.
type queue struct {
	sync.Mutex
	next *write
}

// write is the batches of one transaction. The first of them carries it out.
type write struct {
	batches        [][]report
	records, bytes int
	// done is closed once the result is set.
	done      chan struct{}
	added     []uuid.UUID
	uncertain []report
	err       error
}

func (q *queue) join(reports []report) (w *write, first bool) {
	size := 0
	for i := range reports {
		size += jobs.SizeOf(&reports[i].Error)
	}
	q.Lock()
	defer q.Unlock()
	if w = q.next; w == nil || w.records+len(reports) > sharedRecords || w.bytes+size > sharedBytes {
		w = &write{done: make(chan struct{})}
		q.next = w
	}
	w.batches, w.records, w.bytes = append(w.batches, reports), w.records+len(reports), w.bytes+size
	return w, len(w.batches) == 1
}

// take lets no further batch join the write, and returns its reports.
func (q *queue) take(w *write) []report {
	q.Lock()
	if q.next == w {
		q.next = nil
	}
	q.Unlock()
	if len(w.batches) == 1 {
		return w.batches[0]
	}
	return slices.Concat(w.batches...)
}

// addTogether is addLinked in a writer's slot. If a shared write fails, each batch tries alone, so that none has another's trouble.
func (in *Intake) addTogether(ctx context.Context, reports []report, alone bool) (uncertain []report, _ error) {
	w, first := &write{batches: [][]report{reports}, done: make(chan struct{})}, true
	if !alone {
		w, first = in.waiting.join(reports)
	}
	if first {
		in.carryOut(ctx, w)
	} else {
		select {
		case <-w.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	track(ctx, w.added) // they are stored even if the look for erasures has failed since
	if w.err != nil && len(w.batches) > 1 {
		return in.addTogether(ctx, reports, true)
	}
	for _, r := range w.uncertain {
		if slices.ContainsFunc(reports, func(own report) bool { return own.ID == r.ID }) {
			uncertain = append(uncertain, r)
		}
	}
	return uncertain, w.err
}

func (in *Intake) carryOut(ctx context.Context, w *write) {
	defer close(w.done)
	if in.Writers != nil {
		if w.err = in.Writers.Acquire(ctx, 1); w.err != nil {
			in.waiting.take(w)
			return
		}
		defer in.Writers.Release(1)
	}
	w.err = errors.New("the write has panicked") // or the others would take it for stored
	w.added, w.uncertain, w.err = in.addLinked(ctx, in.waiting.take(w))
}
