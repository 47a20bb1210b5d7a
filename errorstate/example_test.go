package errorstate_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
)

// An error runs out of retries, gets a task, and is resent by an operator.
func ExampleError_Apply() {
	e := errorstate.Error{State: errorstate.TemporaryRetryPending, TaskID: uuid.New()}
	for _, trigger := range []errorstate.Trigger{errorstate.Escalated, errorstate.TaskCreated, errorstate.Resent, errorstate.Closed} {
		if err := e.Apply(trigger, time.Now()); errors.Is(err, errorstate.ErrRefused) {
			fmt.Println(err)
			continue
		}
		fmt.Printf("%s: %s\n", trigger, e.State)
	}
	// Output:
	// escalated: SEND_TO_MANUALTASK
	// task-created: PERMANENT
	// resent: RESOLVE_ON_MANUALTASK
	// refused: state RESOLVE_ON_MANUALTASK does not allow "closed"
}

// A hook such as this one, for ehs.WithDestination, can use the failed message's headers.
func ExampleRecord_Header() {
	destination := func(e errorstate.Error) string {
		if tenant, found := e.Event.Header("tenant"); found {
			return e.Event.Topic + "-" + tenant
		}
		return ""
	}

	record := errorstate.Record{Topic: "orders", Headers: []errorstate.Header{{Key: "tenant", Value: []byte("acme")}}}
	fmt.Println(destination(errorstate.Error{Event: errorstate.CausingEvent{Record: record}}))
	// Output: orders-acme
}

func ExampleStatesWhere() {
	fmt.Println(errorstate.StatesWhere(errorstate.State.Open))
	// Output: [SEND_TO_MANUALTASK PERMANENT]
}
