package resending

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
)

var errUnconfirmed = errors.New("nothing confirms that the record at its position is the one that failed, " +
	"so it goes to an operator, who can resend it unless the topic was made anew")

// message returns the record to send.
func (s *Sender) message(ctx context.Context, e errorstate.Error, edited *errorstate.Record) (errorstate.Record, error) {
	e = identity.CorrectStoredCopy(e)
	record, unconfirmed := e.Event.Record, identity.IsUnconfirmed(e)
	cluster, err := s.Clusters.Named(e.Event.Cluster)
	if err = cmp.Or(err, s.Topics.Check(e.Event.Topic)); e.Event.Incomplete {
		if err == nil { // what kept intake from reading it may have passed
			record, unconfirmed, err = readOriginal(ctx, cluster, e)
		}
		if err != nil {
			err = fmt.Errorf("the original message is missing: %w", err)
		}
	}
	if err == nil && unconfirmed && e.State == errorstate.TemporaryRetryPending {
		err = errUnconfirmed
	}
	if err == nil {
		record.Topic, err = s.Router.Topic(e)
		err = cmp.Or(err, s.Topics.Check(record.Topic))
	}
	if err != nil {
		return record, fmt.Errorf("%w: %w", ErrNotAllowed, err)
	}
	if edited != nil {
		record.Value, record.Headers = edited.Value, edited.Headers
	}
	return record, nil
}

// readOriginal reads the record of an error that holds none.
func readOriginal(ctx context.Context, cluster broker.Cluster, e errorstate.Error) (_ errorstate.Record, unconfirmed bool, _ error) {
	reported := identity.Reported{Record: e.Event.Record}
	reported.Value = nil
	record, err := broker.ReadOriginal(ctx, cluster, reported.Record)
	verdict := reported.Recognise(record)
	if err == nil && (verdict == identity.OtherRecord || verdict == identity.Unsure && identity.WasGone(e)) {
		err = errors.New("another record lies at its position now")
	}
	return record, verdict == identity.Unsure, err
}
