package resending

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// handOver is the Err of a message that only an operator may send. It is a sentence.
type handOver string

func (h handOver) Error() string { return string(h) }

// vet returns the automatic resends that are known to do no harm, and gives each of the others its Err.
func (s *Sender) vet(ctx context.Context, to destination, batch []*Result) []*Result {
	stopped := func(r *Result) bool { return r.Err != nil }
	type alike struct {
		Consumer
		format    string
		targeted  bool
		partition int32
	}
	verdicts := map[alike]error{}
	var unanswered error // Kafka is asked no more once it has failed
	for _, r := range batch {
		e := r.Error
		if to.topic != e.Event.Topic {
			continue
		}
		kind := alike{Consumer{Service: e.Failure.Service, Group: s.Router.Group(e)}, e.Format, e.Targeted, e.Event.Partition}
		if _, vetted := verdicts[kind]; !vetted && unanswered == nil {
			verdicts[kind] = s.vetReaders(ctx, e)
			if _, final := errors.AsType[handOver](verdicts[kind]); !final {
				unanswered = verdicts[kind]
			}
		}
		r.Err = cmp.Or(verdicts[kind], unanswered)
	}
	batch = slices.DeleteFunc(batch, stopped)
	s.vetKeys(ctx, to, batch)
	return slices.DeleteFunc(batch, stopped)
}

const allowShared = "To allow that without an operator, set shared-topics in EHS_SERVICES."

// vetReaders stops a resend that another consumer group would process too.
func (s *Sender) vetReaders(ctx context.Context, e errorstate.Error) error {
	if s.Router.Service(e.Failure.Service).SharedTopics || targetedBySource(e) {
		return nil
	}
	group := s.Router.Group(e)
	if !addressed(e) && group != "" {
		hidden, err := s.Preflight.Hidden(ctx, e.Event.Cluster, e.Event.Topic, group)
		if err != nil {
			return err
		} else if hidden {
			return handOver("Any other consumer group would process a resend too, and the groups may not be described. " + allowShared)
		}
	}
	_, repeating, err := s.OtherGroups(ctx, e, e.Event.Topic)
	if err != nil || len(repeating) == 0 {
		return err
	}
	names := text.Cut(text.Clean(strings.Join(repeating, ", ")), 300)
	if addressed(e) {
		return handOver(fmt.Sprintf("A resend could be processed by other consumer groups too (%s), which are not known to skip it. %s", names, allowShared))
	}
	return handOver(fmt.Sprintf("A resend would be processed by other consumer groups too (%s). %s", names, allowShared))
}

// vetKeys stops what would overwrite a newer record. Where a topic hides its policy, it may be a compacted one.
func (s *Sender) vetKeys(ctx context.Context, to destination, batch []*Result) {
	batch = slices.DeleteFunc(slices.Clone(batch), func(r *Result) bool { return r.Error.Event.Topic != to.topic || r.record.Key == nil })
	if len(batch) == 0 {
		return
	}
	topic := "Its topic is compacted"
	compacted, err := s.Preflight.Compacted(ctx, to.cluster, to.topic)
	if Final(err) {
		topic, compacted, err = "Its topic may be compacted (to tell, the service needs the right DESCRIBE_CONFIGS on it)", true, nil
	}
	records := make([]errorstate.Record, len(batch))
	for i, r := range batch {
		records[i], r.Err = r.record, err
	}
	if err != nil || !compacted {
		return
	}
	for i, found := range s.Preflight.Stale(ctx, to.cluster, records) {
		switch {
		case found.Stale:
			batch[i].Err = handOver(fmt.Sprintf("%s, and a resend would overwrite a newer record with its key, at offset %d.", topic, found.Newer))
		case Final(found.Err):
			batch[i].Err = handOver(text.Clean(fmt.Sprintf("%s, and it is unknown whether a resend would overwrite a newer record: %v.", topic, found.Err)))
		default:
			batch[i].Err = found.Err
		}
	}
}
