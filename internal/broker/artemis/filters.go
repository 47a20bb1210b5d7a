package artemis

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/internal/broker"
)

// filter is a selector that decides whether a message reaches a queue. The broker accepts the message either way.
type filter struct {
	selector  string
	mustMatch bool
	refusal   error
}

// filtersOf returns the queue's own selector, and those of the exclusive diverts on its address. It refuses a divert that takes all.
func (b *Broker) filtersOf(ctx context.Context, q queue) (filters []filter, _ error) {
	if q.Filter != "" {
		filters = append(filters, filter{q.Filter, true,
			refuse(broker.ErrRefused, "it does not match the selector of %s, so the broker would drop it: %s", q.Name, q.Filter)})
	}
	diverts, err := call[[]string](ctx, &b.management, "broker", "getDivertNames")
	if err != nil || len(diverts) == 0 {
		return filters, err
	}
	bindings, err := call[[]string](ctx, &b.management, "address."+q.Address, "getBindingNames")
	if err != nil {
		return nil, err
	}
	for _, name := range slices.DeleteFunc(diverts, func(name string) bool { return !slices.Contains(bindings, name) }) {
		exclusive, errExclusive := call[bool](ctx, &b.management, "divert."+name, "isExclusive")
		selector, err := call[string](ctx, &b.management, "divert."+name, "getFilter")
		diverted := refuse(broker.ErrRefused, "the exclusive divert %s would take the message away from %s", name, q.Name)
		switch err = cmp.Or(errExclusive, err); {
		case err != nil:
			return nil, err
		case exclusive && selector == "":
			return nil, diverted
		case exclusive:
			filters = append(filters, filter{selector, false, diverted})
		}
	}
	return filters, nil
}

// keepPassing refuses the messages that a filter would keep from the queue. To have the broker decide that,
// it sends copies to a temporary queue, and counts those that each selector finds there.
func (b *Broker) keepPassing(ctx context.Context, conn *connection, filters []filter, batch []outgoing) ([]outgoing, error) {
	const propertyIndex = "ehs_index"
	if len(filters) == 0 {
		return batch, nil
	}
	var sender *amqp.Sender
	temporary, err := conn.NewReceiver(ctx, "", &amqp.ReceiverOptions{DynamicAddress: true, Credit: -1})
	if err == nil {
		sender, err = conn.NewSender(ctx, temporary.Address(), &amqp.SenderOptions{TargetCapabilities: []string{"queue"}})
	}
	if err != nil {
		return nil, classify(err, "send", "temporary queues")
	}
	copies := make([]outgoing, len(batch))
	for i, m := range batch {
		copied := *m.Message
		copied.ApplicationProperties = maps.Clone(m.ApplicationProperties)
		copied.ApplicationProperties[propertyIndex] = fmt.Sprint(i)
		copies[i] = outgoing{&copied, m.err}
	}
	transfer(ctx, sender, "temporary queues", copies)
	for _, f := range filters {
		found, err := callJSON[map[string]int64](ctx, &b.management, "queue."+sender.Address(), "countMessages", f.selector, propertyIndex)
		if err != nil {
			return nil, err
		}
		for i, m := range batch {
			if matches := found[fmt.Sprint(i)] > 0; matches != f.mustMatch {
				*m.err = cmp.Or(*m.err, f.refusal)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(batch), func(m outgoing) bool { return *m.err != nil }), nil
}
