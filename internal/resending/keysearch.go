package resending

import (
	"bytes"
	"cmp"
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

// errUnreadable marks a failed read from a broker that answers otherwise, as where remote storage is slow, data is damaged, or
// compaction has left nothing at a partition's end. It may pass or stay, so an automatic resend waits as long as for a refusal.
var errUnreadable = errors.New("the broker answers, but the partition cannot be read")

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
				searchPartition(ctx, reader, bounds[partition], searches)
				continue
			}
			for _, s := range searches {
				s.fail(err)
			}
		}
	}
}

// begunSearch is one whose original the pass has reached.
type begunSearch struct {
	keySearch
	bytesBefore int
	began       time.Time
}

// searchPartition applies the limits to each search by itself, so that an old record does not stop the search for a recent one.
func searchPartition(ctx context.Context, reader broker.Reader, bounds broker.Bounds, ahead []keySearch) {
	slices.SortStableFunc(ahead, func(a, b keySearch) int { return cmp.Compare(a.original().Offset, b.original().Offset) })
	var begun []begunSearch
	var err error
	for size := 0; len(ahead) > 0 && err == nil; {
		at, byKey, allFailed := ahead[0].original(), map[string][]keySearch{}, false
		from := max(at.Offset, bounds.Oldest)
		err = reader.ScanAll(ctx, at.Topic, at.Partition, from, bounds.End, func(seen es.Record, committed bool) bool {
			for ; len(ahead) > 0 && ahead[0].original().Offset <= seen.Offset; ahead = ahead[1:] {
				key := string(ahead[0].original().Key)
				begun, byKey[key] = append(begun, begunSearch{ahead[0], size, time.Now()}), append(byKey[key], ahead[0])
			}
			for _, s := range byKey[string(seen.Key)] {
				if seen.Key != nil {
					s.see(seen, committed)
				}
			}
			size += seen.Size()
			for ; len(begun) > 0 && size-begun[0].bytesBefore > scanBytes; begun = begun[1:] {
				key := string(begun[0].original().Key)
				begun[0].fail(errScanLimit)
				byKey[key] = byKey[key][1:]
			}
			allFailed = len(begun) == 0
			return !allFailed
		})
		if !allFailed {
			break
		}
	}
	if err == nil {
		return
	}
	if !lasting(err) {
		err = fmt.Errorf("%w: %w", errUnreadable, err) // it has just told the bounds
	}
	for _, s := range begun {
		if ctx.Err() != nil && time.Since(s.began) > askTimeout/2 {
			s.fail(errScanLimit)
		} else {
			s.fail(err)
		}
	}
	for _, s := range ahead {
		s.fail(err)
	}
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
