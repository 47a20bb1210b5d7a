package jobs

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/persistence"
)

func wantAcquired(t *testing.T, p *Paced, lock persistence.Lock, want bool) {
	t.Helper()
	if got, err := p.Acquire(t.Context(), lock); got != want || err != nil {
		t.Fatalf("acquired %s: %t, %v", lock.Name, got, err)
	}
}

func newLock(name string) persistence.Lock {
	return persistence.Lock{Name: name, Holder: uuid.NewString(), AtMost: lockTime}
}

func TestAPacedJobRestsForFiveTimesItsRunAndAtMostASecond(t *testing.T) {
	for run, rest := range map[time.Duration]time.Duration{10 * time.Millisecond: 50 * time.Millisecond, time.Minute: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			p, lock := &Paced{}, newLock("job")
			wantAcquired(t, p, lock, true)
			time.Sleep(run)
			wantAcquired(t, p, lock, true) // a renewal
			if err := p.Release(t.Context(), lock); err != nil {
				t.Fatal(err)
			}
			time.Sleep(rest - time.Nanosecond)
			wantAcquired(t, p, newLock("job"), false)
			wantAcquired(t, p, newLock("another"), true)
			time.Sleep(time.Nanosecond)
			wantAcquired(t, p, newLock("job"), true)
		})
	}
}

func TestPacedInstancesShareTheirLocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &locks{held: map[string]hold{}}
		first, second, lock := &Paced{Shared: shared}, &Paced{Shared: shared}, newLock("job")
		wantAcquired(t, first, lock, true)
		wantAcquired(t, second, newLock("job"), false)
		if err := first.Release(t.Context(), lock); err != nil {
			t.Fatal(err)
		}
		wantAcquired(t, second, newLock("job"), true)
	})
}
