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

// outbox sends one partition's reports while its handler continues. It marks no offset past an unacknowledged report.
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
func (o *outbox) add(offset int64, r *report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.next = offset + 1
	if r != nil {
		o.pending, o.bytes = append(o.pending, r), o.bytes+size(r)
	}
	if len(o.pending) == 0 {
		o.mark(o.next)
	} else if !o.busy && !o.failing {
		o.busy = true
		go o.run()
	}
	for o.busy && (o.failing || len(o.pending) >= outboxReports || o.bytes >= outboxBytes) {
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
	return len(o.pending) == 0
}

// run sends until nothing is pending, or ctx has ended and an attempt fails.
func (o *outbox) run() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.pending) > 0 && !o.failing {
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
	reports := o.pending
	o.mu.Unlock()

	left, err := o.reporter.send(o.sending, reports)

	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending = append(left, o.pending[len(reports):]...)
	o.bytes, o.failing = 0, err != nil
	for _, r := range o.pending {
		o.bytes += size(r)
	}
	if len(o.pending) > 0 {
		o.mark(o.pending[0].Original.Offset)
	} else {
		o.mark(o.next)
	}
	o.changed.Broadcast()
	return err
}

func size(r *report) int {
	return r.Original.Size() + len(r.Failure.Message) + len(r.Failure.Description) + len(r.Failure.StackTrace)
}
