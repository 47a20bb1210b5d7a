package resending

import (
	"context"
	"regexp"
	"slices"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/internal/broker"
	p "github.com/ehs/ehs/persistence"
)

// Consumer is who has failed. Its group is empty if that is not known.
type Consumer struct{ Service, Group string }

// OtherReaders returns the groups that read the topic besides the failing one.
// If that is not known, it is taken to be the sole reader, or the one with the service's name.
func (in *Preflight) OtherReaders(ctx context.Context, cluster, topic string, failing Consumer) ([]broker.Subscriber, error) {
	all, err := ask(ctx, in, question{cluster, "", "readers"}, func(ctx context.Context, c broker.Cluster) (map[string][]broker.Subscriber, error) {
		return c.Subscribers(ctx)
	})
	if failing.Group == "" && len(all[topic]) == 1 {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(all[topic]), func(r broker.Subscriber) bool {
		return r.Group == failing.Group || failing.Group == "" && (r.Group == failing.Service || r.Serves(failing.Service))
	}), err
}

// Hidden reports whether the group may not be described. Kafka then hides others too, most likely.
func (in *Preflight) Hidden(ctx context.Context, cluster, topic, group string) (bool, error) {
	groups, err := in.Groups(ctx, cluster)
	if _, listed := groups[group]; listed || err != nil {
		return false, err
	}
	return ask(ctx, in, question{cluster, topic, "hidden " + group}, func(ctx context.Context, c broker.Cluster) (bool, error) {
		_, err := c.Positions(ctx, group, topic)
		if broker.Forbidden(err) {
			return true, nil
		}
		return false, err
	})
}

// Skips reports whether a group is known to skip the error's resend, which is addressed to its service.
// Its commits can show that, or else its latest report.
func (in *Preflight) Skips(ctx context.Context, r broker.Subscriber, e errorstate.Error) (bool, error) {
	if r.Skips(e.Failure.Service, e.Event.Partition) {
		return true, nil
	}
	accepted, err := ask(ctx, in, question{e.Event.Cluster, "", "service of " + r.Group}, func(ctx context.Context, _ broker.Cluster) (string, error) {
		// jEAP's reports name no group, and its groups are named after their services.
		latest, err := in.Store.Find(ctx, p.Query{OrderBy: p.CreatedAt, Descending: true, Limit: 1, Content: true, Filter: p.Filter{
			p.Any(p.Is(p.ConsumerGroup, r.Group), p.Is(p.Service, r.Group)), p.Is(p.ConsumerGroup, r.Group, ""), p.Is(p.Cluster, e.Event.Cluster),
		}})
		if len(latest) == 0 || !writtenBySkippingLibrary(latest[0]) {
			return "", err
		}
		return latest[0].Failure.Service, err
	})
	return accepted != "" && accepted != e.Failure.Service && !r.Serves(e.Failure.Service), err
}

// consumerFrame is how package consumer prints the last frame of a trace. Go's own traces have addresses there.
var consumerFrame = regexp.MustCompile(`\(\)\n\t[^\n]+\.(go|s):\d+\n$`)

// writtenBySkippingLibrary recognises the reports of jEAP, and those of package consumer by its traces and its code for an unmarked error.
func writtenBySkippingLibrary(e errorstate.Error) bool {
	f := e.Failure
	unmarked := f.Code == "UNKNOWN_ERROR" && f.Temporality == errorstate.TemporalityUnknown && f.StackTrace == ""
	return e.Format == jeap.Format || e.Format == failure.FormatNative && (unmarked || consumerFrame.MatchString(f.StackTrace))
}
