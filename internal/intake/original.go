package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
)

const (
	// originalsTimeout is how long a batch waits for an answer from a source partition.
	originalsTimeout = 10 * time.Second
	// skipTime is how long that partition is then left alone, so that it does not hold up every batch.
	skipTime = time.Minute
	// originalsBytes bounds what is restored at once, since a small report can stand for a large record.
	originalsBytes = 8 << 20
	// nearby is the distance within which one large read beats two small ones.
	nearby = 200
)

// source is a partition that originals are on.
type source struct {
	cluster, topic string
	partition      int32
}

// skippedSource says until when, and why, a source is left alone.
type skippedSource struct {
	until time.Time
	cause error
}

var (
	// The words of errOtherRecord are part of stored warnings, which package identity reads.
	errOtherRecord = fmt.Errorf("%w: another lies at that offset now", broker.ErrGone)
	errDiffers     = errors.New("the record at its position differs from the copy")
)

func (a *arrival) needsOriginal() bool { return a.ReferenceOnly || a.Copy.Caveat != "" }

// readOriginals reads the originals of reports that hold only a copy, up to the memory limit, and at least one.
func (in *Intake) readOriginals(ctx context.Context, arrivals []*arrival) {
	bySource := map[source][]*arrival{}
	for _, a := range arrivals {
		from := source{a.Original.Cluster, a.Original.Topic, a.Original.Partition}
		if !a.Original.HasPosition() {
			a.keepCopy(errors.New("the report names no partition and offset"))
		} else if forbidden := in.Triage.Topics.Check(from.topic); forbidden != nil {
			a.keepCopy(forbidden)
		} else {
			bySource[from] = append(bySource[from], a)
		}
	}
	// Partitions are read side by side, so that those out of reach are waited for together.
	var reads sync.WaitGroup
	var size atomic.Int64
	for from, wanted := range bySource {
		reads.Go(func() { in.readOriginalsFrom(ctx, from, wanted, &size) })
	}
	reads.Wait()
}

func (in *Intake) readOriginalsFrom(ctx context.Context, from source, wanted []*arrival, size *atomic.Int64) {
	slices.SortStableFunc(wanted, func(a, b *arrival) int { return cmp.Compare(a.Original.Offset, b.Original.Offset) })
	for len(wanted) > 0 && size.Load() < originalsBytes {
		first := wanted[0].Original.Offset
		records, next, err := in.fetch(ctx, from, first, len(wanted) > 1 && wanted[1].Original.Offset-first < nearby)
		if ctx.Err() != nil {
			return
		}
		for ; len(wanted) > 0 && (err != nil || wanted[0].Original.Offset < max(next, first+1)); wanted = wanted[1:] {
			a := wanted[0]
			i, found := slices.BinarySearchFunc(records, a.Original.Offset, func(r errorstate.Record, offset int64) int {
				return cmp.Compare(r.Offset, offset)
			})
			if found {
				a.useIfSameRecord(records[i])
				size.Add(int64(a.Original.Size()))
			} else {
				a.keepCopy(cmp.Or(err, broker.ErrGone))
			}
		}
	}
}

// fetch retries for a short time, and then skips the source for a while.
func (in *Intake) fetch(ctx context.Context, from source, offset int64, many bool) (records []errorstate.Record, next int64, err error) {
	if skipped, found := in.skipped.Load(from); found && time.Now().Before(skipped.(skippedSource).until) {
		return nil, 0, skipped.(skippedSource).cause
	}
	in.skipped.Delete(from)
	cluster, err := in.Clusters.Named(from.cluster)
	if err != nil {
		return nil, 0, err
	}
	limited, cancel := context.WithTimeout(ctx, cmp.Or(in.timeout, originalsTimeout))
	defer cancel()
	gaveUp := in.retry(limited, "the original's topic", func() error {
		records, next, err = cluster.ReadAt(limited, from.topic, from.partition, offset, many)
		if errors.Is(err, broker.ErrGone) || broker.Refused(err) {
			return nil
		}
		return err
	})
	if gaveUp != nil && ctx.Err() == nil {
		in.skipped.Store(from, skippedSource{time.Now().Add(skipTime), err})
	}
	return records, next, err
}

// useIfSameRecord takes the record that is at the reported position, unless it is another.
func (a *arrival) useIfSameRecord(record errorstate.Record) {
	reported := identity.Reported{Record: a.Original.Record, ExactKey: a.Copy.ExactKey, ExactValue: a.Copy.ExactValue}
	if a.ReferenceOnly {
		reported.Value = nil
	}
	verdict := reported.Recognise(record)
	switch {
	case verdict == identity.OtherRecord:
		a.keepCopy(errOtherRecord)
	case verdict == identity.Unsure && reported.Value != nil: // the copy may be all that is left of the message
		a.keepCopy(errDiffers)
	default:
		a.Restore(record.Clone()) // lets go of the rest of the page
	}
	if verdict == identity.Unsure {
		a.Warnings = append(a.Warnings, identity.UnconfirmedWarning+" If the topic was recreated since, it is another.")
	}
}

// keepCopy uses what the report holds, and adds a warning.
func (a *arrival) keepCopy(cause error) {
	warning := fmt.Sprintf("%s: %v. %s", identity.CopyWarning, cause, a.Copy.Caveat)
	// A null that may only stand for a value that was not copied would delete the key's data.
	if a.ReferenceOnly || a.Original.Value == nil && !a.Copy.ExactValue {
		a.Original.Incomplete = true
		warning = fmt.Sprintf("The report held only a reference, and the original could not be read: %v.", cause)
	}
	a.Warnings, a.ReferenceOnly, a.Copy.Caveat = append(a.Warnings, warning), false, ""
}
