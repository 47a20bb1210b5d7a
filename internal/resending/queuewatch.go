package resending

import (
	"context"
	"fmt"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// busyQueueTime is how long a queue with consumers is given to be seen empty, and intake to store a resend that failed.
const busyQueueTime = time.Minute

// updateQueue concludes the resends to a queue. Only an empty one shows that they have left it,
// since priorities, selectors and redeliveries let other messages pass them.
func (w *Watcher) updateQueue(ctx, asking context.Context, queues broker.Queues, c *ConsumerStatus) error {
	now := w.Now()
	status, err := queues.Watch(asking, c.Topic)
	if broker.Refused(err) {
		return w.concludeUnknown(ctx, c.waiting(), text.Clean(fmt.Sprint("Its queue cannot be watched: ", err, ".")))
	} else if err != nil {
		c.Trouble = text.Title(err.Error())
		return nil
	}
	c.Trouble, c.Lag, c.Down, c.Unstored = "", status.Depth, status.Consumers == 0 && status.Depth > 0, status.Unstored
	empty := status.Depth == 0 && !status.Unstored
	if c.Down || empty {
		c.ActiveAt = time.Time{}
	} else if c.ActiveAt.IsZero() {
		c.ActiveAt = now.Round(0).UTC()
	}
	settled := now.Add(-w.Router.SettleTimeOf(c.Service))
	switch {
	case empty:
		return w.concludeEach(ctx, append(c.waiting(), p.Until(p.ResentAt, settled)), func(errorstate.Error) (errorstate.Outcome, string) {
			return errorstate.OutcomeConsumed, ""
		})
	case !c.ActiveAt.IsZero() && now.Sub(c.ActiveAt) > busyQueueTime:
		note := "Its queue has consumers, but was never seen empty, so the broker cannot tell whether it has left."
		if status.Unstored {
			note = "It has left its queue, but may be among the messages that remain on an error queue."
		}
		return w.concludeUnknown(ctx, append(c.waiting(), p.Until(p.ResentAt, settled.Add(-busyQueueTime))), note)
	}
	return nil
}

func (c ConsumerStatus) queueReason() string {
	switch {
	case c.Trouble != "":
		return fmt.Sprintf("The broker does not say how queue %s stands: %s", c.Group, c.Trouble)
	case c.Unstored:
		return fmt.Sprintf("Queue %s is empty, but a resend that failed may still be on an error queue.", c.Group)
	case c.Down:
		return fmt.Sprintf("Queue %s has no consumer.", c.Group)
	case c.Lag > 0:
		return fmt.Sprintf("Queue %s is not empty yet: its depth is %d.", c.Group, c.Lag)
	}
	return fmt.Sprintf("It counts as consumed once queue %s is seen empty after its settle time.", c.Group)
}
