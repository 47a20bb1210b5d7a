package kafka

import (
	"strconv"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/broker"
)

// Marker marks one partition's offsets to be committed. It is not for concurrent use.
type Marker struct {
	session sarama.ConsumerGroupSession
	claim   sarama.ConsumerGroupClaim
	service string
	// stamp lacks only the offset.
	stamp string
	last  int64
}

// NewMarker returns the claim's Marker, which stamps the commits with the service.
func NewMarker(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim, service string) *Marker {
	m := &Marker{session: session, claim: claim, service: service}
	m.describe(broker.Bookmark{})
	return m
}

// describe puts the bookmark into the commits from now on.
func (m *Marker) describe(b broker.Bookmark) { m.stamp = stampWith(m.service, b) }

// Mark says that all before the offset has been handled.
func (m *Marker) Mark(next int64) {
	topic, partition, metadata := m.claim.Topic(), m.claim.Partition(), m.stamp+strconv.FormatInt(next, 10)
	// sarama's marks only move forward, so without a first reset none would count while the committed offset is past the log's end.
	if m.last == 0 || next <= m.last {
		m.session.ResetOffset(topic, partition, next, metadata)
	}
	m.session.MarkOffset(topic, partition, next, metadata)
	m.last = next
}
