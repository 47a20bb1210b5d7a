// Package intake turns the records of the error topics into stored errors, or else into dead letters.
// It also keeps track of how that goes: how far it has read, what stands still, and what it never got.
package intake

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/persistence"
)

// BatchRecords is the most records that are stored together.
const BatchRecords = 500

// Store is what intake needs of a persistence.Store.
type Store interface {
	deletion.Store
	persistence.Documents
}

// Intake takes in the reports of one cluster.
type Intake struct {
	Store    Store
	Decoder  Decoder
	Clusters broker.Clusters
	// ClusterOf names the cluster that a topic is known to be on, or returns "".
	ClusterOf func(topic string) string
	// DeadLetterTopic is on the main cluster.
	DeadLetterTopic string
	// Leave, if set, keeps a record with its broker in place of that.
	Leave     func(errorstate.Record) errorstate.Record
	Obstacles *Obstacles
	Triage    Triage
	Shared    SharedState
	Metrics   *metrics.Metrics
	Log       *zap.Logger

	// Writers bounds the batches that are stored at once, and so leaves the UI some connections. It may be nil.
	Writers *semaphore.Weighted

	waiting     queue
	firstGroups firstGroupCache
	skipped     sync.Map      // of source to skippedSource
	timeout     time.Duration // in place of originalsTimeout, if set
}

// arrival is a record of an error topic, with what it reports.
type arrival struct {
	failure.MessageProcessingFailedEvent
	record  errorstate.Record
	backlog bool
	// exactCopy is the original as reported, if its key and value are true but the rest is to be read from its topic.
	exactCopy *errorstate.Record
}

// Take is a broker.Sink. It returns nil once each record is stored, or is on the dead letter topic.
// Only a record that comes alone waits for a decoder or for that topic. Among others, it stalls.
func (in *Intake) Take(ctx context.Context, batch []broker.Delivery) (err error) {
	for mayStall := len(batch) > 1; err == nil && len(batch) > 0; {
		batch, err = in.takeSome(ctx, batch, mayStall)
	}
	return err
}

func (in *Intake) takeSome(ctx context.Context, batch []broker.Delivery, mayStall bool) (unread []broker.Delivery, _ error) {
	arrivals, rejected, unread, err := in.read(ctx, batch, mayStall)
	// Reports that need their original are stored in later rounds, so that a slow topic delays no other report.
	for err == nil && len(arrivals) > 0 {
		reports := make([]report, 0, len(arrivals))
		arrivals = slices.DeleteFunc(arrivals, func(a *arrival) bool {
			if a.needsOriginal() {
				return false
			}
			if excess := checkOriginal(a.Original.Record); excess != nil {
				rejected = append(rejected, rejection{a.record, "rejected", excess})
			} else {
				reports = append(reports, in.Triage.prepare(*a))
			}
			return true
		})
		refused, errStore := in.store(jobs.Exempt(ctx), reports) // a writer must not wait for those that wait for it
		if errStore != nil {
			return nil, errStore
		}
		rejected = append(rejected, refused...)
		err = in.readOriginals(ctx, arrivals)
	}
	if err != nil {
		return nil, err
	}
	return unread, in.sendToDeadLetterTopic(ctx, rejected, mayStall)
}

// read stops once it holds enough, since a compressed report can be far larger than its record.
func (in *Intake) read(ctx context.Context, batch []broker.Delivery, mayStall bool) (
	arrivals []*arrival, rejected []rejection, unread []broker.Delivery, _ error,
) {
	size := 0
	for i, delivery := range batch {
		if size >= originalsBytes {
			return arrivals, rejected, batch[i:], jobs.Hold(ctx, jobs.Copies*size)
		}
		record := delivery.Record
		if excess := checkHeaders("the record", record); excess != nil {
			rejected = append(rejected, rejection{record, "rejected", excess})
			continue
		}
		a := &arrival{record: record, backlog: delivery.Backlog}
		var unreadable error
		if err := in.retry(ctx, "a schema registry or a decoder", func() error {
			a.MessageProcessingFailedEvent, unreadable = in.Decoder.Read(ctx, record)
			if errors.Is(unreadable, failure.ErrUnavailable) && !mayStall {
				return unreadable
			}
			return ctx.Err()
		}); err != nil {
			return nil, nil, nil, err
		}
		switch unavailable := errors.Is(unreadable, failure.ErrUnavailable); {
		case unavailable && i == 0:
			return nil, nil, nil, broker.Stall{Offset: record.Offset}
		case unavailable:
			return arrivals, rejected, batch[i:], jobs.Hold(ctx, jobs.Copies*size)
		case unreadable != nil:
			rejected = append(rejected, rejection{record, "no_report", unreadable})
			continue
		}
		a.Original.Cluster = cmp.Or(a.Original.Cluster, in.ClusterOf(a.Original.Topic), in.Triage.Cluster)
		if a.Copy.ExactKey && a.Copy.ExactValue && !a.ReferenceOnly {
			a.exactCopy = new(a.Original.Record)
		}
		arrivals, size = append(arrivals, a), size+a.size()
	}
	return arrivals, rejected, nil, jobs.Hold(ctx, jobs.Copies*size)
}

// store adds the reports in one transaction. If the Store rejects that, it halves them until the cause is alone.
func (in *Intake) store(ctx context.Context, reports []report) ([]rejection, error) {
	var refusal error
	alone := false
	err := in.retry(ctx, theDatabase, func() error {
		err := in.add(ctx, reports, alone)
		alone = true // what made it fail, such as a row that someone holds, would hold up the others again
		if errors.Is(err, persistence.ErrRejected) {
			refusal, err = err, nil
		}
		return err
	})
	if err != nil || refusal == nil {
		return nil, err
	}
	if len(reports) == 1 {
		return []rejection{{reports[0].record, "rejected", refusal}}, nil
	}
	first, err := in.store(ctx, reports[:len(reports)/2])
	if err != nil {
		return nil, err
	}
	second, err := in.store(ctx, reports[len(reports)/2:])
	return append(first, second...), err
}

// add stores the reports. Those whose record has to be read come last, and no writer's slot is held while it is.
func (in *Intake) add(ctx context.Context, reports []report, alone bool) (err error) {
	for err == nil && len(reports) > 0 {
		reports, err = in.addTogether(ctx, reports, alone)
		in.readMarks(ctx, reports)
	}
	return err
}

// addLinked stores the reports that can be linked to their history as they are, and returns the others.
func (in *Intake) addLinked(ctx context.Context, reports []report) (added []uuid.UUID, uncertain []report, _ error) {
	history, err := findHistory(ctx, in.Store, reports)
	if err == nil {
		err = in.checkResendPositions(ctx, history, reports)
	}
	if err != nil {
		return nil, nil, err
	}
	candidates := make([]grouping.Candidate, len(reports))
	for i, r := range reports {
		candidates[i] = r.group
	}
	groups, err := in.Triage.Groups.Assign(ctx, candidates)
	if err != nil {
		return nil, nil, err
	}
	rules, err := in.loadBatchRules(ctx)
	if err != nil {
		return nil, nil, err
	}
	batch := persistence.Batch{Errors: make([]errorstate.Error, 0, len(reports)), Groups: make([]errorstate.Group, 0, len(reports))}
	resendIDs := map[uuid.UUID]uuid.UUID{}
	for i, r := range reports {
		e, answered := history.link(r)
		if r.needsMark(answered) {
			uncertain = append(uncertain, r)
			continue
		}
		if answered.Erased {
			continue
		}
		e.Keys.Original, err = in.originalKey(ctx, e)
		if err != nil {
			return nil, nil, err
		}
		if r.resendID != uuid.Nil {
			resendIDs[e.ID] = r.resendID
		}
		if answered.ID != uuid.Nil && answered.Resend.Outcome != errorstate.OutcomeFailedAgain {
			batch.FailedAgain = append(batch.FailedAgain, answered.ID)
		}
		groups.Apply(i, &e, &batch)
		if err := rules.decide(ctx, &e, groups.Lineage(i), r.backlog); err != nil {
			return nil, nil, err
		}
		batch.Errors = append(batch.Errors, e)
	}
	added, err = in.eraser().Add(ctx, batch, resendIDs)
	if err != nil {
		return added, nil, err
	}
	in.Metrics.Stored(batch.Errors, added)
	in.Metrics.Concluded(errorstate.OutcomeFailedAgain, len(batch.FailedAgain))
	return added, uncertain, errors.Join(rules.stop(ctx, added), groups.WidenTitles(ctx, added))
}

func (in *Intake) eraser() deletion.Eraser {
	return deletion.Eraser{Store: in.Store, Name: in.Shared.Group, Now: in.Triage.Now}
}

// retry tries until that works or ctx ends, and shows operators meanwhile what intake waits for.
func (in *Intake) retry(ctx context.Context, what string, try func() error) error {
	done := func() {}
	defer func() { done() }()
	return jobs.Retry(ctx, try, func(err error) {
		done()
		uncount, unlist := in.Metrics.IntakeWaits(), in.Obstacles.Wait(waitingFor(in.Triage.Cluster, what, err))
		done = func() {
			unlist()
			uncount()
		}
		in.Log.Warn("intake waits for "+what+", and commits nothing meanwhile", zap.Error(err))
	})
}
