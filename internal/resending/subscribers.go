package resending

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// GroupFindings say which other consumer groups would get a resend.
type GroupFindings struct {
	// Addressed means that the resend names the one service that is to process it.
	Addressed bool
	// OtherGroups read the topic besides the one that failed. RepeatingGroups are those of them that are not known to skip the resend.
	OtherGroups, RepeatingGroups []string
	// GroupsErr says why these may be incomplete.
	GroupsErr error
}

var errGroupsHidden = errors.New("the groups may not be described")

func (f GroupFindings) objection() error {
	const advice = "To allow that without an operator, set shared-topics in EHS_SERVICES."
	if errors.Is(f.GroupsErr, errGroupsHidden) || errors.Is(f.GroupsErr, errors.ErrUnsupported) {
		return askOperator("Any other consumer group would process a resend too, and %v. %s", errGroupsHidden, advice)
	}
	if f.GroupsErr != nil || len(f.RepeatingGroups) == 0 {
		return f.GroupsErr
	}
	names := text.Cut(text.Clean(strings.Join(f.RepeatingGroups, ", ")), 300)
	if f.Addressed {
		return askOperator("A resend could be processed by other consumer groups too (%s), which are not known to skip it. %s",
			names, advice)
	}
	return askOperator("A resend would be processed by other consumer groups too (%s). %s", names, advice)
}

// checkGroups checks one message of each kind.
func (f *Preflight) checkGroups(ctx context.Context, plan Plan, findings []Findings) {
	type kind struct {
		service, group, format string
		targeted               bool
		partition              int32
	}
	checked := map[kind]GroupFindings{}
	var unanswered error // the broker is asked no more once it has failed
	for i, m := range plan.Messages {
		e := m.Error
		harmless := plan.Topic != e.Event.Topic || targetedBySource(e) || f.router.Service(e.Failure.Service).SharedTopics
		if plan.Automatic && harmless || e.Format == broker.JMS { // a repost reaches one queue
			continue
		}
		k := kind{e.Failure.Service, f.router.Group(e), e.Format, e.Targeted, e.Event.Partition}
		found, known := checked[k]
		switch {
		case known:
		case unanswered != nil:
			found.GroupsErr = unanswered
		default:
			found = f.otherGroups(ctx, e, plan.Topic)
			checked[k] = found
			if !errors.Is(found.GroupsErr, errGroupsHidden) {
				unanswered = found.GroupsErr
			}
		}
		findings[i].GroupFindings = found
	}
}

func (f *Preflight) otherGroups(ctx context.Context, e es.Error, topic string) GroupFindings {
	found := GroupFindings{Addressed: addressed(e)}
	cluster, group := e.Event.Cluster, f.router.Group(e)
	if !found.Addressed && group != "" {
		_, err := f.Group(ctx, cluster, topic, group)
		if broker.Forbidden(err) { // the broker then hides other groups too, most likely
			found.GroupsErr = errGroupsHidden
		} else if err != nil && !broker.Refused(err) {
			found.GroupsErr = err
			return found
		}
	}
	byTopic, err := ask(ctx, f.answers, question{cluster, "", "subscribers"}, f.clusters[cluster].Subscribers)
	for _, other := range withoutFailing(byTopic[topic], e.Failure.Service, group) {
		skips := targetedBySource(e)
		if !skips && found.Addressed && err == nil {
			skips, err = f.skips(ctx, other, e)
		}
		found.OtherGroups = append(found.OtherGroups, other.Group)
		if !skips {
			found.RepeatingGroups = append(found.RepeatingGroups, other.Group)
		}
	}
	found.GroupsErr = cmp.Or(found.GroupsErr, err)
	return found
}

// withoutFailing drops the group that has failed. If that is not known, it is taken to be the only one, or the one with the service's name.
func withoutFailing(all []broker.Subscriber, service, group string) []broker.Subscriber {
	if group == "" && len(all) == 1 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(s broker.Subscriber) bool {
		return s.Group == group || group == "" && (s.Group == service || s.Serves(service))
	})
}

// Group returns what the broker says of a consumer group of the topic.
func (f *Preflight) Group(ctx context.Context, cluster, topic, group string) (broker.GroupInfo, error) {
	groups, err := ask(ctx, f.answers, question{cluster, "", "groups"}, f.clusters[cluster].Groups)
	if info, listed := groups[group]; listed || err != nil {
		return info, err
	}
	// The list leaves out the groups that may not be described.
	return ask(ctx, f.answers, question{cluster, topic, "group " + group}, func(ctx context.Context) (broker.GroupInfo, error) {
		_, err := f.clusters[cluster].Positions(ctx, group, topic)
		if errors.Is(err, broker.ErrNoLeader) {
			err = nil
		}
		return broker.GroupInfo{}, err
	})
}

func addressed(e es.Error) bool { return e.Targeted && e.Failure.Service != "" }

// targetedBySource reports whether a source has stated that all consumers skip the resends of others. No framework says so itself.
func targetedBySource(e es.Error) bool {
	return addressed(e) && slices.Contains([]string{
		failure.FormatStated, failure.FormatSpringKafka, failure.FormatCloudStream, failure.FormatConnect, failure.FormatStreams,
		failure.FormatShareGroup, failure.FormatSmallRye, failure.FormatWatermill, failure.FormatKarafka,
	}, e.Format)
}

// skips reports whether a group is known to skip the error's resend, which is addressed to its service.
// Its commits can show that, or else its latest report.
func (f *Preflight) skips(ctx context.Context, s broker.Subscriber, e es.Error) (bool, error) {
	if s.Skips(e.Failure.Service, e.Event.Partition) {
		return true, nil
	}
	cluster := e.Event.Cluster
	accepted, err := ask(ctx, f.answers, question{cluster, "", "service of " + s.Group}, func(ctx context.Context) (string, error) {
		// jEAP's reports name no group, and its groups are named after their services.
		latest, err := f.store.Find(ctx, p.Query{OrderBy: p.CreatedAt, Descending: true, Limit: 1, Content: true, Filter: p.Filter{
			p.Any(p.Is(p.ConsumerGroup, s.Group), p.Is(p.Service, s.Group)), p.Is(p.ConsumerGroup, s.Group, ""), p.Is(p.Cluster, cluster),
		}})
		if len(latest) == 0 || !writtenBySkippingLibrary(latest[0]) {
			return "", err
		}
		return latest[0].Failure.Service, err
	})
	return accepted != "" && accepted != e.Failure.Service && !s.Serves(e.Failure.Service), err
}

// consumerFrame is how package consumer prints the last frame of a trace. Go's own traces have addresses there.
var consumerFrame = regexp.MustCompile(`\(\)\n\t[^\n]+\.(go|s):\d+\n$`)

// writtenBySkippingLibrary recognises the reports of jEAP, and those of package consumer by its traces and its code for an unmarked error.
func writtenBySkippingLibrary(e es.Error) bool {
	f := e.Failure
	unmarked := f.Code == "UNKNOWN_ERROR" && f.Temporality == es.TemporalityUnknown && f.StackTrace == ""
	return e.Format == jeap.Format || e.Format == failure.FormatNative && (unmarked || consumerFrame.MatchString(f.StackTrace))
}
