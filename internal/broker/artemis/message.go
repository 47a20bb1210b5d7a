package artemis

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Azure/go-amqp"
	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// A message is stored as a record without a key. Its headers are the JMS fields, the annotations, the properties, and headerTypes.
const (
	headerTypes = broker.HeaderTypes
	// A property has its prefix only where its name alone would stand for something else.
	annotationPrefix, propertyPrefix = "annotation:", "property:"

	fieldMessageID, fieldType, fieldTimestamp = "JMSMessageID", "JMSType", "JMSTimestamp"
)

// The sections of a message, by their numbers.
const (
	sectionHeader, sectionAnnotations, sectionFields, sectionProperties = 0x70, 0x72, 0x73, 0x74
	sectionData, sectionSequence, sectionValue                          = 0x75, 0x76, 0x77
)

// types is the JSON in headerTypes. It holds no values, since masking would not find them there.
type types struct {
	Body string `json:"body"`
	// Fields has the shape of a body that is stored as JSON.
	Fields any `json:"fields,omitempty"`
	// Headers lacks the strings, and the JMS fields that have their usual type.
	Headers map[string]string `json:"headers,omitempty"`
}

// isBookkeeping reports whether a header is the broker's own note, which would misdirect, delay or drop a repost.
func isBookkeeping(header string) bool {
	return slices.ContainsFunc([]string{
		"_AMQ_", "__AMQ_", "JMSXDeliveryCount", "NATIVE_MESSAGE_ID", "annotation:x-opt-ORIG-", "annotation:x-opt-ACTUAL-EXPIRY",
		"annotation:x-opt-jms-dest", "annotation:x-opt-routing-type", "annotation:x-opt-delivery-", "annotation:x-opt-ingress-time",
	}, func(prefix string) bool { return strings.HasPrefix(header, prefix) })
}

// headerOf names a property's header. Ours have _ for - as properties, since JMS wants those to be Java identifiers.
func headerOf(property string) string {
	if _, isField := fieldNamed(property); isField || strings.Contains(property, ":") || strings.HasPrefix(property, "ehs-jms-") {
		return propertyPrefix + property
	}
	if strings.HasPrefix(property, "ehs_resend_") {
		return strings.ReplaceAll(property, "_", "-")
	}
	return property
}

func propertyOf(header string) string {
	if strings.HasPrefix(header, "ehs-resend-") {
		return strings.ReplaceAll(header, "-", "_")
	}
	return strings.TrimPrefix(header, propertyPrefix)
}

// readMessage returns the record without headerTypes. With an error, it still has the headers that could be read.
func readMessage(raw []byte) (errorstate.Record, types, error) {
	record, t := errorstate.Record{Partition: -1, Offset: -1}, types{Headers: map[string]string{}}
	add := func(name, usual string, value encoded) {
		kind, written := value.text()
		if name == fieldMessageID && kind == "uuid" {
			kind, written = typeString, append([]byte("ID:"), written...)
		}
		if kind != usual && kind != typeNull {
			t.Headers[name] = kind
		}
		record.Headers = append(record.Headers, errorstate.Header{Key: name, Value: written})
	}
	sections, fault := cutAll(raw)
	var body []encoded
	for _, section := range sections {
		switch code, value := section.described(); code {
		case sectionHeader, sectionFields:
			items, err := value.items()
			for _, f := range fields {
				if f.section == code && f.index < len(items) && items[f.index][0] != codeNull {
					add(f.name, f.kind, items[f.index])
				}
			}
			fault = cmp.Or(fault, err)
		case sectionAnnotations, sectionProperties:
			byName, named := value.fields()
			for _, name := range slices.Sorted(maps.Keys(byName)) {
				if code == sectionAnnotations {
					add(annotationPrefix+name, typeString, byName[name])
				} else {
					add(headerOf(name), typeString, byName[name])
				}
			}
			if !named {
				fault = errMalformed
			}
		case sectionData, sectionSequence, sectionValue:
			body = append(body, section)
		case 0:
			fault = errMalformed
		}
	}
	if fault == nil {
		record.Value, fault = readBody(body, &t)
	}
	return record, t, fault
}

// writeMessage undoes readMessage. The message is persistent whatever it was, since it now counts as resent.
func writeMessage(record errorstate.Record) (*amqp.Message, error) {
	const usualPriority = 4
	m := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: usualPriority}, Properties: &amqp.MessageProperties{},
		Annotations: amqp.Annotations{}, ApplicationProperties: map[string]any{},
	}
	var t types
	if document, found := record.Header(headerTypes); found && json.Unmarshal([]byte(document), &t) != nil {
		return nil, fmt.Errorf("the property %s is not the JSON that it was", headerTypes)
	}
	for _, h := range record.Headers {
		if h.Key == headerTypes || isBookkeeping(strings.TrimPrefix(h.Key, propertyPrefix)) {
			continue
		}
		f, isField := fieldNamed(h.Key)
		value, err := parseScalar(cmp.Or(t.Headers[h.Key], f.kind), h.Value)
		switch annotation, isAnnotation := strings.CutPrefix(h.Key, annotationPrefix); {
		case err != nil:
		case isField:
			err = f.set(m, value)
		case isAnnotation:
			m.Annotations[annotation] = value
		default:
			m.ApplicationProperties[propertyOf(h.Key)] = value
		}
		if err != nil {
			return nil, fmt.Errorf("the property %s: %w", h.Key, err)
		}
	}
	// The broker keeps the id for its own JMS client only in this form.
	if id, isText := m.Properties.MessageID.(string); isText {
		if parsed, err := uuid.Parse(strings.TrimPrefix(id, "ID:")); err == nil && id == "ID:"+parsed.String() {
			m.Properties.MessageID = amqp.UUID(parsed)
		}
	}
	// Without a content type that it does not know, the broker would make a BytesMessage of it.
	if t.Body == bodyNone && record.Value == nil && m.Properties.ContentType == nil {
		m.Properties.ContentType = new("application/x-jms-message")
	}
	return m, writeBody(m, record.Value, t)
}

func addHeader(record *errorstate.Record, name, value string) {
	record.Headers = append(record.Headers, errorstate.Header{Key: name, Value: []byte(value)})
}
