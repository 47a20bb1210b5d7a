package resending

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// scanBytes bounds the search for newer records on one partition.
const scanBytes = 64 << 20

// These say why it cannot be told whether there is a newer record, however often that is tried.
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

// keySearch looks at what has followed a record under its key.
type keySearch interface {
	original() es.Record
	// see takes each record with the key, from the original's offset on. The record's memory is not its to keep.
	see(seen es.Record, committed bool)
	// fail says that it has not seen them all.
	fail(error)
}

// searchKeys makes one pass of each partition for all the searches.
func searchKeys(ctx context.Context, reader broker.Reader, searches []keySearch) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	byTopic := map[string]map[int32][]keySearch{}
	for _, s := range searches {
		at := s.original()
		if byTopic[at.Topic] == nil {
			byTopic[at.Topic] = map[int32][]keySearch{}
		}
		byTopic[at.Topic][at.Partition] = append(byTopic[at.Topic][at.Partition], s)
	}
	for topic, byPartition := range byTopic {
		// The search stops at the present end, since that of a busy partition is never reached.
		bounds, errBounds := reader.Bounds(ctx, topic)
		for partition, searches := range byPartition {
			err := errBounds
			if err == nil && int(partition) >= len(bounds) {
				err = fmt.Errorf("%w: the topic has no such partition", broker.ErrGone)
			}
			if err == nil {
				err = searchPartition(ctx, reader, bounds[partition], searches)
			}
			if err != nil {
				for _, s := range searches {
					s.fail(err)
				}
			}
		}
	}
}

// searchPartition reads from the first of the originals on.
func searchPartition(ctx context.Context, reader broker.Reader, bounds broker.Bounds, searches []keySearch) error {
	byKey, first := map[string][]keySearch{}, searches[0].original()
	for _, s := range searches {
		at := s.original()
		byKey[string(at.Key)], first.Offset = append(byKey[string(at.Key)], s), min(first.Offset, at.Offset)
	}
	size := 0
	err := reader.ScanAll(ctx, first.Topic, first.Partition, max(first.Offset, bounds.Oldest), bounds.End,
		func(seen es.Record, committed bool) bool {
			for _, s := range byKey[string(seen.Key)] {
				if seen.Key != nil && seen.Offset >= s.original().Offset {
					s.see(seen, committed)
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

// isOriginal needs more than the position, since the topic may have been recreated. A framework's copy can have other bytes.
func isOriginal(seen, original es.Record) bool {
	return seen.Offset == original.Offset && (sameValue(seen, original) || sameTime(seen.Timestamp, original.Timestamp))
}

func sameValue(a, b es.Record) bool {
	return bytes.Equal(a.Value, b.Value) && (a.Value == nil) == (b.Value == nil)
}

func sameTime(seen, known time.Time) bool {
	return !known.IsZero() && seen.UnixMilli() == known.UnixMilli()
}
