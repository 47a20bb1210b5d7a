// Package jeap reads and writes the Avro MessageProcessingFailedEvent of jEAP,
// the Java platform whose services report their failures in it.
package jeap

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jellydator/ttlcache/v3"
	"github.com/twmb/avro"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/text"
)

// Format is the name of this wire format.
const Format = "jeap"

// Tombstone is what jEAP writes in place of a null value, but also of one that it has no bytes of, such as a String.
const Tombstone = identity.EmptyContent

// caveat says how an event's copy of the original can differ from it.
const caveat = "Headers may be missing, since a jEAP report holds only some of them."

// maxHeaders is the most headers of an original that an event may hold.
const maxHeaders = 10_000

// Decoder reads the events of every writer version. Use it by pointer, since it keeps the schemas it has parsed.
type Decoder struct {
	// Registry gives the writers' schemas. Where it is nil or lacks a schema,
	// an event is read if one of the versions known today fits it exactly.
	Registry registry.Registry

	once    sync.Once
	writers *ttlcache.Cache[writerKey, *avro.Schema]
}

// Decode implements failure.Decoder.
func (d *Decoder) Decode(ctx context.Context, record errorstate.Record) (failure.MessageProcessingFailedEvent, error) {
	e, err := d.read(ctx, record)
	if err != nil {
		return failure.MessageProcessingFailedEvent{}, err
	}
	if _, found := record.Header(headerReferenceOnly); found {
		if reference, err := failure.Decode(errorstate.Record{Headers: record.Headers}); err == nil && reference.ReferenceOnly {
			return reference, nil
		}
	}
	if offset, found := record.Header(headerOffset); found && e.References.Message.Offset == "-1" {
		e.References.Message.Offset = offset
	}
	return e.report(record), nil
}

func (d *Decoder) read(ctx context.Context, record errorstate.Record) (*event, error) {
	id, body, err := registry.Unframe(record.Value)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", failure.ErrNoReport, err)
	}
	if !bytes.Contains(body, []byte(eventName)) {
		return nil, fmt.Errorf("%w: the value is no %s", failure.ErrNoReport, eventName)
	}
	writer, err := d.writer(ctx, writerKey{record.Topic, id})
	if err != nil {
		return nil, err
	}
	// The known versions also serve when the id is from another cluster's registry.
	for _, schema := range append([]*avro.Schema{writer}, knownWriters()...) {
		if schema == nil {
			continue
		}
		var e event
		rest, err := schema.Decode(body, &e, avro.SkipUnknown())
		// A schema without the original is not used, since the missing value would look like a tombstone.
		if err != nil || len(rest) > 0 || e.Type.Name != eventName || e.Payload.Value == nil {
			continue
		}
		if len(value(e.Payload.Metadata).Headers) > maxHeaders {
			return nil, fmt.Errorf("the %s holds more than the limit of %d headers", eventName, maxHeaders)
		}
		return &e, nil
	}
	if writer != nil {
		return nil, fmt.Errorf("the %s does not fit its schema, %s", eventName, id)
	}
	return nil, fmt.Errorf("%w: no registry gives a usable %s as schema %s, and no known version fits the value",
		failure.ErrNoReport, eventName, id)
}

func (e *event) report(record errorstate.Record) failure.MessageProcessingFailedEvent {
	r := failure.MessageProcessingFailedEvent{
		ID: e.Identity.IdempotenceID, Format: Format, Targeted: true,
		Copy: failure.Copy{Caveat: caveat, ExactKey: true, ExactValue: true},
	}
	ignore := func(field, value, want string) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("The report's %s was ignored: %q is not %s.", field, text.Cut(value, 64), want))
	}
	position := func(field, value string, bits int) int64 {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, bits)
		if err != nil || n < -1 {
			ignore(field, value, "a decimal number in Kafka's range")
			return -1
		}
		return n
	}
	at, cause, meta := e.References.Message, e.References.Error, value(e.Payload.Metadata)
	r.Original = errorstate.CausingEvent{
		Record: errorstate.Record{
			Topic:     strings.TrimSpace(at.Topic),
			Partition: int32(position("partition", at.Partition, 32)), //nolint:gosec // parsed as 32 bits
			Offset:    position("offset", at.Offset, 64),
			Key:       value(e.Payload.Key),
			Value:     e.Payload.Value,
			Headers:   headers(meta.Headers, record.Headers),
		},
		Type: value(meta.TypeName), ID: value(meta.EventID),
		Publisher: text.Name(value(meta.Service)), PublishedAt: timeFromMillis(value(meta.Created)),
	}
	r.Original.Record = identity.RestoreTombstone(r.Original.Record)
	if r.Original.Value == nil {
		r.Copy.Caveat += " " + identity.TombstoneWarning
	} else if string(r.Original.Value) == Tombstone {
		r.Original.Value, r.Copy.ExactValue = nil, false
	}
	if r.Original.Key == nil {
		r.Copy.Caveat += " A key that the service read as a String is missing too."
	}
	r.Failure = errorstate.Failure{
		Service: e.Publisher.Service, Code: cause.Code, FailedAt: timeFromMillis(e.Identity.Created),
		Temporality: errorstate.Temporality(strings.ToUpper(strings.TrimSpace(cause.Temporality))),
		Message:     e.Payload.Message, Description: value(e.Payload.Description),
		StackTrace: value(e.Payload.StackTrace), StackHash: reportedHash(value(e.Payload.StackHash)),
	}
	switch r.Failure.Temporality {
	case errorstate.TemporalityTemporary, errorstate.TemporalityPermanent, errorstate.TemporalityUnknown:
	default:
		ignore("temporality", cause.Temporality, "TEMPORARY, PERMANENT or UNKNOWN")
		r.Failure.Temporality = errorstate.TemporalityUnknown
	}
	if r.Original.ID == "" && r.Original.Type == "" {
		r.Warnings = append(r.Warnings, "The report does not say what the message is; the service may have been unable to decode it.")
	}
	return r
}

// headers returns the kept headers by name, and then the report's trace, which continues the original's.
func headers(kept map[string][]byte, ofReport []errorstate.Header) (all []errorstate.Header) {
	for _, key := range slices.Sorted(maps.Keys(kept)) {
		all = append(all, errorstate.Header{Key: key, Value: kept[key]})
	}
	for _, h := range traceHeaders(ofReport) {
		if _, found := kept[h.Key]; !found {
			all = append(all, h)
		}
	}
	return all
}

func traceHeaders(headers []errorstate.Header) []errorstate.Header {
	return slices.DeleteFunc(slices.Clone(headers), func(h errorstate.Header) bool { return !isTrace(h.Key) })
}

func isTrace(key string) bool {
	key = strings.ToLower(key)
	return key == "traceparent" || key == "tracestate" || key == "b3" || strings.HasPrefix(key, "x-b3-")
}

// timeFromMillis returns the zero time for a value that is not positive, or that a database could not store.
func timeFromMillis(millis int64) time.Time {
	if t := time.UnixMilli(millis).UTC(); millis > 0 && t.Year() <= 9999 {
		return t
	}
	return time.Time{}
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func reportedHash(hash string) string {
	if hash = strings.TrimSpace(hash); strings.HasPrefix(hash, computedHash) {
		return ""
	}
	return hash
}
