package jobs

import (
	"context"
	"sync"
	"time"

	"github.com/ehs/ehs/persistence"
)

const (
	restFactor  = 5
	longestRest = time.Second
)

// Paced is the LockProvider of one instance in a test, whose intervals are short. After each turn it refuses
// the job's lock for five times as long as the turn took, and at most a second. Without that rest, idle jobs
// run back to back on a busy machine, and take the CPU from the work that the test waits for.
type Paced struct {
	// Shared is needed only if there are other instances.
	Shared persistence.LockProvider

	mu    sync.Mutex
	turns map[string]turn
}

// turn is a job's latest attempt to take its lock, and the run that followed.
type turn struct {
	holder          string
	began, restEnds time.Time
}

// Acquire implements persistence.LockProvider.
func (p *Paced) Acquire(ctx context.Context, lock persistence.Lock) (acquired bool, err error) {
	if acquired = p.begin(lock); acquired && p.Shared != nil {
		if acquired, err = p.Shared.Acquire(ctx, lock); !acquired {
			p.rest(lock)
		}
	}
	return acquired, err
}

// Release implements persistence.LockProvider.
func (p *Paced) Release(ctx context.Context, lock persistence.Lock) error {
	defer p.rest(lock)
	if p.Shared == nil {
		return nil
	}
	return p.Shared.Release(ctx, lock)
}

func (p *Paced) begin(lock persistence.Lock) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.turns[lock.Name]
	if last.holder == lock.Holder { // a renewal
		return true
	}
	if time.Now().Before(last.restEnds) {
		return false
	}
	if p.turns == nil {
		p.turns = map[string]turn{}
	}
	p.turns[lock.Name] = turn{holder: lock.Holder, began: time.Now()}
	return true
}

func (p *Paced) rest(lock persistence.Lock) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.turns[lock.Name]; last.holder == lock.Holder {
		last.restEnds = time.Now().Add(min(restFactor*time.Since(last.began), longestRest))
		p.turns[lock.Name] = last
	}
}
