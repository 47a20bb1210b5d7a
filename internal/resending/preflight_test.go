package resending

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/testkit/fakebroker"
)

func TestASlowAnswerServesTheNextCaller(t *testing.T) {
	in := &Preflight{Clusters: fakebroker.New().Clusters("main"), patience: time.Millisecond}
	var asked atomic.Int32
	answered := make(chan struct{})
	slow := func(ctx context.Context, _ broker.Cluster) (string, error) {
		asked.Add(1)
		<-answered
		return "readers", ctx.Err()
	}
	if _, err := ask(t.Context(), in, question{}, slow); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the first caller got %v", err)
	}
	close(answered)
	in.patience = time.Minute
	if got, err := ask(t.Context(), in, question{}, slow); got != "readers" || err != nil || asked.Load() != 1 {
		t.Errorf("got %q and %v, after %d questions", got, err, asked.Load())
	}
}

func TestTheLastAnswerServesForAWhileWhenKafkaFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &Preflight{Clusters: fakebroker.New().Clusters("main")}
		want := func(when, answer string, fault error, want string) {
			got, _ := ask(t.Context(), in, question{}, func(context.Context, broker.Cluster) (string, error) { return answer, fault })
			if got != want {
				t.Errorf("%s: got %q, want %q", when, got, want)
			}
			time.Sleep(2 * freshness)
		}
		want("at first", "one", nil, "one")
		want("later", "two", nil, "two")
		want("in a fault", "", errors.New("down"), "two")
		want("still in it", "", errors.New("down"), "two")
		time.Sleep(lastUse)
		want("after too long", "", errors.New("down"), "")
	})
}
