package artemis

import (
	"fmt"
	"slices"
	"time"

	"github.com/Azure/go-amqp"
)

// field is a JMS header, at its index in a section. Expiry, destination and user are the broker's to set, and are not among them.
type field struct {
	name, kind string
	section    byte
	index      int
	target     func(*amqp.Message) any
}

var fields = []field{
	{fieldMessageID, typeString, sectionFields, 0, func(m *amqp.Message) any { return &m.Properties.MessageID }},
	{fieldType, typeString, sectionFields, 3, func(m *amqp.Message) any { return &m.Properties.Subject }},
	{"JMSReplyTo", typeString, sectionFields, 4, func(m *amqp.Message) any { return &m.Properties.ReplyTo }},
	{"JMSCorrelationID", typeString, sectionFields, 5, func(m *amqp.Message) any { return &m.Properties.CorrelationID }},
	{"JMS_AMQP_ContentType", "symbol", sectionFields, 6, func(m *amqp.Message) any { return &m.Properties.ContentType }},
	{"JMS_AMQP_ContentEncoding", "symbol", sectionFields, 7, func(m *amqp.Message) any { return &m.Properties.ContentEncoding }},
	{fieldTimestamp, "timestamp", sectionFields, 9, func(m *amqp.Message) any { return &m.Properties.CreationTime }},
	{"JMSXGroupID", typeString, sectionFields, 10, func(m *amqp.Message) any { return &m.Properties.GroupID }},
	{"JMSXGroupSeq", "uint", sectionFields, 11, func(m *amqp.Message) any { return &m.Properties.GroupSequence }},
	{"JMS_AMQP_ReplyToGroupID", typeString, sectionFields, 12, func(m *amqp.Message) any { return &m.Properties.ReplyToGroupID }},
	{"JMSPriority", "ubyte", sectionHeader, 1, func(m *amqp.Message) any { return &m.Header.Priority }},
}

func fieldNamed(name string) (field, bool) {
	i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
	if i < 0 {
		return field{kind: typeString}, false
	}
	return fields[i], true
}

func (f field) set(m *amqp.Message, value any) error {
	if symbol, is := value.(amqp.Symbol); is {
		value = string(symbol)
	}
	fits := true
	switch target := f.target(m).(type) {
	case *any:
		*target = value
	case *uint8:
		*target, fits = value.(uint8)
	case **string:
		*target, fits = pointerTo[string](value)
	case **uint32:
		*target, fits = pointerTo[uint32](value)
	case **time.Time:
		*target, fits = pointerTo[time.Time](value)
	}
	if !fits {
		return fmt.Errorf("its value is no %s", f.kind)
	}
	return nil
}

func pointerTo[T any](value any) (*T, bool) {
	if v, is := value.(T); is {
		return &v, true
	}
	return nil, value == nil
}
