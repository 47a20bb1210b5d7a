package sending

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ehs/ehs/errorstate"
)

// message returns the record to send.
func (s *Sender) message(ctx context.Context, e errorstate.Error, edited *errorstate.Record) (errorstate.Record, error) {
	record := e.Event.Record
	cluster, err := s.Clusters.Named(e.Event.Cluster)
	if err = cmp.Or(err, s.Topics.Check(e.Event.Topic)); e.Event.Incomplete {
		if err == nil { // what kept intake from reading it may have passed
			record, err = cluster.ReadOriginal(ctx, record)
		}
		otherKey := e.Event.Key != nil && !bytes.Equal(record.Key, e.Event.Key)
		if err == nil && e.Event.Timestamp.IsZero() && (otherKey || record.Timestamp.After(e.Failure.FailedAt)) {
			err = errors.New("the record at its position has another key, or is younger than the failure")
		}
		if err != nil {
			err = fmt.Errorf("the original message is missing: %w", err)
		}
	}
	if err == nil {
		record.Topic, err = s.Router.Topic(e)
		err = cmp.Or(err, s.Topics.Check(record.Topic))
	}
	if err != nil {
		return record, fmt.Errorf("%w: %w", ErrForbidden, err)
	}
	if edited != nil {
		record.Value, record.Headers = edited.Value, edited.Headers
	}
	return record, nil
}
