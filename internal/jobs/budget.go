package jobs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ehs/ehs/errorstate"
)

// Budget is the memory for work in progress. Each kind of work has a part of its own, so that none can starve another.
// The zero Budget limits nothing.
//
// A unit of work, such as a batch or a request, starts with Begin. Whatever loads data for it first calls Hold.
// Units may nest in the order of the fields, and in no other, or they could wait for each other.
type Budget struct {
	// Requests and Scans serve HTTP, and refuse what would have to wait long. Scans are exports, and searches that read each error.
	Requests, Scans *Pool
	Jobs, Sending   *Pool
	Intake          *Pool
	// MaxRecord is the most bytes that one record of a broker may inflate to.
	MaxRecord int
}

const (
	// Copies is about how often loaded bytes are in memory at once: as they arrive, decoded, encoded again, and in a driver's buffer.
	Copies = 4
	// ErrorBytes is about what an error takes beside its texts and its content.
	ErrorBytes = 700
	// trifle is what a unit gets without waiting. Its goroutines and connections take about as much.
	trifle = 128 << 10
)

// MemoryFor returns what it takes to work on the errors.
func MemoryFor(errs []errorstate.Error) (bytes int) {
	for i := range errs {
		bytes += ErrorBytes + SizeOf(&errs[i])
	}
	return Copies * bytes
}

// SizeOf returns the bytes of an error's texts and content.
func SizeOf(e *errorstate.Error) int {
	return e.Event.Size() + len(e.Failure.Message) + len(e.Failure.Description) + len(e.Failure.StackTrace)
}

// ErrBusy is returned to a request or a send for which there is no memory now.
var ErrBusy = errors.New("the memory budget is in use")

// NewBudget divides the bytes evenly.
func NewBudget(bytes int) Budget {
	part := func(patience time.Duration) *Pool { return &Pool{size: bytes / 5, patience: patience} }
	return Budget{
		Requests: part(time.Second), Scans: part(time.Second), Jobs: part(0), Intake: part(0),
		Sending:   part(5 * time.Second), // a send has a deadline, and is tried again
		MaxRecord: max(bytes/3, 64<<20),
	}
}

// Pool is one part of a Budget. One unit at a time may work outside it, and that one never waits.
// So a unit of any size gets its turn, and units that all want more cannot block each other.
type Pool struct {
	size int
	// patience is how long a unit waits. Zero means until its context ends.
	patience time.Duration

	mu      sync.Mutex
	used    int
	outside *unit
	waiting []*wish
}

type unit struct {
	pool  *Pool
	holds int
	ended bool
}

type wish struct {
	unit    *unit
	bytes   int
	granted chan struct{}
}

type unitKey struct{}

func unitOf(ctx context.Context) *unit {
	u, _ := ctx.Value(unitKey{}).(*unit)
	return u
}

// Begin starts a unit of work, which holds nothing yet. Within a unit of the same pool, it continues that.
func (p *Pool) Begin(ctx context.Context) (_ context.Context, end func()) {
	if u := unitOf(ctx); p == nil || u != nil && u.pool == p {
		return ctx, func() {}
	}
	u := &unit{pool: p}
	return context.WithValue(ctx, unitKey{}, u), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		u.ended = true
		p.lower(u, 0)
	}
}

// Each makes each call of run a unit of work.
func (p *Pool) Each(run func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, end := p.Begin(ctx)
		defer end()
		return run(ctx)
	}
}

// Exempt returns a context without a unit, for work that must not wait because it holds a lock.
func Exempt(ctx context.Context) context.Context {
	return context.WithValue(ctx, unitKey{}, nil)
}

// Hold waits until the context's unit holds at least so many bytes, which it keeps to its end. Without a unit it does nothing.
// The caller must hold no lock and no connection that another unit may need.
func Hold(ctx context.Context, bytes int) error {
	u := unitOf(ctx)
	if u == nil {
		return nil
	}
	p, w := u.pool, &wish{u, bytes, make(chan struct{})}
	p.mu.Lock()
	if p.raise(u, bytes) {
		p.mu.Unlock()
		return nil
	}
	p.waiting = append(p.waiting, w)
	p.mu.Unlock()
	if p.patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, p.patience, ErrBusy)
		defer cancel()
	}
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = slices.DeleteFunc(p.waiting, func(other *wish) bool { return other == w })
	return context.Cause(ctx)
}

// TryHold is Hold, but reports false instead of waiting.
func TryHold(ctx context.Context, bytes int) bool {
	u := unitOf(ctx)
	if u == nil {
		return true
	}
	u.pool.mu.Lock()
	defer u.pool.mu.Unlock()
	return u.pool.raise(u, bytes)
}

// Keep gives back what the context's unit holds beyond so many bytes.
func Keep(ctx context.Context, bytes int) {
	if u := unitOf(ctx); u != nil {
		u.pool.mu.Lock()
		defer u.pool.mu.Unlock()
		u.pool.lower(u, min(bytes, u.holds))
	}
}

func (p *Pool) raise(u *unit, bytes int) bool {
	switch {
	case bytes <= u.holds || u.ended:
		return true
	case p.outside == u:
	case bytes <= trifle || p.used-u.holds+bytes <= p.size:
		p.used += bytes - u.holds
	case p.outside == nil:
		p.used, p.outside = p.used-u.holds, u
	default:
		return false
	}
	u.holds = bytes
	return true
}

// lower passes the freed bytes on: first to the unit outside, whose place is the one that any unit can take, and then in turn.
func (p *Pool) lower(u *unit, bytes int) {
	if p.outside != u {
		p.used -= u.holds - bytes
	}
	u.holds = bytes
	if out := p.outside; out != nil && (out.holds == 0 || p.used+out.holds <= p.size) {
		p.used, p.outside = p.used+out.holds, nil
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(w *wish) bool {
		granted := p.raise(w.unit, w.bytes)
		if granted {
			close(w.granted)
		}
		return granted
	})
}
