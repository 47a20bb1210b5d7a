package consumer

import (
	"slices"

	"github.com/IBM/sarama"
)

// messageCopy holds a copy of the message that is being handled, so that a report has the original
// whatever the handler does. Its memory is reused, since most messages need no report.
type messageCopy struct {
	bytes   []byte
	headers []Header
}

// copyOf returns a copy that lasts until the next call. It also clips the message's
// slices: they are in one buffer, where an append would overwrite the next message.
func (c *messageCopy) copyOf(m *sarama.ConsumerMessage) Record {
	c.bytes = slices.Grow(c.bytes[:0], 1) // not nil, or an empty key or value would become null
	record := Record{
		Topic: m.Topic, Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp,
		Key: c.copy(&m.Key), Value: c.copy(&m.Value),
	}
	if len(m.Headers) == 0 {
		return record
	}
	c.headers = slices.Grow(c.headers[:0], len(m.Headers))[:len(m.Headers)]
	for i, h := range m.Headers {
		h.Key = slices.Clip(h.Key)
		if c.headers[i].Key != string(h.Key) { // the key is usually the same as in the last message, which saves an allocation
			c.headers[i].Key = string(h.Key)
		}
		c.headers[i].Value = c.copy(&h.Value)
	}
	record.Headers = c.headers
	return record
}

func (c *messageCopy) copy(b *[]byte) []byte {
	if *b == nil {
		return nil
	}
	*b = slices.Clip(*b)
	c.bytes = append(c.bytes, *b...)
	return c.bytes[len(c.bytes)-len(*b):]
}
