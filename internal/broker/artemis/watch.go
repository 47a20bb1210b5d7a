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
	if err == nil {
		err = b.checkRead(ctx, q, errorQueues)
	}
	for _, errorQueue := range errorQueues {
		if err == nil && status.Depth == 0 && !status.Unstored {
			status.Unstored, err = b.holdsResend(ctx, errorQueue)
		}
	}
	return status, err
}

// checkRead refuses to watch a queue that a repost can leave in a way which intake does not see.
// The queue's counters cannot rule that out, since they start anew when the broker does.
func (b *Broker) checkRead(ctx context.Context, q queue, errorQueues []queue) error {
	s, err := b.settingsOf(ctx, q)
	check := func(what, address string) error {
		if slices.ContainsFunc(errorQueues, func(e queue) bool { return e.Address == address }) {
			return nil
		}
		return refuse(broker.ErrRefused, "the %s of %s go to %s, which is not among the error queues",
			what, q.Name, cmp.Or(address, "no address"))
	}
	err = cmp.Or(err, check("dead letters", s.DeadLetterAddress))
	if q.Expired > 0 || max(s.ExpiryDelay, s.MinExpiryDelay, s.MaxExpiryDelay) > 0 { // these give a repost an expiry
		err = cmp.Or(err, check("expired messages", s.ExpiryAddress))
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
