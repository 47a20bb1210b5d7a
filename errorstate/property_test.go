package errorstate_test

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
)

var allTriggers = []es.Trigger{es.Resent, es.Closed, es.Escalated, es.TaskCreated, es.TaskClosed}

func TestAnyLifeOfAnError(t *testing.T) {
	reached := map[es.State]bool{}
	for seed := range uint64(3000) {
		random, now := rand.New(rand.NewPCG(seed, 1)), time.Unix(1_700_000_000, 0)
		e := es.Error{ID: uuid.Max, State: es.TemporaryRetryPending, DueAt: now, Keys: es.Keys{Report: uuid.Max}}
		e.Event.Value = []byte("payload")
		var resolutions int
		var resent, taskMayExist bool
		visited := map[es.State]bool{e.State: true}
		for step := 0; !e.State.Final(); step++ {
			now = now.Add(time.Minute)
			before := e
			check := func(holds bool, property string) {
				t.Helper()
				if !holds {
					t.Fatalf("seed %d, step %d, from %s to %s: not true that %s", seed, step, before.State, e.State, property)
				}
			}
			check(step < 500, "every error can end")
			switch n := random.IntN(30); {
			case n == 0:
				e.Erase(now)
				check(e.Event.Value == nil && e.Keys.Report == uuid.Max && !e.State.Unresolved(),
					"an erased error is resolved, and keeps only its keys")
			case n < 6 && e.State == es.SendToManualTask:
				e.TaskID, taskMayExist = uuid.Max, true // the call may or may not get through
			case n < 12 && !e.DueAt.IsZero():
				e.Postpone("down", now)
				delay := e.DueAt.Sub(now)
				check(e.State == before.State && delay >= 5*time.Second && delay <= 5*time.Minute, "a setback only delays, within bounds")
			default:
				trigger := allTriggers[random.IntN(len(allTriggers))]
				if err := e.Apply(trigger, now); err != nil {
					check(errors.Is(err, es.ErrRefused) && reflect.DeepEqual(e, before), "a refusal changes nothing")
					continue
				}
				check(!visited[e.State] && e.Setback == es.Setback{}, "each trigger leads to a new state, without setbacks")
				check(before.ResolvedAt.IsZero() || e.ResolvedAt.Equal(before.ResolvedAt), "the time of resolution stays")
				check(e.Erased || string(e.Event.Value) == "payload", "the message stays")
				if trigger == es.Resent || trigger == es.Closed {
					resolutions++
				}
				resent = resent || trigger == es.Resent
				taskMayExist = taskMayExist && trigger != es.TaskClosed
			}
			visited[e.State], reached[e.State] = true, true
			check(resolutions <= 1 && (e.Erased || e.State.Unresolved() == (resolutions == 0)),
				"it is resolved once, and only by a resend or a closing")
			check(e.State.Unresolved() == e.ResolvedAt.IsZero(), "a resolved error has a time to age from, and no other has")
			check(e.DueAt.IsZero() != (e.State.AwaitsTask() || e.State == es.TemporaryRetryPending),
				"it is due just when a job has work on it")
			check(!e.State.Final() || !taskMayExist, "no task outlives its error")
			check(!e.State.Final() || resent == (e.State != es.Deleted), "the last state says whether it was resent")
		}
		for _, trigger := range allTriggers {
			if err := e.Apply(trigger, now); err == nil {
				t.Fatalf("seed %d: a final error was %s", seed, trigger)
			}
		}
	}
	if len(reached) != len(es.States()) {
		t.Errorf("only these states were reached: %v", reached)
	}
}
