package resending

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
)

var (
	errUnconfirmed = errors.New("nothing confirms that the record at its position is the one that failed, " +
		"so it goes to an operator, who can resend it unless the topic was recreated")
	errErased = errors.New("its message has been erased")
)

// Destination returns the topic that the error's resend goes to, or why it may not be sent.
func (s *Sender) Destination(e errorstate.Error) (string, error) {
	_, errCluster := s.Clusters.Named(e.Event.Cluster)
	topic, errHook := s.Router.Topic(e)
	return topic, cmp.Or(errCluster, s.Topics.CheckOn(e.Event.Cluster, e.Event.Topic), errHook, s.Topics.CheckOn(e.Event.Cluster, topic))
}

// Marked returns the record with the headers that tell it from its original.
func (s *Sender) Marked(m Message) errorstate.Record {
	mark := identity.NewResendMark(m.Error)
	mark.Sender, mark.First = s.Name, m.first
	// An edit that replaces all properties must not change the body's type. If it has the header too, that comes later and counts.
	if types, had := m.Error.Event.Header(broker.HeaderTypes); had && m.Error.Format == broker.JMS {
		m.Record.Headers = append([]errorstate.Header{{Key: broker.HeaderTypes, Value: []byte(types)}}, m.Record.Headers...)
	}
	return mark.Add(m.Record)
}

// record returns what is to be sent for an error.
func (s *Sender) record(ctx context.Context, e errorstate.Error) (errorstate.Record, error) {
	e = identity.CorrectStoredCopy(e)
	record, unconfirmed := e.Event.Record, identity.IsUnconfirmed(e)
	topic, err := s.Destination(e)
	if e.Event.Incomplete {
		if err == nil { // what kept intake from reading it may have passed
			record, unconfirmed, err = readMissing(ctx, s.Clusters[e.Event.Cluster], e)
		}
		if err != nil {
			err = fmt.Errorf("the original message is missing: %w", err)
		}
	}
	if err == nil && unconfirmed && e.State == errorstate.TemporaryRetryPending {
		err = errUnconfirmed
	}
	if err != nil {
		return record, fmt.Errorf("%w: %w", ErrNotAllowed, err)
	}
	if identity.MayLackKey(e) {
		record, err = readKeyed(ctx, s.Clusters[e.Event.Cluster], record)
	}
	record.Topic = topic
	return identity.DropHeaders(record, e.DropHeaders), err
}

// Editor returns the key, the value and the headers to send in place of the error's own, or nil to send those.
type Editor func(context.Context, errorstate.Error) (*errorstate.Record, error)

// Apply changes the message, and returns what the Editor did. A nil Editor changes nothing.
func (edit Editor) Apply(ctx context.Context, m *Message) (*errorstate.Record, error) {
	if edit == nil {
		return nil, nil
	}
	e := m.Error
	e.Event.Key, e.Event.Value, e.Event.Headers = m.Record.Key, m.Record.Value, m.Record.Headers
	edited, err := edit(ctx, e)
	if err != nil || edited == nil {
		return nil, err
	}
	if !bytes.Equal(edited.Key, m.Record.Key) {
		m.Record.Partition = -1 // the new key decides
	}
	m.Record.Key, m.Record.Value, m.Record.Headers = edited.Key, edited.Value, edited.Headers
	return edited, nil
}

// readMissing reads the original of an error that holds no message.
func readMissing(ctx context.Context, reader broker.Reader, e errorstate.Error) (_ errorstate.Record, unconfirmed bool, _ error) {
	reported := identity.Reported{Record: e.Event.Record}
	reported.Value = nil
	record, err := broker.ReadOriginal(ctx, reader, reported.Record)
	verdict := reported.Recognise(record)
	if err == nil && (verdict == identity.OtherRecord || verdict == identity.Unsure && identity.WasGone(e)) {
		err = errors.New("another record is at its position now")
	}
	return record, verdict == identity.Unsure, err
}

// readKeyed returns the original of a copy without a key, or the copy if that is all that is left.
func readKeyed(ctx context.Context, reader broker.Reader, copied errorstate.Record) (errorstate.Record, error) {
	original, err := broker.ReadOriginal(ctx, reader, copied)
	if err == nil && (identity.Reported{Record: copied}).Recognise(original) == identity.SameRecord {
		return original, nil
	}
	if errors.Is(err, broker.ErrGone) || broker.Refused(err) {
		err = nil
	}
	if err != nil {
		if _, outage := reader.Bounds(ctx, copied.Topic); outage == nil {
			err = fmt.Errorf("%w: %w", errUnreadable, err)
		}
	}
	return copied, err
}
