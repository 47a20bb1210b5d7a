package kafka

import "github.com/IBM/sarama"

// Marker marks one partition's offsets to be committed. It is not for concurrent use.
type Marker struct {
	session  sarama.ConsumerGroupSession
	claim    sarama.ConsumerGroupClaim
	metadata string
	last     int64
}

// NewMarker returns the claim's Marker, which stamps the commits with the service.
func NewMarker(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim, service string) *Marker {
	return &Marker{session: session, claim: claim, metadata: Stamp{Service: service}.String()}
}

// Mark says that all before the offset is settled.
func (m *Marker) Mark(next int64) {
	topic, partition := m.claim.Topic(), m.claim.Partition()
	// sarama's marks only move forward, so without a first reset none would count while the committed offset lies past the log's end.
	if m.last == 0 || next <= m.last {
		m.session.ResetOffset(topic, partition, next, m.metadata)
	}
	m.session.MarkOffset(topic, partition, next, m.metadata)
	m.last = next
}
