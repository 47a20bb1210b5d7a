package bulk

import (
	"math/rand/v2"
	"testing"

	es "github.com/ehs/ehs/errorstate"
)

func TestGuard(t *testing.T) {
	guard := es.Guard{Tolerance: 20}
	for i, step := range []struct {
		sent, waiting, failed, room int
		halt                        bool
	}{
		{0, 0, 0, 10, false}, {4, 4, 0, 6, false}, {10, 1, 2, 0, false}, {10, 0, 2, 40, false},
		{12, 0, 4, 38, false}, {50, 1, 10, 0, false}, {50, 0, 11, 0, true},
	} {
		if room, halt := nextInWave(&guard, step.sent, step.waiting, step.failed); room != step.room || halt != step.halt {
			t.Errorf("step %d: room %d, halt %t", i, room, halt)
		}
	}
}

// guardedRun resends under a guard, in batches and with answers in any order, until all are out or it halts.
func guardedRun(t *testing.T, seed uint64, total int, fails func(nth int) bool) (sent int, halted bool) {
	random := rand.New(rand.NewPCG(seed, 2))
	guard := es.Guard{Tolerance: 1 + random.IntN(99)}
	var answered, failed int
	for sent < total {
		before, waiting := guard, sent-answered
		room, halt := nextInWave(&guard, sent, waiting, failed)
		inWave, failedInWave := sent-before.SentBefore, failed-before.FailedBefore
		tooMany := failedInWave >= 3 && float64(failedInWave)/float64(inWave) > float64(guard.Tolerance)/100
		again := guard
		roomAgain, _ := nextInWave(&again, sent, waiting, failed)
		for property, holds := range map[string]bool{
			"it halts just when too many of a wave have failed": halt == tooMany && (!halt || room == 0),
			"a wave begins only when the last is answered":      guard == before || waiting == 0 && inWave == before.Wave,
			"a wave is at most four times the last":             guard.Wave <= min(max(4*before.Wave, 10), 50_000),
			"no more are out unanswered than a wave":            room >= 0 && room+waiting <= guard.Wave,
			"it waits only for answers":                         room > 0 || halt || waiting > 0,
			"asking twice gives no more room":                   again == guard && roomAgain == room,
		} {
			if !holds {
				t.Fatalf("seed %d, %+v with %d sent, %d waiting and %d failed: not true that %s",
					seed, before, sent, waiting, failed, property)
			}
		}
		if halt {
			return sent, true
		}
		sent += min(random.IntN(room+1), total-sent)
		for range random.IntN(sent - answered + 1) {
			answered++
			if fails(answered) {
				failed++
			}
		}
	}
	return sent, false
}

func TestAnyGuardedResend(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 3))
		if _, halted := guardedRun(t, seed, 200_000, func(int) bool { return false }); halted {
			t.Errorf("seed %d: it halted without a failure", seed)
		}
		if sent, halted := guardedRun(t, seed, 200_000, func(int) bool { return true }); !halted || sent > 10 {
			t.Errorf("seed %d: %d went to a consumer that fails on all", seed, sent)
		}
		// The wave in which it breaks may pass. The next one cannot.
		good := random.IntN(2000)
		if sent, halted := guardedRun(t, seed, 200_000, func(nth int) bool { return nth > good }); !halted || sent > 16*good+50 {
			t.Errorf("seed %d: %d went to a consumer that broke after %d", seed, sent, good)
		}
		share := random.Float64()
		guardedRun(t, seed, 5000, func(int) bool { return random.Float64() < share })
	}
}
