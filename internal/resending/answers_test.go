package resending

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowAnswerServesTheNextCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, asked := newAnswers(), 0
		slow := func(ctx context.Context) (string, error) {
			asked++
			time.Sleep(askTimeout + time.Second)
			return "readers", ctx.Err()
		}
		if _, err := ask(t.Context(), cache, question{}, slow); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("the first caller got %v", err)
		}
		if got, err := ask(t.Context(), cache, question{}, slow); got != "readers" || err != nil || asked != 1 {
			t.Errorf("got %q and %v, after %d questions", got, err, asked)
		}
	})
}

func TestTheLastAnswerServesForAWhileWhenTheBrokerFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newAnswers()
		want := func(when, answer string, fault error, want string) {
			got, _ := ask(t.Context(), cache, question{}, func(context.Context) (string, error) { return answer, fault })
			if got != want {
				t.Errorf("%s: got %q, want %q", when, got, want)
			}
			time.Sleep(2 * freshTime)
		}
		want("at first", "one", nil, "one")
		want("later", "two", nil, "two")
		want("in a fault", "", errors.New("down"), "two")
		want("still in it", "", errors.New("down"), "two")
		time.Sleep(staleTime)
		want("after too long", "", errors.New("down"), "")
	})
}

func TestAnOperatorIsNotShownTheLastAnswerWhenTheBrokerFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sending, down := NewPreflight(nil, nil, Router{}), errors.New("down")
		failing := func(context.Context) (string, error) { return "", down }
		_, _ = ask(t.Context(), sending.answers, question{}, func(context.Context) (string, error) { return "running", nil })
		if got, err := ask(t.Context(), sending.FreshOnly().answers, question{}, failing); got != "running" || err != nil {
			t.Errorf("at once: got %q and %v", got, err)
		}
		time.Sleep(2 * freshTime)
		if got, err := ask(t.Context(), sending.FreshOnly().answers, question{}, failing); !errors.Is(err, down) {
			t.Errorf("later: got %q and %v", got, err)
		}
	})
}

func TestAQuestionThatHangsDelaysOnlyItsFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newAnswers()
		_, _ = ask(t.Context(), cache, question{}, func(context.Context) (string, error) { return "last", nil })
		time.Sleep(2 * freshTime)
		start := time.Now()
		for range 5 {
			got, err := ask(t.Context(), cache, question{}, func(ctx context.Context) (string, error) {
				<-ctx.Done()
				return "", ctx.Err()
			})
			if got != "last" || err != nil {
				t.Errorf("got %q and %v", got, err)
			}
		}
		if waited := time.Since(start); waited != refreshTimeout {
			t.Errorf("five callers waited for %s", waited)
		}
		time.Sleep(questionTimeout)
	})
}
