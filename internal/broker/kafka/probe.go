package kafka

import (
	"context"
	"errors"

	"github.com/IBM/sarama"
)

func damaged(err error) bool { return errors.Is(err, errDamaged) }

// probe fetches one partition on a connection of its own.
type probe struct {
	*client
	topicPartition
	maxRecord int
}

func (r *reader) newProbe(ctx context.Context) (*probe, error) {
	client, err := r.connectToFetch(ctx)
	return &probe{client, r.at(), r.Memory.MaxRecord}, err
}

func (m *member) connectToFetch(ctx context.Context) (*client, error) {
	config, err := m.Config.Sarama()
	if err != nil {
		return nil, err
	}
	config.Net.ReadTimeout, config.Metadata.Full = readTimeout+config.Consumer.MaxWaitTime, false
	return connect(ctx, m.Config.Brokers, config, sealFetches)
}

func (p *probe) fetch(offset int64, maxBytes int32) (fetched, error) {
	return p.client.fetch(p.topicPartition, offset, fetchOptions{maxBytes: maxBytes, isolation: sarama.ReadCommitted})
}

// read returns the first committed records of the batch that holds the offset.
// The page ends at the offset unless it is certain that nothing is there.
func (p *probe) read(offset int64) (page, error) {
	f, err := p.fetch(offset, 1)
	if err != nil {
		return page{}, err
	}
	found, err := f.unpack(offset, p.maxRecord).page(pageBytes)
	if found.next > offset || errors.Is(err, errOldFormat) {
		err = nil
	}
	return found, err
}
