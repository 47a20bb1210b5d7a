package artemis

import (
	"cmp"
	"context"
	"slices"

	"github.com/ehs/ehs/internal/broker"
)

// maxScanned is the most messages that the broker is asked to look through.
const maxScanned = 10_000

// Watch implements broker.Queues. A failed message reaches its error queue as it leaves its own, so that is looked at first.
func (b *Broker) Watch(ctx context.Context, destination string) (status broker.QueueStatus, _ error) {
	q, err := b.find(ctx, destination)
	if err != nil {
		return status, err
	}
	status.Depth, status.Consumers = q.Depth, q.Consumers
	errorQueues, _, err := b.errorQueues(ctx)
	if err == nil && q.DeadLettered > 0 {
		err = b.checkRead(ctx, q, "getDeadLetterAddress", "dead letters", errorQueues)
	}
	if err == nil && q.Expired > 0 {
		err = b.checkRead(ctx, q, "getExpiryAddress", "expired messages", errorQueues)
	}
	for _, errorQueue := range errorQueues {
		if err == nil && status.Depth == 0 && !status.Unstored {
			status.Unstored, err = b.holdsResend(ctx, errorQueue)
		}
	}
	return status, err
}

// checkRead refuses to watch a queue that messages leave in a way which intake does not see.
func (b *Broker) checkRead(ctx context.Context, q queue, getter, what string, errorQueues []queue) error {
	address, err := call[string](ctx, &b.management, q.resource(), getter)
	if err == nil && !slices.ContainsFunc(errorQueues, func(e queue) bool { return e.Address == address }) {
		err = refuse(broker.ErrRefused, "the %s of %s go to %s, which is not among the error queues",
			what, q.Name, cmp.Or(address, "no address"))
	}
	return err
}

func (b *Broker) holdsResend(ctx context.Context, errorQueue queue) (bool, error) {
	if errorQueue.Depth == 0 || errorQueue.Depth > maxScanned {
		return errorQueue.Depth > 0, nil
	}
	for _, operation := range []string{"countMessages", "countDeliveringMessages"} {
		if n, err := call[int64](ctx, &b.management, errorQueue.resource(), operation, "ehs_resend_id IS NOT NULL"); n > 0 || err != nil {
			return n > 0, err
		}
	}
	return false, nil
}
