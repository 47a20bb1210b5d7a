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

// sendGrace lets reports that are on their way at a shutdown or a rebalance get their answer, or their messages would be reported twice.
const sendGrace = 5 * time.Second

// outbox sends one partition's reports while its handler goes on, and marks no offset past one that is not acknowledged.
type outbox struct {
	reporter reporter
	mark     func(next int64)
	// ctx ends the retries, and sending, a little later, what is on its way.
	ctx, sending context.Context
	stop         context.CancelFunc

	mu      sync.Mutex
	changed sync.Cond
	// pending are the reports that are not acknowledged, in order.
	pending []*report
	bytes   int
	// next follows the last message that the handler is through with.
	next int64
	// busy means that run is running, and held that its last attempt failed.
	busy, held bool
}

func newOutbox(ctx context.Context, r reporter, mark func(next int64)) *outbox {
	o := &outbox{reporter: r, mark: mark, ctx: ctx}
	o.sending, o.stop = jobs.WithGrace(ctx, sendGrace)
	o.changed.L = &o.mu
	return o
}

// add notes that the handler is through with a message, whose report may be nil. It returns when the next may be handled, or ctx has ended.
func (o *outbox) add(offset int64, r *report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.next = offset + 1
	if r != nil {
		o.pending, o.bytes = append(o.pending, r), o.bytes+size(r)
	}
	if len(o.pending) == 0 {
		o.mark(o.next)
	} else if !o.busy && !o.held {
		o.busy = true
		go o.run()
	}
	for o.busy && (o.held || len(o.pending) >= outboxReports || o.bytes >= outboxBytes) {
		o.changed.Wait()
	}
}

// close waits for the reports, and tells whether all were acknowledged. Nothing is marked after it.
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
	for len(o.pending) > 0 && !o.held {
		o.mu.Unlock()
		_ = jobs.Retry(o.ctx, o.attempt, o.reporter.complain) // a failure leaves it held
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
	o.pending, o.bytes, o.held = append(left, o.pending[len(reports):]...), 0, err != nil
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
