package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/text"
)

// ClusterIntake is where one cluster's reports come in.
type ClusterIntake struct {
	Cluster     string
	ErrorTopics broker.Selection
	Decoder     intake.Decoder
}

func (b *Backend) intakeOf(letter intake.DeadLetter) (ClusterIntake, bool) {
	for _, origin := range b.Intakes {
		if letter.Cluster == "" || origin.Cluster == letter.Cluster {
			return origin, true
		}
	}
	return ClusterIntake{}, false
}

func (b *Backend) reactivate(ctx context.Context, record es.Record, s LetterSelection, closed uuid.UUID) error {
	id := letterID(record)
	if b.Sender.ObserveOnly {
		return errObserving
	}
	erased, err := b.isErased(ctx, record)
	if err != nil {
		return err
	} else if erased {
		return conflict("The message of dead letter %s has been erased. Dismiss it.", id)
	}
	letter := intake.ReadDeadLetter(record)
	origin, found := b.intakeOf(letter)
	if !found {
		return conflict("Dead letter %s came from the cluster %q, which is not in the settings.", id, text.Name(letter.Cluster))
	}
	cluster := b.Sender.Clusters[origin.Cluster]
	if letter.ReferenceOnly {
		letter.Record, err = broker.ReadOriginal(ctx, cluster, letter.Record)
		if err != nil {
			return conflict("Dead letter %s is only a reference, and its record cannot be read: %v.", id, err)
		}
	}
	report, err := origin.Decoder.JEAP.Unwrap(ctx, letter.Record, origin.ErrorTopics.Has)
	if err != nil {
		return unreadableLetter(id, err)
	}
	moved := !origin.ErrorTopics.Has(report.Topic)
	if moved {
		all, err := cluster.Topics(ctx, origin.ErrorTopics)
		if len(all) == 0 {
			return brokerRefusal(cmp.Or(err, errors.New("there is no error topic")))
		}
		report.Topic = all[0]
	}
	add := func(key, value string) {
		if value != "" {
			report.Headers = append(slices.Clip(report.Headers), es.Header{Key: key, Value: []byte(value)})
		}
	}
	event, err := origin.Decoder.Read(ctx, report)
	noReport := err != nil && !errors.Is(err, failure.ErrUnavailable) || event.Format == failure.FormatStated
	if noReport && s.Topic != "" {
		if err := b.checkResendTopic(ctx, cluster, s.Topic); err != nil {
			return err
		}
		add("ehs-topic", s.Topic)
		add("ehs-service", s.Service)
		event, err = origin.Decoder.Read(ctx, report)
	}
	if err != nil {
		return unreadableLetter(id, err)
	}
	if moved {
		if err := checkMoved(ctx, id, origin.Decoder, report, event); err != nil {
			return err
		}
	}
	switch {
	case event.ID != "" && closed != uuid.Nil:
		return conflict("Dead letter %s is a report that is stored already. Reopen its error instead.", id)
	case closed != uuid.Nil:
		add(intake.HeaderReportID, identity.Reopened(closed).String())
	case event.ID == "": // so that it is stored once, however often it is sent
		add(intake.HeaderReportID, identity.Report("", "", record).String())
	}
	add(intake.HeaderLetterID, id)
	err = cluster.Send(ctx, report.Topic, []es.Record{report})[0].Err
	if broker.TooLarge(err) {
		return conflict("Dead letter %s is too large for %s.", id, report.Topic)
	}
	if err != nil {
		return brokerRefusal(err)
	}
	return nil
}

// checkResendTopic refuses a topic that the new error could never be resent to.
func (b *Backend) checkResendTopic(ctx context.Context, cluster broker.Cluster, topic string) error {
	if err := b.Sender.Topics.Check(topic); err != nil {
		return invalid("Its message could never be resent: %v.", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	switch err := cluster.CheckTopic(ctx, topic); {
	case broker.Refused(err) || broker.Forbidden(err):
		return invalid("The topic %q does not exist, or this service may not use it. Check its spelling.", topic)
	case err != nil:
		return brokerRefusal(err)
	}
	return nil
}

// checkMoved is for a letter that goes to another error topic than it came from.
// It refuses the letter if that topic's entry in EHS_SOURCES would change its origin or its service.
func checkMoved(
	ctx context.Context, id string, reader intake.Decoder, report es.Record, stated failure.MessageProcessingFailedEvent,
) error {
	reader.Sources = nil
	own, err := reader.Read(ctx, report)
	if err != nil {
		return unreadableLetter(id, err)
	}
	if own.Original.Topic != stated.Original.Topic || own.Failure.Service != stated.Failure.Service || own.Targeted != stated.Targeted {
		return conflict("Dead letter %s came from no present error topic, and on %s EHS_SOURCES would misname it. "+
			"Add its topic to the error topics.", id, report.Topic)
	}
	return nil
}

func unreadableLetter(id string, err error) error {
	if errors.Is(err, failure.ErrUnavailable) {
		return Refuse(Unavailable, "Dead letter %s cannot be read just now: %v.", id, err)
	}
	return invalid("Dead letter %s is no report and would come straight back. Name the topic that its message belongs on.", id)
}

const reactivationDocument = "reactivation"

// reactivation is what is left of a request for the oldest dead letters. Its
// spans are fixed, so that a letter which comes back is not taken again.
type reactivation struct {
	Left  int
	Spans spans
}

// ReactivateOldest has up to limit dead letters reactivated in the background, in place of an
// earlier such request. Those that would come straight back stay on the list.
func (o Operator) ReactivateOldest(ctx context.Context, limit int) error {
	if err := o.requireForAllServices(access.Resend); err != nil {
		return err
	}
	if o.Sender.ObserveOnly {
		return errObserving
	}
	waiting, err := o.waitingLetters(ctx)
	if err != nil {
		return err
	}
	if err := o.audit(ctx, es.ActionReactivateDeadLetter, es.Error{}, fmt.Sprint("the oldest ", limit)); err != nil {
		return err
	}
	_, err = database.ChangeDocument(ctx, o.Store, reactivationDocument, func(r *reactivation) (bool, error) {
		*r = reactivation{limit, waiting}
		return true, nil
	})
	return err
}

// RunReactivation carries out what ReactivateOldest asked for.
func (b *Backend) RunReactivation(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		_, err = database.ChangeDocument(ctx, b.Store, reactivationDocument, func(r *reactivation) (bool, error) {
			more = r.Left > 0 && len(r.Spans) > 0
			if !more {
				return false, nil
			}
			return true, b.reactivatePage(ctx, r)
		})
	}
	return err
}

func (b *Backend) reactivatePage(ctx context.Context, r *reactivation) error {
	span := &r.Spans[0]
	records, next, err := b.Cluster.ReadFrom(ctx, b.DeadLetterTopic, span.Partition, span.From)
	if err != nil {
		return err
	}
	var done []es.Record
	for _, record := range records {
		if record.Offset >= span.To || len(done) == r.Left {
			break
		}
		err := b.reactivate(ctx, record, LetterSelection{}, uuid.Nil)
		if refusal, refused := errors.AsType[*Refusal](err); refused && refusal.Kind != Unavailable {
			b.Log.Warn("a dead letter cannot be reactivated as it is, and stays on the list", zap.String("id", letterID(record)))
		} else if err != nil {
			return err // the page is repeated, and intake drops what it has already
		} else {
			done = append(done, record)
		}
	}
	r.Left -= len(done)
	span.From = max(next, span.From+1)
	if span.From >= span.To {
		r.Spans = r.Spans[1:]
	}
	return b.markHandled(ctx, done...)
}
