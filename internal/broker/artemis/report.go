package artemis

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/text"
)

const (
	// headerUnreadable says why a record is not the whole message.
	headerUnreadable = "ehs-jms-unreadable"
	// These are those of the native report and of a resend.
	headerID, headerTopic, headerResendID, headerResendTopic = "ehs-id", "ehs-topic", "ehs-resend-id", "ehs-resend-topic"

	propertyOriginQueue, propertyOriginID = "_AMQ_ORIG_QUEUE", "_AMQ_ORIG_MESSAGE_ID"
	propertyDuplicateID                   = "_AMQ_DUPL_ID"

	// noOrigin keeps a record without an origin a native report.
	noOrigin = "::"
	// randomID starts the id of a message that has none.
	randomID = "random "
)

// toReport turns a message of an error queue into a record in the native format, with what the broker has noted as its report.
func toReport(errorQueue string, m rawMessage) errorstate.Record {
	record, t, fault := readMessage(m.bytes)
	record.Topic = errorQueue
	switch {
	case m.size > maxMessage:
		fault = fmt.Errorf("it has more than %d MiB", maxMessage>>20)
	case fault != nil:
		record.Value = m.bytes
	case t.Body == bodyBytes:
		record.Value, fault = trimInflated(record)
	}
	// The broker annotates an AMQP message, whose properties may be those of an earlier failure.
	noted := func(name string) string {
		annotation, _ := record.Header(annotationPrefix + "x-opt-" + strings.ReplaceAll(name, "_", "-"))
		property, _ := record.Header("_AMQ_" + name)
		return cmp.Or(annotation, property)
	}
	address, _, _ := strings.Cut(noted("ORIG_ADDRESS"), "::")
	origin := shortName(cmp.Or(reported(record, headerTopic), address+"::"+cmp.Or(noted("ORIG_QUEUE"), address)))
	id := identify(record, origin, noted("ORIG_MESSAGE_ID"))
	if noted("ORIG_ADDRESS") != "" && reported(record, "ehs-code") == "" {
		code, message := "UNDELIVERED", "The broker gave up delivering it: its consumer rolled back or rejected it."
		if noted("ACTUAL_EXPIRY") != "" {
			code, message = "EXPIRED", "It expired before it was consumed."
		}
		addHeader(&record, "ehs-code", code)
		addHeader(&record, "ehs-message", cmp.Or(reported(record, "ehs-message"), message))
	}
	record.Headers = slices.DeleteFunc(record.Headers, func(h errorstate.Header) bool {
		drop := isBookkeeping(h.Key) && h.Key != propertyDuplicateID
		if drop {
			delete(t.Headers, h.Key)
		}
		return drop
	})
	document, _ := json.Marshal(t)
	addHeader(&record, headerTypes, string(document))
	addHeader(&record, headerID, id)
	addHeader(&record, headerTopic, cmp.Or(origin, noOrigin))
	if fault != nil {
		addHeader(&record, headerUnreadable, fault.Error())
	}
	return record
}

// trimInflated returns the body of a BytesMessage. If its producer compressed it, the broker inflates it,
// but then cuts it or pads it with zeros to the compressed size. It does not do that to an ObjectMessage.
func trimInflated(record errorstate.Record) ([]byte, error) {
	compressed, _ := record.Header("_AMQ_LARGE_COMPRESSED")
	contentType, _ := record.Header("JMS_AMQP_ContentType")
	if compressed != "true" || contentType == "application/x-java-serialized-object" {
		return record.Value, nil
	}
	stated, _ := record.Header("_AMQ_LARGE_SIZE")
	size, err := strconv.Atoi(stated)
	if err != nil || size < len(bytes.TrimRight(record.Value, "\x00")) || size > len(record.Value) {
		return record.Value, fmt.Errorf("it is a compressed BytesMessage of %s bytes, but the broker sends %d", stated, len(record.Value))
	}
	return record.Value[:size], nil
}

// reported returns a field of an application's report, whose name can have any letter case and separator.
func reported(record errorstate.Record, name string) (value string) {
	for _, h := range record.Headers {
		if strings.EqualFold(strings.ReplaceAll(strings.TrimSpace(h.Key), "_", "-"), name) {
			value = strings.TrimSpace(string(h.Value))
		}
	}
	return value
}

// identify returns the id by which a dead letter is stored once. It is a digest of more than the message's ids, since
// subscriptions share those, an application may reuse them, and a broker with a new journal does.
// A message without any gets a random one: two that look alike must both be kept.
func identify(record errorstate.Record, origin, brokerID string) string {
	messageID, _ := record.Header(fieldMessageID)
	sentAt, _ := record.Header(fieldTimestamp)
	if own := reported(record, headerID); own != "" { // its report may be sent twice
		messageID, sentAt = own, ""
	}
	if brokerID+messageID == "" {
		return randomID + uuid.NewString()
	}
	ids := fmt.Appendf(nil, "%q", []string{origin, brokerID, messageID, sentAt, reported(record, headerResendID)})
	return identity.Bytes(ids, record.Value).String()
}

// Decode implements failure.Decoder for toReport's records.
func (b *Broker) Decode(_ context.Context, record errorstate.Record) (failure.MessageProcessingFailedEvent, error) {
	if why, unreadable := record.Header(headerUnreadable); unreadable {
		return failure.MessageProcessingFailedEvent{}, fmt.Errorf("a message cannot be read: %s", why)
	}
	e, err := failure.Decode(record)
	original, f := &e.Original, &e.Failure
	e.Format, e.ReferenceOnly, e.DropHeaders = broker.JMS, false, nil
	original.Topic, original.Partition, original.Offset, f.Order = strings.TrimSuffix(original.Topic, noOrigin), -1, -1, ""
	_, queue := splitName(original.Topic)
	e.Targeted, f.ConsumerGroup, f.Service = f.Service != "", queue, cmp.Or(f.Service, queue)
	original.Timestamp = cmp.Or(original.Timestamp, sentAt(record))
	for i, h := range original.Headers {
		switch value := string(h.Value); h.Key {
		case fieldMessageID: // an application's report has an id of its own
			original.ID = cmp.Or(original.ID, text.Clean(value))
			if original.ID != text.Clean(value) {
				original.Headers[i].Value = []byte(original.ID)
			}
		case fieldTimestamp: // and a timestamp
			if !original.Timestamp.IsZero() {
				original.Headers[i].Value, _ = original.Timestamp.UTC().MarshalText()
			}
		case fieldType:
			original.Type = cmp.Or(original.Type, value)
		case propertyDuplicateID:
			e.DropHeaders = []string{propertyDuplicateID}
		case headerResendTopic: // a queue can be named with or without its address
			if _, resentTo := splitName(value); resentTo == queue {
				original.Headers[i].Value = []byte(original.Topic)
			}
		}
	}
	return e, err
}

// sentAt is zero if the producer did not say.
func sentAt(record errorstate.Record) time.Time {
	written, _ := record.Header(fieldTimestamp)
	if t, err := time.Parse(time.RFC3339Nano, written); err == nil && t.UnixMilli() > 0 {
		return t
	}
	return time.Time{}
}
