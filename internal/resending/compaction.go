package resending

import (
	"context"
	"errors"
	"sync"

	es "github.com/ehs/ehs/errorstate"
)

// KeyFindings say whether a resend would overwrite a newer record with its key.
type KeyFindings struct {
	// Compacted is false with a PolicyErr, which says why the topic's policy is unknown.
	Compacted bool
	PolicyErr error
	// Stale means that there is a newer value, at the offset Newer. StaleErr says why that is unknown.
	Stale    bool
	Newer    int64
	StaleErr error
}

func (f KeyFindings) objection() error {
	topic := "Its topic is compacted"
	switch {
	case errors.Is(f.PolicyErr, errors.ErrUnsupported):
		topic = "Its topic may be compacted (the broker does not show its settings)"
	case lasting(f.PolicyErr):
		topic = "Its topic may be compacted (to tell, the service needs the right DESCRIBE_CONFIGS on it)"
	case f.PolicyErr != nil:
		return f.PolicyErr
	}
	switch {
	case f.Stale:
		return askOperator("%s, and a resend would overwrite a newer record with its key, at offset %d.", topic, f.Newer)
	case lasting(f.StaleErr):
		return askOperator("%s, and it is unknown whether a resend would overwrite a newer record: %v.", topic, f.StaleErr)
	}
	return f.StaleErr
}

func (f *Preflight) compacted(ctx context.Context, cluster, topic string) (bool, error) {
	return ask(ctx, f.answers, question{cluster, topic, "compacted"}, func(ctx context.Context) (bool, error) {
		return f.clusters[cluster].Compacted(ctx, topic)
	})
}

// ChecksKeys reports whether the findings on a topic depend on each message's key and value.
// A topic that hides its policy may be a compacted one.
func (f *Preflight) ChecksKeys(ctx context.Context, cluster, topic string) bool {
	compacted, err := f.compacted(ctx, cluster, topic)
	return compacted || lasting(err)
}

// searchesForStale returns a search for each message that would overwrite a newer record if its topic is compacted.
func (f *Preflight) searchesForStale(ctx context.Context, plan Plan, findings []Findings) (searches []keySearch) {
	policy := sync.OnceValues(func() (bool, error) { return f.compacted(ctx, plan.Cluster, plan.Topic) })
	for i, m := range plan.Messages {
		found := &findings[i].KeyFindings
		canOverwrite := m.Error.Event.Topic == plan.Topic && m.Record.Key != nil
		if plan.Automatic && (!canOverwrite || findings[i].objection() != nil) {
			continue
		}
		found.Compacted, found.PolicyErr = policy()
		switch {
		case !canOverwrite || !found.Compacted && !lasting(found.PolicyErr):
		case !m.Record.HasPosition():
			found.StaleErr = errNoPosition
		default:
			found.StaleErr, m.Record.Topic = errNotThere, plan.Topic
			searches = append(searches, staleSearch{m.Record, found})
		}
	}
	return searches
}

// staleSearch finds a record safe only if the latest with its key is seen to have its value.
type staleSearch struct {
	record es.Record
	found  *KeyFindings
}

func (s staleSearch) original() es.Record { return s.record }

func (s staleSearch) see(seen es.Record, committed bool) {
	same := sameValue(seen, s.record)
	if original := isOriginal(seen, s.record); original || committed {
		s.found.Stale, s.found.Newer, s.found.StaleErr = !original && !same, seen.Offset, nil
	} else if !same && !s.found.Stale {
		s.found.StaleErr = errUncommitted
	}
}

func (s staleSearch) fail(err error) {
	if !s.found.Stale {
		s.found.StaleErr = err
	}
}
