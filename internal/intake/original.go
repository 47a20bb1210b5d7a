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
	"github.com/ehs/ehs/internal/jobs"
)

const (
	// originalsTimeout is how long a batch waits for an answer from a source partition.
	originalsTimeout = 10 * time.Second
	// skipTime is how long that partition is then left alone, so that it does not hold up every batch.
	skipTime = time.Minute
	// originalsBytes bounds what is restored at once, since a small report can stand for a large record.
	originalsBytes = 2 << 20
	// parallelReads bounds the pages in memory. A read that is slow holds none yet, and makes way for the next.
	parallelReads, slowRead = 8, 100 * time.Millisecond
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
func (in *Intake) readOriginals(ctx context.Context, arrivals []*arrival) error {
	if slices.ContainsFunc(arrivals, func(a *arrival) bool { return a.ReferenceOnly }) { // a copy has its memory already
		if err := jobs.Hold(ctx, jobs.Copies*originalsBytes); err != nil {
			return err
		}
	}
	var size atomic.Int64
	lookups := make([]lookup, len(arrivals))
	for i, a := range arrivals {
		lookups[i] = lookup{&a.Original, func(record errorstate.Record, err error) {
			if err != nil {
				a.keepCopy(err)
				return
			}
			a.useIfSameRecord(record)
			size.Add(int64(a.Original.Size()))
		}}
	}
	in.lookUp(ctx, lookups, func() bool { return size.Load() >= originalsBytes })
	return cmp.Or(ctx.Err(), jobs.Hold(ctx, jobs.Copies*int(size.Load())))
}

// readMarks notes which of the reports' records are no resends. One that cannot be read stays uncertain.
func (in *Intake) readMarks(ctx context.Context, reports []report) {
	lookups := make([]lookup, len(reports))
	for i := range reports {
		r := &reports[i]
		r.markLookedUp = true
		lookups[i] = lookup{&r.Event, func(record errorstate.Record, err error) {
			_, mark := identity.RemoveResendMark(record)
			r.unmarked = err == nil && mark == identity.ResendMark{}
		}}
	}
	in.lookUp(ctx, lookups, func() bool { return false })
}

// lookup asks for the record at a reported position. The record shares its memory with others.
type lookup struct {
	*errorstate.CausingEvent
	answer func(errorstate.Record, error)
}

// lookUp answers the lookups until enough says so. Partitions are read side by side, so that those out of reach are waited for together.
func (in *Intake) lookUp(ctx context.Context, lookups []lookup, enough func() bool) {
	bySource := map[source][]lookup{}
	for _, l := range lookups {
		from := source{l.Cluster, l.Topic, l.Partition}
		if !l.HasPosition() {
			l.answer(errorstate.Record{}, errors.New("the report names no partition and offset"))
		} else if forbidden := in.Triage.Topics.Check(l.Topic); forbidden != nil {
			l.answer(errorstate.Record{}, forbidden)
		} else {
			bySource[from] = append(bySource[from], l)
		}
	}
	var reads sync.WaitGroup
	slots := make(chan struct{}, parallelReads)
	for from, wanted := range bySource {
		slots <- struct{}{}
		free := sync.OnceFunc(func() { <-slots })
		reads.Go(func() {
			defer free()
			defer time.AfterFunc(slowRead, free).Stop()
			in.lookUpOn(ctx, from, wanted, enough)
		})
	}
	reads.Wait()
}

func (in *Intake) lookUpOn(ctx context.Context, from source, wanted []lookup, enough func() bool) {
	slices.SortStableFunc(wanted, func(a, b lookup) int { return cmp.Compare(a.Offset, b.Offset) })
	for len(wanted) > 0 && !enough() {
		first := wanted[0].Offset
		records, next, err := in.fetch(ctx, from, first, len(wanted) > 1 && wanted[1].Offset-first < nearby)
		if ctx.Err() != nil {
			return
		}
		for ; len(wanted) > 0 && (err != nil || wanted[0].Offset < max(next, first+1)); wanted = wanted[1:] {
			i, found := slices.BinarySearchFunc(records, wanted[0].Offset, func(r errorstate.Record, offset int64) int {
				return cmp.Compare(r.Offset, offset)
			})
			if found {
				wanted[0].answer(records[i], nil)
			} else {
				wanted[0].answer(errorstate.Record{}, cmp.Or(err, broker.ErrGone))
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
		in.skipped.Range(func(other, skipped any) bool { // reports can name any number of sources
			if time.Now().After(skipped.(skippedSource).until) {
				in.skipped.Delete(other)
			}
			return true
		})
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
