package artemis

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/ehs/ehs/internal/broker"
)

// queue is what the broker lists of one. Its counters start anew when the broker does.
type queue struct {
	Name        string `json:"name"`
	Address     string `json:"address"`
	RoutingType string `json:"routingType"`
	// Filter is a subscription's selector.
	Filter             string `json:"filter"`
	Enabled            bool   `json:"enabled,string"`
	PurgeOnNoConsumers bool   `json:"purgeOnNoConsumers,string"`
	Consumers          int64  `json:"consumerCount,string"`
	// Depth includes the messages that are Delivering.
	Depth        int64 `json:"messageCount,string"`
	Delivering   int64 `json:"deliveringCount,string"`
	Acknowledged int64 `json:"messagesAcked,string"`
	DeadLettered int64 `json:"messagesKilled,string"`
	Expired      int64 `json:"messagesExpired,string"`
}

// qualifiedName reaches this queue alone, even if its address has others.
func (q queue) qualifiedName() string { return q.Address + "::" + q.Name }

func (q queue) resource() string { return "queue." + q.Name }

// settings are those that apply to a queue's address.
type settings struct {
	DeadLetterAddress, ExpiryAddress                                       string
	ExpiryDelay, MinExpiryDelay, MaxExpiryDelay                            int64
	MaxDeliveryAttempts                                                    int
	AddressFullMessagePolicy, PageFullMessagePolicy, DiskFullMessagePolicy string
}

func (b *Broker) settingsOf(ctx context.Context, q queue) (settings, error) {
	return callJSON[settings](ctx, &b.management, "broker", "getAddressSettingsAsJSON", q.Address)
}

// splitName reads a queue's name, or address::queue. The address of a message that was sent to address::queue is that whole name.
func splitName(name string) (address, queue string) {
	parts := strings.Split(name, "::")
	if len(parts) == 1 {
		return "", name
	}
	return strings.TrimSpace(parts[0]), strings.TrimSpace(parts[len(parts)-1])
}

// shortName leaves out an address that has the name of its queue.
func shortName(name string) string {
	address, queue := splitName(name)
	if address == "" || address == queue {
		return queue
	}
	return address + "::" + queue
}

// list returns the queues whose names fit a pattern. A plain name is a pattern too.
func (b *Broker) list(ctx context.Context, pattern string) ([]queue, error) {
	filter := map[string]string{"field": "name", "operation": "EQUALS", "value": pattern}
	if parts := strings.Split(pattern, "*"); len(parts) > 1 {
		filter["operation"], filter["value"] = "CONTAINS", slices.MaxFunc(parts, func(a, b string) int { return len(a) - len(b) })
	}
	options, _ := json.Marshal(filter)
	page, err := callJSON[struct{ Data []queue }](ctx, &b.management, "broker", "listQueues", string(options), 1, math.MaxInt32)
	return slices.DeleteFunc(page.Data, func(q queue) bool { return !fits(pattern, q.Name) }), err
}

func fits(pattern, name string) bool { return broker.MatchAnyQueue([]string{pattern}, name) }

// find returns the queue that a resend goes to. The broker would accept a message for a missing one, and create it or drop the message.
func (b *Broker) find(ctx context.Context, destination string) (queue, error) {
	address, name := splitName(destination)
	var found []queue
	var err error
	if !strings.Contains(name, "*") {
		found, err = b.list(ctx, name)
	}
	switch {
	case err != nil:
		return queue{}, err
	case len(found) == 0 && address == "":
		return queue{}, refuse(broker.ErrNoTopic, "the queue %s is missing (a subscription is named as address::queue)", name)
	case len(found) == 0 || address != "" && found[0].Address != address:
		return queue{}, refuse(broker.ErrNoTopic, "the queue %s is missing on the address %s", name, address)
	}
	return found[0], nil
}

// errorQueues returns those that exist, and the faults of the names and patterns that stand for none.
func (b *Broker) errorQueues(ctx context.Context) (all []queue, faults map[string]error, _ error) {
	faults = map[string]error{}
	for _, pattern := range b.config.ErrorQueues {
		found, err := b.list(ctx, pattern)
		if err != nil {
			return nil, nil, err
		}
		// The queues of a pattern are typically created with their first dead letter.
		if len(found) == 0 && !strings.Contains(pattern, "*") {
			faults[pattern] = refuse(broker.ErrNoTopic, "the queue %s is missing", pattern)
		}
		for _, q := range found {
			if !slices.ContainsFunc(all, func(other queue) bool { return other.Name == q.Name }) {
				all = append(all, q)
			}
		}
	}
	return all, faults, nil
}

// CheckTopics implements broker.Inspector. Reading needs no management permission.
func (b *Broker) CheckTopics(ctx context.Context, selection broker.Selection) (map[string]error, error) {
	_, faults, err := b.errorQueues(ctx)
	if _, patterns := selection.Names(); errors.Is(err, broker.ErrForbidden) && !patterns {
		err = nil
	}
	return faults, err
}

// Positions implements broker.Inspector for intake's lag: it gives each error queue's counters the form of offsets.
func (b *Broker) Positions(ctx context.Context, _ string, _ ...string) (map[string]broker.GroupPosition, error) {
	queues, _, err := b.errorQueues(ctx)
	positions := map[string]broker.GroupPosition{}
	for _, q := range queues {
		left, errLeft := b.leftBehind(ctx, q)
		end := q.Acknowledged + q.Depth
		for _, copies := range left {
			end -= copies
		}
		positions[q.Name] = broker.GroupPosition{
			Committed: broker.Offsets{-1: q.Acknowledged}, Stable: broker.Offsets{-1: end}, Err: errLeft,
			Ends: broker.Offsets{-1: end - max(q.Delivering, 0)}, // what intake has to Leave is no stall
		}
	}
	return positions, err
}
