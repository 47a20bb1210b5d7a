package consumer

import (
	"context"
	"sync"
	"time"

	"github.com/ehs/ehs/internal/jobs"
)

// A partition's handler waits while this much is not acknowledged.
const (
	outboxReports = 500
	outboxBytes   = 4 << 20
)

// sendGrace is how long reports in flight may wait for their acknowledgement after a shutdown or a rebalance.
// Without it, their messages would be reported twice.
const sendGrace = 5 * time.Second

// outbox sends one partition's reports while its handler continues. It marks no offset past one that is unacknowledged.
type outbox struct {
	reporter reporter
	mark     func(next int64)
	// ctx ends the retries. sending ends sendGrace later, and cancels the sends in flight.
	ctx, sending context.Context
	stop         context.CancelFunc

	mu      sync.Mutex
	changed sync.Cond
	// pending are the reports that are not acknowledged, in order.
	pending []*report
	bytes   int
	// changes are the records for the order topic that are not acknowledged. Each has the Offset of the message that caused it.
	changes []Record
	// next is the offset after the last message that the handler has finished.
	next int64
	// busy means that run is running. failing means that its last attempt failed.
	busy, failing bool
}

func newOutbox(ctx context.Context, r reporter, mark func(next int64)) *outbox {
	o := &outbox{reporter: r, mark: mark, ctx: ctx}
	o.sending, o.stop = jobs.WithGrace(ctx, sendGrace)
	o.changed.L = &o.mu
	return o
}

// add records that the handler has finished a message, whose report may be nil.
// It returns when the next message may be handled, or ctx has ended.
func (o *outbox) add(offset int64, r *report, changes []Record) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.next = offset + 1
	for _, change := range changes {
		change.Offset = offset
		o.changes = append(o.changes, change)
	}
	if r != nil {
		o.pending, o.bytes = append(o.pending, r), o.bytes+size(r)
	}
	if o.empty() {
		o.mark(o.next)
	} else if !o.busy && !o.failing {
		o.busy = true
		go o.run()
	}
	for o.busy && (o.failing || max(len(o.pending), len(o.changes)) >= outboxReports || o.bytes >= outboxBytes) {
		o.changed.Wait()
	}
}

// close waits for the reports, and reports whether all were acknowledged. Nothing is marked after it.
func (o *outbox) close() bool {
	defer o.stop()
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.busy {
		o.changed.Wait()
	}
	return o.empty()
}

func (o *outbox) empty() bool { return len(o.pending)+len(o.changes) == 0 }

// run sends until nothing is pending, or ctx has ended and an attempt fails.
func (o *outbox) run() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for !o.empty() && !o.failing {
		o.mu.Unlock()
		_ = jobs.Retry(o.ctx, o.attempt, o.reporter.logFailure) // attempt records a failure in o.failing
		o.mu.Lock()
	}
	o.busy = false
	o.changed.Broadcast()
}

// attempt sends all that is pending. What the handler adds meanwhile shares the next attempt.
func (o *outbox) attempt() error {
	o.mu.Lock()
	reports, changes := o.pending, o.changes
	o.mu.Unlock()

	left, err := reports, o.reporter.saveOrder(o.sending, changes)
	saved := err == nil
	if saved && len(reports) > 0 {
		left, err = o.reporter.send(o.sending, reports)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	if saved {
		o.changes = o.changes[len(changes):]
	}
	o.pending = append(left, o.pending[len(reports):]...)
	o.bytes, o.failing = 0, err != nil
	for _, r := range o.pending {
		o.bytes += size(r)
	}
	next := o.next
	if len(o.pending) > 0 {
		next = o.pending[0].Original.Offset
	}
	if len(o.changes) > 0 {
		next = min(next, o.changes[0].Offset)
	}
	o.mark(next)
	o.changed.Broadcast()
	return err
}

func size(r *report) int {
	return r.Original.Size() + len(r.Failure.Message) + len(r.Failure.Description) + len(r.Failure.StackTrace)
}
