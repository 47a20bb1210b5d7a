package main

import (
	"context"
	"net/http"
)

// outage lets many orders fail at once, and tells how their resends are held back until the bank answers again.
func (h *history) outage(ctx context.Context, story *story) error {
	const count = 300
	story.say("\nThe bank is down again, and %d orders fail. Their first resends fail too, so the EHS holds the rest back.", count)
	h.shop.bankDown.Store(true)
	failing := make([]order, count)
	for i := range failing {
		failing[i] = newOrder(2000 + i)
	}
	if err := h.shop.publish(ctx, orders, failing...); err != nil {
		return err
	}
	var held struct {
		Holds []struct {
			GroupID string
			Probes  int
		}
	}
	if err := h.await(ctx, "/holds", &held, func() bool { return len(held.Holds) > 0 && held.Holds[0].Probes >= 2 }); err != nil {
		return err
	}
	var group struct {
		Retrying int
		Outcomes outcomes
	}
	problem := "/groups/" + held.Holds[0].GroupID
	if err := h.await(ctx, problem, &group, func() bool { return group.Retrying+group.Outcomes.Waiting >= count }); err != nil {
		return err
	}
	story.event("EHS", "holds the orders, and probes with one at a time")
	story.say("\nThe bank is back. A probe goes through, and the EHS releases the others step by step.")
	h.shop.bankDown.Store(false)
	allConsumed := func() bool { return group.Outcomes.Consumed >= count && group.Retrying+group.Outcomes.Waiting == 0 }
	if err := h.await(ctx, problem, &group, allConsumed); err != nil {
		return err
	}
	story.event("EHS", "saw every order consumed; %d resends had failed", group.Outcomes.FailedAgain)
	return nil
}

type outcomes struct{ Consumed, FailedAgain, Waiting int }

// replay resends the orders in euros before billing can take them.
func (h *history) replay(ctx context.Context, story *story) error {
	story.say("\nAn operator resends all orders in euros, but billing's fix is not deployed yet.")
	var op struct {
		ID, State   string
		Done, Total int
		Outcomes    outcomes
	}
	if err := h.call(ctx, http.MethodPost, "/operations?code=UNSUPPORTED_CURRENCY", `{"action": "resend", "rate": 500}`, &op); err != nil {
		return err
	}
	if err := h.await(ctx, "/operations/"+op.ID, &op, func() bool { return op.State == "halted" && op.Outcomes.Waiting == 0 }); err != nil {
		return err
	}
	story.event("EHS", "halted the replay after %d of %d, since they failed again", op.Done, op.Total)
	return nil
}

// await reads a route into answer until done.
func (h *history) await(ctx context.Context, route string, answer any, done func() bool) error {
	return poll(ctx, func() bool { return h.call(ctx, http.MethodGet, route, "", answer) == nil && done() })
}
