package persistence

import (
	"context"
	"time"
)

// LockProvider lets one instance at a time run a job. It only saves work:
// nothing is lost or sent twice if two instances hold a lock by mistake.
//
// Both methods are called from several goroutines. Times are measured by one
// clock that all instances share, such as the database's.
type LockProvider interface {
	// Acquire takes the lock for AtMost, and reports false if another holder
	// has it. The holder calls it again while it works, to renew the lock.
	Acquire(ctx context.Context, lock Lock) (bool, error)
	// Release frees the lock, though not before AtLeast has passed since the
	// holder first took it. It does nothing if another holder has the lock.
	Release(ctx context.Context, lock Lock) error
}

// Lock is a claim on a job.
type Lock struct {
	Name string
	// Holder is unique to one run of the job.
	Holder string
	// AtLeast is the shortest time that the lock is held. It keeps an instance whose clock is behind from repeating a short run.
	AtLeast time.Duration
	// AtMost is when the lock expires unless it is renewed. It frees the lock of an instance that died.
	AtMost time.Duration
}
