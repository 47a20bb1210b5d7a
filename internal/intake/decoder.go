package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/jobs"
)

// HeaderReportID gives a reactivated report of any format an id. It is not the native
// ehs-id, which another format would pass on from a message that happens to have it.
const HeaderReportID = "ehs-dead-letter-id"

// HeaderLetterID names the dead letter that a report was reactivated from.
const HeaderLetterID = "ehs-dead-letter-position"

// Decoder reads one cluster's reports.
type Decoder struct {
	// Decoders are the user's, and come first.
	Decoders []failure.Decoder
	JEAP     *jeap.Decoder
	Sources  []failure.Source
	Log      *zap.Logger
}

// Read implements failure.Decoder's Decode for all formats.
func (r Decoder) Read(ctx context.Context, record errorstate.Record) (failure.MessageProcessingFailedEvent, error) {
	source := r.source(record.Topic)
	id, reactivated := record.Header(HeaderReportID)
	if _, fromLetter := record.Header(HeaderLetterID); reactivated || fromLetter {
		ours := func(h errorstate.Header) bool { return h.Key == HeaderReportID || h.Key == HeaderLetterID }
		record.Headers = slices.DeleteFunc(slices.Clone(record.Headers), ours)
	}
	event, err := r.decode(ctx, record)
	if errors.Is(err, failure.ErrNoReport) && source.Topic != "" {
		event, err = stated(record), nil
	}
	if err != nil {
		return event, err
	}
	event.ID, event.Original.Topic = cmp.Or(event.ID, id), cmp.Or(event.Original.Topic, source.Topic)
	f := &event.Failure
	if event.Targeted && f.Service != "" { // the service has named itself
		return event, nil
	}
	f.Service, f.ConsumerGroup = cmp.Or(source.Service, f.Service), cmp.Or(source.ConsumerGroup, f.ConsumerGroup)
	if !event.Targeted {
		f.Service = cmp.Or(f.Service, f.ConsumerGroup, record.Topic) // a dead letter topic mostly has one consumer
	}
	event.Targeted = source.Targeted || f.Service == ""
	return event, nil
}

func (r Decoder) decode(ctx context.Context, record errorstate.Record) (event failure.MessageProcessingFailedEvent, err error) {
	for _, decoder := range r.Decoders {
		if panicked := jobs.Guard(r.Log, "decoder", func() { event, err = decoder.Decode(ctx, record.Clone()) }); panicked != nil {
			return event, panicked
		}
		if !errors.Is(err, failure.ErrNoReport) {
			event.Format = cmp.Or(event.Format, "custom")
			return event, err
		}
	}
	event, noHeaders := failure.Decode(record)
	if noHeaders == nil {
		return event, nil
	}
	event, err = r.JEAP.Decode(ctx, record)
	if errors.Is(err, failure.ErrNoReport) {
		err = fmt.Errorf("%w, or state that topic in EHS_SOURCES", noHeaders)
	}
	return event, err
}

// source returns the first that matches, with its stars filled in.
func (r Decoder) source(errorTopic string) failure.Source {
	for _, s := range r.Sources {
		if star, matched := broker.MatchTopic(s.ErrorTopic, errorTopic); matched {
			for _, name := range []*string{&s.Topic, &s.Service, &s.ConsumerGroup} {
				*name = strings.ReplaceAll(*name, "*", star)
			}
			return s
		}
	}
	return failure.Source{}
}

func stated(record errorstate.Record) failure.MessageProcessingFailedEvent {
	return failure.MessageProcessingFailedEvent{
		Format: failure.FormatStated,
		Original: errorstate.CausingEvent{
			Record: errorstate.Record{Partition: -1, Offset: -1, Key: record.Key, Value: record.Value, Headers: record.Headers},
		},
		Failure: errorstate.Failure{Temporality: errorstate.TemporalityUnknown, Message: "A dead letter that does not say why it failed."},
		Copy:    failure.Copy{Caveat: "Whoever wrote it may have changed or dropped its key and headers.", ExactValue: true},
	}
}
