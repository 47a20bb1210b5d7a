package pollerror_test

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/pollerror"
)

type patient struct{ pollerror.Retry } // Retry provides a Reset that does nothing

func (p patient) Decide(ctx context.Context, err *pollerror.Error) pollerror.Decision {
	if err.Unreadable && err.Attempt > 100 {
		return pollerror.Decision{Action: pollerror.ActionSkip, Report: true}
	}
	return p.Retry.Decide(ctx, err)
}

// A strategy of your own gives a damaged batch a hundred tries before it is reported and skipped.
func ExampleStrategy() {
	var strategy pollerror.Strategy = patient{}

	for _, attempt := range []int{1, 100, 101} {
		decision := strategy.Decide(context.Background(), &pollerror.Error{Unreadable: true, Attempt: attempt})
		if decision.Action == pollerror.ActionSkip {
			fmt.Printf("attempt %d: skip\n", attempt)
		} else {
			fmt.Printf("attempt %d: retry in %s\n", attempt, decision.Delay)
		}
	}
	// Output:
	// attempt 1: retry in 100ms
	// attempt 100: retry in 5s
	// attempt 101: skip
}

// A service that must not miss a message stops at damaged data, and waits out the rest.
func ExampleSplit() {
	strategy := pollerror.Split(pollerror.Stop{}, pollerror.Retry{})

	damage := strategy.Decide(context.Background(), &pollerror.Error{Unreadable: true, Attempt: 1})
	outage := strategy.Decide(context.Background(), &pollerror.Error{Err: sarama.ErrOutOfBrokers, Attempt: 1})
	fmt.Println("stops at damage:", damage.Action == pollerror.ActionStop)
	fmt.Println("stops in an outage:", outage.Action == pollerror.ActionStop)
	// Output:
	// stops at damage: true
	// stops in an outage: false
}
