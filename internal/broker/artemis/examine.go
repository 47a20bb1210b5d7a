package artemis

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ehs/ehs/internal/broker"
)

// Examine implements broker.Queues.
func (b *Broker) Examine(ctx context.Context) (found []broker.Finding) {
	conclude := func(subject string, err error, good string) bool {
		if err != nil {
			good = b.Diagnose(err).Advice
		}
		found = append(found, broker.Finding{Subject: subject, Text: good, Err: err})
		return err == nil
	}
	conn, err := b.dial(ctx, nil)
	if !conclude("JMS broker", err, "It accepts the connection and the sign-in.") {
		return found
	}
	defer conn.close()
	queues, faults, err := b.errorQueues(ctx)
	if !conclude("JMS management", err, "Queues can be looked up, as reposts and outcomes need.") {
		return found
	}
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		conclude("error queue "+name, faults[name], "")
	}
	for _, pattern := range b.config.ErrorQueues {
		if faults[pattern] == nil && !slices.ContainsFunc(queues, func(q queue) bool { return fits(pattern, q.Name) }) {
			found = append(found, broker.Finding{Subject: "error queue " + pattern, Text: "No queue matches yet.", Warning: true})
		}
	}
	for _, q := range queues {
		if _, err := b.openReceiver(ctx, conn, q); conclude("error queue "+q.Name, err, "The JMS user may consume from it.") {
			found = append(found, b.examineSettings(ctx, q)...)
		}
	}
	return found
}

func (b *Broker) examineSettings(ctx context.Context, q queue) (found []broker.Finding) {
	subject := "error queue " + q.Name
	settings, err := b.settingsOf(ctx, q)
	if err != nil {
		return []broker.Finding{{Subject: subject, Text: "Its address settings are unknown.", Err: err, Warning: true}}
	}
	if settings.DeadLetterAddress == "" {
		found = append(found, broker.Finding{
			Subject: subject, Err: errors.New("it has no dead-letter-address"),
			Text: "The broker would delete a message that it cannot deliver from there. Set its dead-letter-address to " + q.Address + ".",
		})
	}
	if settings.MaxDeliveryAttempts != -1 {
		found = append(found, broker.Finding{Subject: subject, Warning: true,
			Text: "Repeated crashes would make the broker overwrite its messages' origins. Set its max-delivery-attempts to -1."})
	}
	return found
}
