package resending

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// scanBytes bounds the search for newer records on one partition.
const scanBytes = 64 << 20

// These say why it cannot be told whether a record is stale, however often that is tried.
var (
	errScanLimit  = fmt.Errorf("more has been written since than can be searched (%d MiB or %s)", scanBytes>>20, askTimeout)
	errNoPosition = errors.New("the report names no partition and offset")
	errUndecided  = errors.New("a record with its key lies in or behind a transaction that is still open")
	errNotThere   = errors.New("the original is no longer at its position, so its key may have been deleted, or the topic made anew")
)

// Final reports whether the reason for not knowing would come again if Kafka were asked again soon.
func Final(err error) bool {
	causes := []error{errScanLimit, errNoPosition, errUndecided, errNotThere, broker.ErrGone, errors.ErrUnsupported}
	return broker.Forbidden(err) || slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// Compacted reports whether a resend to the topic replaces the latest record with its key.
func (in *Preflight) Compacted(ctx context.Context, cluster, topic string) (bool, error) {
	return ask(ctx, in, question{cluster, topic, "compacted"}, func(ctx context.Context, c broker.Cluster) (bool, error) { return c.Compacted(ctx, topic) })
}

// Staleness says whether a resend would overwrite a newer value.
type Staleness struct {
	Stale bool
	// Newer is the offset of that value.
	Newer int64
	// Err says why it is unknown.
	Err error
}

// Stale looks, for each record of one topic, at the latest with its key.
func (in *Preflight) Stale(ctx context.Context, cluster string, records []errorstate.Record) []Staleness {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	results, byPartition := make([]Staleness, len(records)), map[int32][]int{}
	for i, r := range records {
		switch {
		case r.Key == nil:
		case !r.HasPosition():
			results[i].Err = errNoPosition
		default:
			byPartition[r.Partition] = append(byPartition[r.Partition], i)
		}
	}
	// The search stops at the present end, since that of a busy partition is never reached.
	var bounds []broker.Bounds
	c, unbounded := in.Clusters.Named(cluster)
	if unbounded == nil && len(byPartition) > 0 {
		bounds, unbounded = c.Bounds(ctx, records[0].Topic)
	}
	for partition, indexes := range byPartition {
		err := unbounded
		if err == nil && int(partition) >= len(bounds) {
			err = fmt.Errorf("%w: the topic has no such partition", broker.ErrGone)
		}
		if err == nil {
			err = search(ctx, c, bounds[partition], records, indexes, results)
		}
		for _, i := range indexes {
			if err != nil && !results[i].Stale {
				results[i].Err = err
			}
		}
	}
	return results
}

// search reads one partition from the first of the records on. A position alone says nothing, since
// the topic may have been made anew: a record is safe only if the latest with its key is seen to have its value.
func search(ctx context.Context, c broker.Cluster, bounds broker.Bounds, records []errorstate.Record, indexes []int, results []Staleness) error {
	byKey, first := map[string][]int{}, records[indexes[0]]
	for _, i := range indexes {
		byKey[string(records[i].Key)] = append(byKey[string(records[i].Key)], i)
		first.Offset = min(first.Offset, records[i].Offset)
		results[i].Err = errNotThere
	}
	size := 0
	err := c.ScanAll(ctx, first.Topic, first.Partition, max(first.Offset, bounds.Oldest), bounds.End, func(seen errorstate.Record, decided bool) bool {
		for _, i := range byKey[string(seen.Key)] {
			r := records[i]
			sameValue := bytes.Equal(seen.Value, r.Value) && (seen.Value == nil) == (r.Value == nil)
			// A framework's copy can have other bytes than its original.
			isOriginal := seen.Offset == r.Offset && (sameValue || !r.Timestamp.IsZero() && seen.Timestamp.UnixMilli() == r.Timestamp.UnixMilli())
			switch {
			case seen.Key == nil || seen.Offset < r.Offset:
			case isOriginal:
				results[i] = Staleness{}
			case decided:
				results[i] = Staleness{Stale: !sameValue, Newer: seen.Offset}
			case !sameValue && !results[i].Stale:
				results[i].Err = errUndecided
			}
		}
		size += seen.Size()
		return size <= scanBytes
	})
	if size > scanBytes || size > 0 && ctx.Err() != nil && err != nil {
		return errScanLimit
	}
	return err
}
