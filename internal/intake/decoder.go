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
	id, reactivated := record.Header(HeaderReportID)
	if _, fromLetter := record.Header(HeaderLetterID); reactivated || fromLetter {
		ours := func(h errorstate.Header) bool { return h.Key == HeaderReportID || h.Key == HeaderLetterID }
		record.Headers = slices.DeleteFunc(slices.Clone(record.Headers), ours)
	}
	event, err := r.Source(record.Topic).Decode(record, func(record errorstate.Record) (failure.MessageProcessingFailedEvent, error) {
		return r.decode(ctx, record)
	})
	event.ID = cmp.Or(event.ID, id)
	return event, err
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

// Source returns the first that says more than what to drop, with its stars filled in, and with what all of them drop.
func (r Decoder) Source(errorTopic string) (found failure.Source) {
	var dropped []string
	for _, s := range r.Sources {
		star, matched := broker.MatchTopic(s.ErrorTopic, errorTopic)
		if !matched {
			continue
		}
		dropped = append(dropped, s.DropHeaders...)
		onlyDrops := len(s.DropHeaders) > 0 && s.Topic+s.Service+s.ConsumerGroup == "" && len(s.Headers.All()) == 0 && !s.Targeted
		if found.ErrorTopic == "" && !onlyDrops {
			for _, name := range []*string{&s.Topic, &s.Service, &s.ConsumerGroup} {
				*name = strings.ReplaceAll(*name, "*", star)
			}
			found = s
		}
	}
	found.DropHeaders = dropped
	return found
}
