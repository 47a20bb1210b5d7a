package jobs

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/storetest"
)

// locks is a LockProvider in memory that uses synctest's clock.
type locks struct {
	mu   sync.Mutex
	held map[string]hold
}

type hold struct {
	holder       string
	since, until time.Time
}

func (l *locks) Acquire(_ context.Context, lock persistence.Lock) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.held[lock.Name]
	if h.holder != lock.Holder {
		if time.Now().Before(h.until) {
			return false, nil
		}
		h = hold{holder: lock.Holder, since: time.Now()}
	}
	h.until = time.Now().Add(lock.AtMost)
	l.held[lock.Name] = h
	return true, nil
}

func (l *locks) Release(_ context.Context, lock persistence.Lock) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.held[lock.Name]; h.holder == lock.Holder {
		h.until = h.since.Add(lock.AtLeast)
		l.held[lock.Name] = h
	}
	return nil
}

func TestTheLocksOfTheseTests(t *testing.T) { storetest.RunLocks(t, &locks{held: map[string]hold{}}) }

// runFor runs each list of jobs as an instance.
func runFor(t *testing.T, d time.Duration, l *locks, instances ...[]Job) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), d)
		defer cancel()
		var running sync.WaitGroup
		for _, jobs := range instances {
			running.Go(func() { Scheduler{Locks: l, Log: zap.NewNop()}.Run(ctx, jobs...) })
		}
		running.Wait()
	})
}

func counting(name string, runs *atomic.Int32, takes time.Duration) Job {
	return Job{Name: name, Schedule: every(time.Second), Run: func(ctx context.Context) error {
		runs.Add(1)
		Sleep(ctx, takes)
		return nil
	}}
}

func TestEachTickRunsOnOneInstanceAndASlowJobDelaysNoOther(t *testing.T) {
	var quick, slow, panics atomic.Int32
	panicking := Job{Name: "panics", Schedule: every(time.Second), Run: func(context.Context) error {
		panics.Add(1)
		panic("boom")
	}}
	jobs := []Job{counting("slow", &slow, time.Hour), counting("quick", &quick, 0), panicking}
	runFor(t, 99500*time.Millisecond, &locks{held: map[string]hold{}}, jobs, jobs, jobs)
	if quick.Load() != 100 || slow.Load() != 1 || panics.Load() != 100 {
		t.Errorf("in 100 ticks: %d quick runs, %d slow ones, %d panics", quick.Load(), slow.Load(), panics.Load())
	}
}

func TestADegradedInstanceRunsOnlyWhenNoOtherDoes(t *testing.T) {
	var healthyRuns, degradedRuns atomic.Int32
	degraded := counting("job", &degradedRuns, 0)
	degraded.Degraded = func() bool { return true }
	runFor(t, 9500*time.Millisecond, &locks{held: map[string]hold{}}, []Job{degraded}, []Job{counting("job", &healthyRuns, 0)})
	runFor(t, 2500*time.Millisecond, &locks{held: map[string]hold{}}, []Job{degraded})
	if healthyRuns.Load() != 10 || degradedRuns.Load() != 3 {
		t.Errorf("%d runs on the healthy instance, %d on the degraded one", healthyRuns.Load(), degradedRuns.Load())
	}
}

func TestAJobEndsWhenItsLockIsLost(t *testing.T) {
	l := &locks{held: map[string]hold{}}
	var lasted time.Duration
	runFor(t, time.Minute, l, []Job{{Name: "job", Schedule: every(time.Hour), Run: func(ctx context.Context) error {
		start := time.Now()
		l.mu.Lock()
		l.held["job"] = hold{holder: "another", until: start.Add(time.Hour)}
		l.mu.Unlock()
		<-ctx.Done()
		lasted = time.Since(start)
		return nil
	}}})
	if lasted != renewEvery {
		t.Errorf("it ran for %s", lasted)
	}
}

func TestParseSchedule(t *testing.T) {
	from := time.Date(2026, 3, 1, 12, 0, 1, 0, time.UTC)
	for spec, want := range map[string]string{
		"10s": "12:00:10", "@every 1M": "12:01:00", "0 40  00 * * *": "00:40:00", " 40 0 * * * ": "00:40:00", "TZ=UTC @daily": "00:00:00",
	} {
		if schedule, err := ParseSchedule(spec); err != nil || schedule.Next(from).Format(time.TimeOnly) != want {
			t.Errorf("%q: %v", spec, err)
		}
	}
	for _, spec := range []string{"", "0s", "10", "TZ=UTC", "0 0 31 2 *", "often"} {
		if _, err := ParseSchedule(spec); err == nil {
			t.Errorf("%q was accepted", spec)
		}
	}
}
