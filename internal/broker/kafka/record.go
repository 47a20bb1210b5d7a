package kafka

import (
	"slices"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/errorstate"
)

// Record converts a consumed message. The two share their bytes.
func Record(m *sarama.ConsumerMessage) errorstate.Record {
	return errorstate.Record{
		Topic: m.Topic, Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp,
		Key: m.Key, Value: m.Value, Headers: headers(m.Headers),
	}
}

// Message undoes Record.
func Message(r errorstate.Record) *sarama.ConsumerMessage {
	m := &sarama.ConsumerMessage{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value,
	}
	all := recordHeaders(r.Headers)
	m.Headers = slices.Grow(m.Headers, len(all))
	for i := range all {
		m.Headers = append(m.Headers, &all[i])
	}
	return m
}

func headers(all []*sarama.RecordHeader) []errorstate.Header {
	if len(all) == 0 {
		return nil
	}
	converted := make([]errorstate.Header, len(all))
	for i, h := range all {
		converted[i] = errorstate.Header{Key: string(h.Key), Value: h.Value}
	}
	return converted
}

func producerMessage(r errorstate.Record) *sarama.ProducerMessage {
	m := &sarama.ProducerMessage{Topic: r.Topic, Partition: r.Partition, Headers: recordHeaders(r.Headers)}
	if r.Key != nil {
		m.Key = sarama.ByteEncoder(r.Key)
	}
	if r.Value != nil {
		m.Value = sarama.ByteEncoder(r.Value)
	}
	return m
}

func recordHeaders(all []errorstate.Header) []sarama.RecordHeader {
	converted := make([]sarama.RecordHeader, len(all))
	keys := make([]byte, 0, 16*len(all)) // one allocation for all, mostly
	for i, h := range all {
		keys = append(keys, h.Key...)
		converted[i] = sarama.RecordHeader{Key: slices.Clip(keys[len(keys)-len(h.Key):]), Value: h.Value}
	}
	return converted
}
