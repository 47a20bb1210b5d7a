package storetest

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/persistence"
)

// RunLocks tests a LockProvider that is ready for use.
func RunLocks(t *testing.T, locks persistence.LockProvider) {
	type step struct {
		holder          string
		atLeast, atMost time.Duration
		release         bool
		want            bool
	}
	const long = time.Hour
	for name, steps := range map[string][]step{
		"a held lock keeps others out": {{holder: "a", atMost: long, want: true}, {holder: "b", atMost: long}},
		"a released lock is free": {
			{holder: "a", atMost: long, want: true}, {holder: "a", release: true}, {holder: "b", atMost: long, want: true},
		},
		"only the holder releases": {
			{holder: "a", atMost: long, want: true}, {holder: "b", release: true}, {holder: "b", atMost: long},
		},
		"a lock is held at least": {
			{holder: "a", atLeast: long, atMost: long, want: true}, {holder: "a", atLeast: long, release: true},
			{holder: "b", atMost: long},
		},
		"a lock is held at most": {{holder: "a", want: true}, {holder: "b", atMost: long, want: true}, {holder: "a", atMost: long}},
		"the holder renews": {
			{holder: "a", want: true}, {holder: "a", atMost: long, want: true}, {holder: "a", atMost: long, want: true},
			{holder: "b", atMost: long},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, name := suite{T: t}, uuid.NewString()
			for i, step := range steps {
				lock := persistence.Lock{Name: name, Holder: step.holder, AtLeast: step.atLeast, AtMost: step.atMost}
				if step.release {
					s.ok(locks.Release(t.Context(), lock))
					continue
				}
				acquired, err := locks.Acquire(t.Context(), lock)
				s.ok(err)
				s.equal("step "+strconv.Itoa(i+1), acquired, step.want)
			}
		})
	}
	t.Run("one of many racers wins", func(t *testing.T) {
		s, name := suite{T: t}, uuid.NewString()
		var winners atomic.Int64
		var racers sync.WaitGroup
		for i := range 8 {
			racers.Go(func() {
				acquired, err := locks.Acquire(t.Context(), persistence.Lock{Name: name, Holder: strconv.Itoa(i), AtMost: long})
				s.equal("error", err, nil)
				if acquired {
					winners.Add(1)
				}
			})
		}
		racers.Wait()
		s.equal("winners", winners.Load(), int64(1))
	})
}
