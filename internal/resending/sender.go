// Package resending sends stored messages again, and learns from what becomes of them. The parts form one loop:
//
//   - The Gate says how many of a problem's due resends may go, and puts one that keeps failing on hold.
//   - The Preflight finds out whether a resend could do harm.
//   - Where order matters, a key's errors queue up and take turns.
//   - The Sender leases errors, sends their messages to where the Router says, and records that.
//   - The Watcher follows the consumers' commits to each resend's outcome, which the Gate then reads.
package resending

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
)

const (
	// leaseTime leaves as long for recording a send as for the send itself.
	leaseTime = 2 * broker.SendTimeout
	// refusalLimit is how long Kafka may refuse an automatic resend before an operator is asked.
	refusalLimit = time.Hour
	batchBytes   = 3 << 20
	// parallelTopics is how many of a batch's topics are sent to at a time.
	parallelTopics = 32
)

// Store is what resending needs of a persistence.Store.
type Store interface {
	deletion.Store
	persistence.Leaser
	persistence.Documents
}

// Sender resends messages, for the schedule and for operators.
type Sender struct {
	Store    Store
	Clusters broker.Clusters
	// ObserveOnly refuses every send.
	ObserveOnly bool
	// Name is the Error Handling Service's own.
	Name   string
	Topics broker.TopicPolicy
	Router Router
	// Gate and Preflight decide whether an automatic resend may go.
	Gate      *Gate
	Preflight *Preflight
	// Memory bounds all batches together. It may be nil.
	Memory *jobs.Pool
	// Grace is the time to finish a batch once the context has ended.
	Grace   time.Duration
	Now     func() time.Time
	Metrics *metrics.Metrics
	Log     *zap.Logger
}

// Result is an error after the attempt to resend it. Err is nil if its message was sent.
type Result struct {
	Message
	Err error
	// NotEdited means that Err is the Editor's.
	NotEdited bool

	edited *errorstate.Record
}

// ErrNotAllowed is wrapped by the Err of a message that the service itself will not send.
var ErrNotAllowed = errors.New("it cannot be resent")

// ErrObserving is returned by a service that may send nothing.
var ErrObserving = errors.New("this service only observes, and sends nothing while EHS_OBSERVE_ONLY is set")

// Refused reports whether a Result's Err would come again if the send were repeated at once.
func Refused(err error) bool {
	_, objected := errors.AsType[needsOperator](err)
	return objected || errors.Is(err, ErrNotAllowed) || broker.Refused(err)
}

// Request says what to send.
type Request struct {
	Query persistence.Query
	// Audit, if set, makes the entry that is stored with each error that was sent.
	Audit func(errorstate.Error) errorstate.AuditEntry
	// Edit, if set, changes each message.
	Edit Editor
	// Operation is the bulk action that this is part of, if any.
	Operation errorstate.Operation
	// Delivered, if set, gets the results before they are recorded, provided that other resends can follow them already:
	// all were sent, and none is in a key's queue, whose next would find it unresolved.
	Delivered func([]Result)

	automatic bool
}

// Send resends the unresolved errors that the query finds and nobody else is
// sending, or as many of them as fit a batch.
func (s *Sender) Send(ctx context.Context, request Request) ([]Result, error) {
	if s.ObserveOnly {
		return nil, ErrObserving
	}
	ctx, cancel := jobs.WithGrace(jobs.Exempt(ctx), s.Grace) // what is leased must not wait for its caller's memory
	defer cancel()
	query := request.Query
	query.Content, query.MaxBytes = true, batchBytes
	query.Brief = request.Edit == nil && s.Router.Destination == nil // an edit replaces the whole error, and a hook may read it
	unresolved := persistence.Is(persistence.State, errorstate.StatesWhere(errorstate.State.Unresolved)...)
	query.Filter = append(persistence.Filter{unresolved}, query.Filter...)
	// A process that stalls must not start to send under a lease that has ended meanwhile.
	sending, stop := context.WithTimeout(ctx, broker.SendTimeout)
	defer stop()
	leasing, release := s.Memory.Begin(sending)
	defer release()
	leased, err := s.Store.Lease(leasing, query, leaseTime)
	if err != nil || len(leased) == 0 {
		return nil, err
	}
	jobs.Keep(leasing, jobs.MemoryFor(leased)) // the Store may have counted traces that it has left out
	results := s.deliver(sending, leased, request)
	holdsUp := func(r Result) bool { return r.Err != nil || s.Router.keepsOrder(r.Error) }
	if request.Delivered != nil && !slices.ContainsFunc(results, holdsUp) {
		request.Delivered(results)
	}
	batch := persistence.Batch{Errors: make([]errorstate.Error, 0, len(results))}
	var queued []errorstate.Error
	for _, r := range results {
		batch.Errors, batch.Replace = append(batch.Errors, r.Error), batch.Replace || r.Err == nil && r.edited != nil
		// The one that it waits for may have been consumed while it was leased. And waiting messages follow each other.
		if r.Error.Setback.Reason == Behind || r.Err == nil && r.Error.Failure.Waiting() {
			queued = append(queued, r.Error)
		}
		if request.Audit != nil && r.Err == nil {
			batch.Audit = append(batch.Audit, request.Audit(r.Error))
		}
	}
	err = s.save(ctx, batch)
	s.wake(ctx, queued)
	return results, err
}

type destination struct{ cluster, topic string }

func (s *Sender) deliver(ctx context.Context, errs []errorstate.Error, request Request) []Result {
	// Intake can store a report while its message is being erased, and erases it only a moment later.
	erased, errLookup := deletion.Eraser{Store: s.Store}.AlreadyErased(ctx, errs)
	results := make([]Result, len(errs))
	byTopic := map[destination][]*Result{}
	for i, e := range errs {
		r := &results[i]
		r.Error, r.Err = e, errLookup
		if erased[e.ID] {
			r.Err = fmt.Errorf("%w: %w", ErrNotAllowed, errErased)
		}
		if r.Err == nil {
			r.Record, r.Err = s.record(ctx, e)
		}
		if r.Err == nil {
			r.edited, r.Err = request.Edit.Apply(ctx, &r.Message)
			r.NotEdited = r.Err != nil
		}
		if r.Err == nil {
			to := destination{e.Event.Cluster, r.Record.Topic}
			byTopic[to] = append(byTopic[to], r)
		}
	}
	var sends errgroup.Group
	sends.SetLimit(parallelTopics)
	for to, batch := range byTopic {
		sends.Go(func() error {
			s.checkTurns(ctx, batch, request)
			if request.automatic || request.Operation.ID != uuid.Nil && !request.Operation.IncludeOvertaken {
				s.checkHarm(ctx, Plan{Cluster: to.cluster, Topic: to.topic, Automatic: true, OrderOnly: !request.automatic}, batch)
			}
			batch = slices.DeleteFunc(batch, func(r *Result) bool { return r.Err != nil })
			if len(batch) > 0 {
				s.deliverTo(ctx, to, batch)
			}
			return nil
		})
	}
	_ = sends.Wait()
	for i := range results {
		if r := &results[i]; r.Err == nil {
			r.Error.Edited, r.Error.Resend.OperationID = r.edited, request.Operation.ID
		} else if !r.NotEdited {
			s.postpone(&r.Error, r.Err)
		}
	}
	return results
}

// checkHarm gives each resend that the Preflight objects to its Err.
// One that waits for its turn is stopped only if it was overtaken, so that an operator sees all those of a key at once.
func (s *Sender) checkHarm(ctx context.Context, plan Plan, batch []*Result) {
	batch = slices.DeleteFunc(slices.Clone(batch), func(r *Result) bool {
		return r.Err != nil && (!Early(r.Err) || !s.Preflight.ChecksOrder(r.Error))
	})
	plan.Messages = make([]Message, len(batch))
	for i, r := range batch {
		plan.Messages[i] = r.Message
	}
	for i, findings := range s.Preflight.Check(ctx, plan) {
		r := batch[i]
		if findings.OvertakenBy == 0 {
			r.Err = cmp.Or(r.Err, findings.objection())
			continue
		}
		settle := s.Router.SettleTimeOf(r.Error.Failure.Service)
		if s.Now().Sub(findings.overtakenAt).Abs() < settle {
			r.Err = notYet{"A newer message has its key, and may yet be reported as failed too.", findings.overtakenAt.Add(settle)}
		} else {
			r.Err, r.Error.OvertakenBy = findings.objection(), findings.OvertakenBy
		}
	}
}

func (s *Sender) deliverTo(ctx context.Context, to destination, batch []*Result) {
	cluster, records := s.Clusters[to.cluster], make([]errorstate.Record, len(batch))
	for i, r := range batch {
		records[i] = s.Marked(r.Message)
	}
	limit := sync.OnceValue(func() string {
		if size, err := cluster.SizeLimit(ctx, to.topic); err == nil {
			return fmt.Sprint(" of ", size)
		}
		return ""
	})
	var failed []error
	for i, receipt := range cluster.Send(ctx, to.topic, records) {
		r := batch[i]
		r.Err = receipt.Err
		if broker.TooLarge(r.Err) {
			r.Err = fmt.Errorf("its %d bytes do not fit the max.message.bytes%s of topic %s: %w", records[i].Size(),
				limit(), to.topic, r.Err)
		}
		if r.Err != nil {
			failed = append(failed, r.Err)
		} else {
			r.Err = s.markSent(&r.Error, to.topic, receipt)
		}
	}
	if len(failed) > 0 {
		s.Log.Warn("cannot resend", zap.String("topic", to.topic), zap.Int("messages", len(failed)), zap.Error(failed[0]))
	}
}

func (s *Sender) markSent(e *errorstate.Error, topic string, at broker.Receipt) error {
	e.Resend = errorstate.Resend{
		SentAt: s.Now(), Topic: topic, Partition: at.Partition, Offset: at.Offset, TopicID: at.TopicID, Timestamp: at.Timestamp,
		ConsumerGroup: s.Router.Group(*e), Outcome: errorstate.OutcomeWaiting,
	}
	if why := s.Router.Unwatchable(*e); why != "" {
		e.Resend.ConsumerGroup, e.Resend.Outcome, e.Resend.Note = "", errorstate.OutcomeUnknown, why
		s.Metrics.Concluded(errorstate.OutcomeUnknown, 1)
	}
	e.Keys.Landing = identity.Landing(e.Event.Cluster, topic, at.Partition, at.Offset)
	s.Metrics.Resent()
	return e.Apply(errorstate.Resent, e.Resend.SentAt)
}

// postpone schedules another try, at no cost in attempts, or gives up after an hour of refusals.
func (s *Sender) postpone(e *errorstate.Error, cause error) {
	why, objected := errors.AsType[needsOperator](cause)
	wait, early := errors.AsType[notYet](cause)
	notAllowed, refused := errors.Is(cause, ErrNotAllowed), Refused(cause) || errors.Is(cause, errUnreadable)
	if !objected && !early {
		s.Metrics.ResendFailed(refused)
	}
	switch {
	case e.State != errorstate.TemporaryRetryPending:
		return // the operator who asked is told
	case objected:
		s.escalate(e, string(why))
		return
	case early:
		e.DueAt, e.Setback = wait.until, errorstate.Setback{Reason: wait.reason}
		return
	}
	now := s.Now()
	e.Postpone(text.Clean(cause.Error()), now)
	if refused && e.Setback.RefusedSince.IsZero() {
		e.Setback.RefusedSince = now
	}
	if notAllowed || refused && now.Sub(e.Setback.RefusedSince) >= refusalLimit {
		s.escalate(e, "The resend was refused: "+e.Setback.Reason)
	}
}

func (s *Sender) escalate(e *errorstate.Error, why string) {
	e.Escalation = why
	_ = e.Apply(errorstate.Escalated, s.Now()) // a pending error always can be
	s.Metrics.Escalated(*e)
}

// save keeps trying through a database outage, because giving up means sending again.
func (s *Sender) save(ctx context.Context, batch persistence.Batch) error {
	var recorded []uuid.UUID
	err := jobs.Retry(ctx, func() (err error) {
		recorded, err = s.Store.Update(ctx, batch)
		return err
	}, func(err error) { s.Log.Warn("cannot record resends; trying again", zap.Error(err)) })
	if err != nil {
		return fmt.Errorf("record %d resends, which may therefore be repeated: %w", len(batch.Errors), err)
	}
	if lost := len(batch.Errors) - len(recorded); lost > 0 {
		s.Log.Warn("leases ended before their resends were recorded, so those may be repeated", zap.Int("messages", lost))
	}
	return nil
}
