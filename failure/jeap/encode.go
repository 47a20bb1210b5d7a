package jeap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/avro"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/grouping/signature"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/text"
)

// An event's record has these headers of the native format for what the event has no field for.
const (
	headerOffset        = "ehs-offset"
	headerReferenceOnly = "ehs-reference-only"
)

// The sizes to which the message, the description and the stack trace are each cut, in turn.
const (
	fullText  = 64 << 10
	shortText = 7000
	tinyText  = 512
)

// Encoder writes reports as events that jEAP's own Error Handling Service accepts. It is a failure.Encoder.
type Encoder struct {
	system   string
	registry registry.Registry
	ids      sync.Map // by error topic, the schemaIDs
}

type schemaIDs struct{ key, value registry.ID }

// NewEncoder returns an Encoder for the services of the named system. It connects when it is first used.
func NewEncoder(system string, r registry.Registry) (*Encoder, error) {
	system = strings.TrimSpace(system)
	if system == "" || r == nil {
		return nil, errors.New("jEAP's event needs the system's name and a schema registry")
	}
	return &Encoder{system: text.Name(system), registry: r}, nil
}

// Records yields the report in ever smaller forms, like the report's own Records.
// It fails if the schemas cannot be registered, and may then be called again.
func (enc *Encoder) Records(
	ctx context.Context, errorTopic string, report failure.MessageProcessingFailedEvent,
) (iter.Seq[errorstate.Record], error) {
	ids, err := enc.register(ctx, errorTopic)
	if err != nil {
		return nil, err
	}
	report.ID = cmp.Or(report.ID, uuid.NewString())
	report.Failure.FailedAt = cmp.Or(report.Failure.FailedAt, time.Now())
	// A record of one string is written as that string.
	key, err := avro.MustParse(javaString).Encode(text.Name(cmp.Or(report.Original.ID, report.ID)))
	if err != nil {
		return nil, err
	}
	var records []errorstate.Record
	for _, f := range enc.forms(report) {
		body, err := knownWriters()[0].Encode(&f.event)
		if err != nil {
			return nil, err
		}
		next := errorstate.Record{
			Topic: errorTopic, Partition: -1, Offset: -1, Key: ids.key.Frame(key), Value: ids.value.Frame(body), Headers: f.headers,
		}
		if len(records) == 0 || next.Size() < records[len(records)-1].Size() {
			records = append(records, next)
		}
	}
	return slices.Values(records), nil
}

func (enc *Encoder) register(ctx context.Context, topic string) (ids schemaIDs, err error) {
	if known, found := enc.ids.Load(topic); found {
		return known.(schemaIDs), nil
	}
	subject := eventSubject(topic)
	ids.value, err = enc.registry.Register(ctx, subject, registry.Schema{Type: registry.Avro, Text: eventSchema(newestVersion)})
	if err == nil {
		subject = topic + "-" + namespace + "." + keyName
		if ids.value.Framing == registry.Glue {
			subject += "-key"
		}
		keySchema := registry.Schema{Type: registry.Avro, Text: record(namespace, keyName, field("key", javaString))}
		ids.key, err = enc.registry.Register(ctx, subject, keySchema)
	}
	if err != nil {
		return ids, fmt.Errorf("register the schema of subject %s: %w", subject, err)
	}
	enc.ids.Store(topic, ids)
	return ids, nil
}

// form is an event with its record's headers.
type form struct {
	event   event
	headers []errorstate.Header
}

// forms makes the texts shorter first, then the headers fewer, and then replaces the original by a reference.
func (enc *Encoder) forms(report failure.MessageProcessingFailedEvent) (all []form) {
	// A value that equals Tombstone would be read as null, so it is sent as a reference.
	if !report.ReferenceOnly && string(report.Original.Value) != Tombstone {
		headers := traceHeaders(report.Original.Headers)
		if report.Original.Offset > math.MaxInt32 {
			headers = append(headers, errorstate.Header{Key: headerOffset, Value: strconv.AppendInt(nil, report.Original.Offset, 10)})
		}
		for _, limit := range []int{fullText, shortText, tinyText} {
			all = append(all, form{enc.event(report, limit), headers})
		}
		bare := enc.event(report, tinyText)
		maps.DeleteFunc(bare.Payload.Metadata.Headers, func(key string, _ []byte) bool {
			return !isSecurityHeader(key) && key != identity.TombstoneHeader
		})
		all = append(all, form{bare, headers})
	}
	report.ReferenceOnly = true
	for native := range report.Records("") {
		all = append(all, form{enc.reference(report), native.Headers})
	}
	return all
}

func (enc *Encoder) event(report failure.MessageProcessingFailedEvent, textLimit int) (e event) {
	original, f := report.Original, report.Failure
	name := func(names ...string) *string { return new(text.Name(cmp.Or(names...))) }
	shortened := func(s string) *string { return new(text.CutMiddle(text.Clean(s), textLimit)) }

	e.Identity.EventID, e.Identity.IdempotenceID, e.Identity.Created = text.Name(report.ID), text.Name(report.ID), f.FailedAt.UnixMilli()
	e.Type.Name, e.Type.Version, e.Version = eventName, "1.0.0", "1.3.0"
	e.Publisher.System, e.Publisher.Service = enc.system, text.Name(cmp.Or(f.Service, f.ConsumerGroup))

	at, cause := &e.References.Message, &e.References.Error
	at.Type, at.Topic, at.Partition, at.Offset = "message", text.Name(original.Topic), strconv.Itoa(int(original.Partition)), "-1"
	if original.Offset <= math.MaxInt32 { // jEAP's column has 32 bits
		at.Offset = strconv.FormatInt(original.Offset, 10)
	}
	cause.Type, cause.Code = "exception", *name(f.Code, "INVALID_EXCEPTION")
	cause.Temporality = string(cmp.Or(f.Temporality, errorstate.TemporalityUnknown))

	p := &e.Payload
	p.Value = original.Value
	if original.Key != nil {
		p.Key = &original.Key
	}
	p.Message, p.Description, p.StackTrace = *shortened(f.Message), shortened(f.Description), shortened(f.StackTrace)
	p.StackHash = name(f.StackHash, computedHash+signature.Of(text.Clean(f.Message), text.Clean(f.StackTrace)).Fingerprint())

	// jEAP refuses an event that lacks any of these.
	kept := keptHeaders(original.Record)
	id := name(original.ID, contentID(e.Publisher.Service, original.Record, kept))
	if original.Value == nil {
		p.Value, kept[identity.TombstoneHeader] = []byte(Tombstone), []byte("true")
	}
	p.Metadata = &metadata{
		EventID: id, IdempotenceID: id, Created: new(cmp.Or(original.PublishedAt, original.Timestamp, f.FailedAt).UnixMilli()),
		System: &enc.system, Service: name(original.Publisher, "unknown"),
		TypeName: name(original.Type, original.Topic), TypeVersion: name("unknown"), Headers: kept,
	}
	return e
}

// reference is what jEAP's service sees of a report without its original: a
// permanent error on a topic that cannot exist, so that the placeholder value is never resent.
func (enc *Encoder) reference(report failure.MessageProcessingFailedEvent) event {
	original := report.Original
	note := fmt.Sprintf("The message is not in this report. It is on %s, partition %d, at offset %d.",
		original.Topic, original.Partition, original.Offset)
	report.Failure.Temporality, report.Failure.Description = errorstate.TemporalityPermanent, note
	// An id of its own keeps it from overwriting the message in jEAP's database.
	report.Original.ID, report.Original.Topic = report.ID, original.Topic+" (reference only)"
	report.Original.Type = cmp.Or(original.Type, original.Topic)
	report.Original.Key, report.Original.Value, report.Original.Headers = nil, []byte(note), nil
	return enc.event(report, tinyText)
}

// keptHeaders returns the headers that jEAP can store, except those that it adds to a resend itself.
func keptHeaders(original errorstate.Record) map[string][]byte {
	original, _ = identity.RemoveResendMark(original)
	kept := map[string][]byte{}
	for _, h := range original.Headers {
		if h.Value != nil && h.Key == text.Clean(h.Key) && !isTrace(h.Key) && (len(kept) < maxHeaders/2 || isSecurityHeader(h.Key)) {
			kept[h.Key] = h.Value
		}
	}
	return kept
}

// isSecurityHeader is true for the headers without which a message cannot be verified or decrypted.
func isSecurityHeader(key string) bool {
	return key == "jeap_encrypted_value" || key == "jeap-cert" || key == "jeap-sign" || key == "jeap-sign-key"
}

// contentID stays the same when the message is resent, because jEAP counts attempts by it.
func contentID(service string, original errorstate.Record, kept map[string][]byte) string {
	content := errorstate.Record{Topic: original.Topic, Key: original.Key, Value: original.Value}
	content.Headers = slices.DeleteFunc(headers(kept, nil), func(h errorstate.Header) bool { return isSecurityHeader(h.Key) })
	return identity.Report("", service, content).String()
}

// computedHash starts a stack hash that no service has chosen. jEAP groups only what has a hash; this EHS does better without.
const computedHash = "ehs-"
