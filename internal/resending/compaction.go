package resending

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// scanBytes bounds the search for newer records on one partition.
const scanBytes = 64 << 20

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

// These say why it cannot be told whether a record is stale, however often that is tried.
var (
	errScanLimit   = fmt.Errorf("more has been written since than can be searched (%d MiB or %s)", scanBytes>>20, askTimeout)
	errNoPosition  = errors.New("the report names no partition and offset")
	errUncommitted = errors.New("a record with its key is in or behind a transaction that is still open")
	errNotThere    = errors.New("the original is no longer at its position, so its key may have been deleted, or the topic recreated")
)

// lasting reports whether the reason for not knowing would come again if the broker were asked again soon.
func lasting(err error) bool {
	causes := []error{errScanLimit, errNoPosition, errUncommitted, errNotThere, broker.ErrGone, broker.ErrForbidden, errors.ErrUnsupported}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

func (f KeyFindings) objection() error {
	topic := "Its topic is compacted"
	if lasting(f.PolicyErr) {
		topic = "Its topic may be compacted (to tell, the service needs the right DESCRIBE_CONFIGS on it)"
	} else if f.PolicyErr != nil {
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

func (f *Preflight) checkKeys(ctx context.Context, plan Plan, findings []Findings) {
	policy := sync.OnceValues(func() (bool, error) { return f.compacted(ctx, plan.Cluster, plan.Topic) })
	byPartition := map[int32][]keySearch{}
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
			byPartition[m.Record.Partition] = append(byPartition[m.Record.Partition], keySearch{m.Record, found})
		}
	}
	if len(byPartition) > 0 {
		searchTopic(ctx, f.clusters[plan.Cluster], plan.Topic, byPartition)
	}
}

// keySearch is a record whose key is looked for, and where the result goes.
type keySearch struct {
	es.Record
	found *KeyFindings
}

func searchTopic(ctx context.Context, reader broker.Reader, topic string, byPartition map[int32][]keySearch) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	// The search stops at the present end, since that of a busy partition is never reached.
	bounds, errBounds := reader.Bounds(ctx, topic)
	for partition, searches := range byPartition {
		err := errBounds
		if err == nil && int(partition) >= len(bounds) {
			err = fmt.Errorf("%w: the topic has no such partition", broker.ErrGone)
		}
		if err == nil {
			err = searchPartition(ctx, reader, topic, bounds[partition], searches)
		}
		for _, s := range searches {
			if err != nil && !s.found.Stale {
				s.found.StaleErr = err
			}
		}
	}
}

// searchPartition reads from the first of the records on. A position alone says nothing, since the topic
// may have been recreated: a record is safe only if the latest with its key is seen to have its value.
func searchPartition(ctx context.Context, reader broker.Reader, topic string, bounds broker.Bounds, searches []keySearch) error {
	byKey, first := map[string][]keySearch{}, searches[0].Offset
	for _, s := range searches {
		byKey[string(s.Key)] = append(byKey[string(s.Key)], s)
		first = min(first, s.Offset)
		s.found.StaleErr = errNotThere
	}
	size := 0
	err := reader.ScanAll(ctx, topic, searches[0].Partition, max(first, bounds.Oldest), bounds.End,
		func(seen es.Record, committed bool) bool {
			for _, s := range byKey[string(seen.Key)] {
				s.compare(seen, committed)
			}
			size += seen.Size()
			return size <= scanBytes
		})
	if size > scanBytes || size > 0 && ctx.Err() != nil && err != nil {
		return errScanLimit
	}
	return err
}

// compare takes the next record with the same key.
func (s keySearch) compare(seen es.Record, committed bool) {
	sameValue := bytes.Equal(seen.Value, s.Value) && (seen.Value == nil) == (s.Value == nil)
	sameTime := !s.Timestamp.IsZero() && seen.Timestamp.UnixMilli() == s.Timestamp.UnixMilli()
	// A framework's copy can have other bytes than its original.
	isOriginal := seen.Offset == s.Offset && (sameValue || sameTime)
	switch {
	case seen.Key == nil || seen.Offset < s.Offset:
	case isOriginal || committed:
		s.found.Stale, s.found.Newer, s.found.StaleErr = !isOriginal && !sameValue, seen.Offset, nil
	case !sameValue && !s.found.Stale:
		s.found.StaleErr = errUncommitted
	}
}
