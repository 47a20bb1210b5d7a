// Package intake turns the records of the error topics into stored errors.
package intake

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/uuid"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/decoding"
	"github.com/ehs/ehs/internal/erasure"
	"github.com/ehs/ehs/internal/inflow"
	"github.com/ehs/ehs/internal/kafka"
	"github.com/ehs/ehs/internal/lru"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/wait"
	"github.com/ehs/ehs/persistence"
)

// BatchRecords is the most records that are stored together.
const BatchRecords = 500

// Store is what intake needs of a persistence.Store.
type Store interface {
	erasure.Store
	persistence.Documents
}

// Intake is the kafka.Handler for one cluster's error topics. It settles
// an offset only once its record is stored or on the dead letter topic.
type Intake struct {
	Store    Store
	Reader   decoding.Reader
	Clusters kafka.Clusters
	// Home names the cluster that a topic is known to lie on, or returns "".
	Home func(topic string) string
	// DeadLetterTopic is on the main cluster.
	DeadLetterTopic string
	FirstContact    FirstContact
	Triage          Triage
	Ledger          inflow.Ledger
	Metrics         *metrics.Metrics
	Log             *zap.Logger

	// Writers bounds the batches that are stored at once, and so leaves the UI some connections. It may be nil.
	Writers *semaphore.Weighted

	firstGroups lru.Cache[string, string] // by service
	avoided     sync.Map                  // of source to avoidance
	patience    time.Duration             // in place of originalsPatience, if set
}

// arrival is a record of an error topic, with what it reports.
type arrival struct {
	failure.MessageProcessingFailedEvent
	record  errorstate.Record
	backlog bool
	// exactCopy is the original as reported, if its key and value are true but the rest is to be read from its topic.
	exactCopy *errorstate.Record
}

// Claim implements kafka.Handler.
func (in *Intake) Claim(ctx context.Context, claim kafka.Claim) (kafka.Take, string, error) {
	var met contact
	err := in.waitOut(ctx, "the database", func() (err error) {
		met, err = in.meet(ctx, claim)
		return err
	})
	return func(ctx context.Context, messages []*sarama.ConsumerMessage, _ func(int64)) error {
		// A batch that has begun may finish, so that a rebalance repeats no dead letter.
		ctx, cancel := wait.Grace(ctx, 5*time.Second)
		defer cancel()
		records := make([]errorstate.Record, len(messages))
		for i, message := range messages {
			records[i] = kafka.Record(message)
		}
		return in.take(ctx, records, met)
	}, met.note(), err
}

// take settles all the records. It fails only if ctx ends first.
func (in *Intake) take(ctx context.Context, records []errorstate.Record, met contact) error {
	arrivals, dead, unread, err := in.read(ctx, records, met)
	// Those in doubt come later, since their originals may keep them waiting.
	for err == nil && len(arrivals) > 0 {
		reports := make([]report, 0, len(arrivals))
		arrivals = slices.DeleteFunc(arrivals, func(a *arrival) bool {
			if a.inDoubt() {
				return false
			}
			if excess := checkOriginal(a.Original.Record); excess != nil {
				dead = append(dead, deadLetter{a.record, "rejected", excess})
			} else {
				reports = append(reports, in.Triage.prepare(*a))
			}
			return true
		})
		var rejected []deadLetter
		if rejected, err = in.store(ctx, reports); err == nil {
			dead = append(dead, rejected...)
			in.restoreSome(ctx, arrivals)
			err = ctx.Err()
		}
	}
	if err != nil {
		return err
	}
	if err := in.bury(ctx, dead); err != nil || len(unread) == 0 {
		return err
	}
	return in.take(ctx, unread, met)
}

// read stops once it holds enough, since a compressed report can be far larger than its record.
func (in *Intake) read(ctx context.Context, records []errorstate.Record, met contact) (arrivals []*arrival, dead []deadLetter, unread []errorstate.Record, _ error) {
	size := 0
	for i, record := range records {
		if size >= originalsBytes {
			return arrivals, dead, records[i:], nil
		}
		if in.FirstContact.passesOver(met, record) {
			continue
		}
		if excess := checkHeaders("the record", record); excess != nil {
			dead = append(dead, deadLetter{record, "rejected", excess})
			continue
		}
		a := &arrival{record: record, backlog: in.FirstContact.isBacklog(met, record)}
		var unreadable error
		if err := in.waitOut(ctx, "a schema registry or a decoder", func() error {
			if a.MessageProcessingFailedEvent, unreadable = in.Reader.Read(ctx, record); errors.Is(unreadable, failure.ErrUnavailable) {
				return unreadable
			}
			return ctx.Err()
		}); err != nil {
			return nil, nil, nil, err
		}
		if unreadable != nil {
			dead = append(dead, deadLetter{record, "no_report", unreadable})
			continue
		}
		a.Original.Cluster = cmp.Or(a.Original.Cluster, in.Home(a.Original.Topic), in.Triage.Cluster)
		if a.Copy.ExactKey && a.Copy.ExactValue && !a.ReferenceOnly {
			a.exactCopy = new(a.Original.Record)
		}
		arrivals, size = append(arrivals, a), size+a.size()
	}
	return arrivals, dead, nil, nil
}

// store adds the reports in one transaction. If the Store rejects that, it halves them until the cause stands alone.
func (in *Intake) store(ctx context.Context, reports []report) ([]deadLetter, error) {
	if len(reports) == 0 {
		return nil, nil
	}
	var rejection error
	err := in.waitOut(ctx, "the database", func() error {
		err := in.add(ctx, reports)
		if errors.Is(err, persistence.ErrRejected) {
			rejection, err = err, nil
		}
		return err
	})
	if err != nil || rejection == nil {
		return nil, err
	}
	if len(reports) == 1 {
		return []deadLetter{{reports[0].record, "rejected", rejection}}, nil
	}
	first, err := in.store(ctx, reports[:len(reports)/2])
	if err != nil {
		return nil, err
	}
	second, err := in.store(ctx, reports[len(reports)/2:])
	return append(first, second...), err
}

func (in *Intake) add(ctx context.Context, reports []report) error {
	if in.Writers != nil {
		if err := in.Writers.Acquire(ctx, 1); err != nil {
			return err
		}
		defer in.Writers.Release(1)
	}
	history, err := findHistory(ctx, in.Store, reports)
	if err == nil {
		err = in.checkLandings(ctx, history, reports)
	}
	if err != nil {
		return err
	}
	imported, err := in.importedGroups(ctx, reports)
	if err != nil {
		return err
	}
	batch := persistence.Batch{Errors: make([]errorstate.Error, 0, len(reports)), Groups: make([]errorstate.Group, 0, len(reports))}
	resendIDs := map[uuid.UUID]uuid.UUID{}
	for _, r := range reports {
		if group, found := imported[r.GroupID]; found {
			r.GroupID, r.group = group.ID, group
		}
		e, answered := history.link(r)
		if answered.Erased {
			continue
		}
		if e.Keys.Original, err = in.originalKey(ctx, e); err != nil {
			return err
		}
		if r.resendID != uuid.Nil {
			resendIDs[e.ID] = r.resendID
		}
		if answered.ID != uuid.Nil && answered.Resend.Outcome != errorstate.OutcomeFailedAgain {
			batch.FailedAgain = append(batch.FailedAgain, answered.ID)
		}
		in.Triage.decide(ctx, &e, r.backlog)
		batch.Errors, batch.Groups = append(batch.Errors, e), append(batch.Groups, r.group)
	}
	added, err := erasure.Eraser{Store: in.Store, Name: in.Ledger.Group, Now: in.Triage.Now}.Add(ctx, batch, resendIDs)
	if err == nil {
		in.Metrics.Stored(batch.Errors, added)
		in.Metrics.Concluded(errorstate.OutcomeFailedAgain, len(batch.FailedAgain))
	}
	return err
}

// importedGroups returns the groups that stand in for the reports' own, by the ids of those.
func (in *Intake) importedGroups(ctx context.Context, reports []report) (map[uuid.UUID]errorstate.Group, error) {
	ids := map[uuid.UUID]bool{}
	for _, r := range reports {
		ids[r.GroupID] = true
	}
	groups, err := in.Store.FindGroups(ctx, persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.Alias, slices.Collect(maps.Keys(ids))...)}})
	imported := map[uuid.UUID]errorstate.Group{}
	for _, g := range groups {
		imported[g.Alias] = g
	}
	return imported, err
}

func (in *Intake) waitOut(ctx context.Context, what string, try func() error) error {
	done := func() {}
	defer func() { done() }()
	return wait.Out(ctx, try, func(err error) {
		done()
		done = in.Metrics.IntakeWaits(inflow.Waiting(in.Triage.Cluster, what, err))
		in.Log.Warn("intake waits for "+what+", and commits nothing meanwhile", zap.Error(err))
	})
}
