package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"
	"github.com/klauspost/compress/zstd"
	"github.com/rcrowley/go-metrics"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/errorstate"
)

var errDamaged = errors.New("a batch cannot be decoded")

func damaged(err error) bool { return errors.Is(err, errDamaged) }

// skippable leaves out a batch that is sound, and only larger than this process allows. So may its zstd window be.
func skippable(err error) bool {
	return damaged(err) && !isAny(err, sarama.ErrDecompressedBatchTooLarge, zstd.ErrWindowSizeExceeded)
}

// probe fetches one partition on a connection of its own, and tells damaged data from a failed connection.
type probe struct {
	*client
	topicPartition
}

const responseSizeMetric = "consumer-fetch-response-size"

// responseSize is the histogram that sarama gives a response's record bytes, once it has them all and
// before it decodes them. The error would not tell: a cut connection and cut gzip data both give io.ErrUnexpectedEOF.
type responseSize struct {
	metrics.NilHistogram
	bytes int64
}

func (r *responseSize) Update(bytes int64) { r.bytes = bytes }

func newProbe(ctx context.Context, kafka kafkaconfig.Config, topic string, partition int32) (*probe, error) {
	config, err := kafka.Sarama()
	if err != nil {
		return nil, err
	}
	config.Net.ReadTimeout, config.Metadata.Full, config.MetricRegistry = readTimeout, false, metrics.NewRegistry()
	client, err := connect(ctx, kafka.Brokers, config)
	return &probe{client, topicPartition{topic, partition}}, err
}

// read returns the committed records of the batch that holds the offset, and of those after it
// that fit. The page ends at the offset unless it is certain that nothing is there.
func (p *probe) read(offset int64, maxBytes int32) (page, error) {
	leader, err := p.Leader(p.topic, p.partition)
	if err != nil {
		return page{}, err
	}
	// Only the partition is limited: the in-process broker names no aborted transactions in a response that is full.
	request := p.fetchRequest(sarama.MaxResponseSize, sarama.ReadCommitted)
	request.AddBlock(p.topic, p.partition, offset, maxBytes, -1)
	arrived := &responseSize{}
	p.Config().MetricRegistry.Unregister(responseSizeMetric)
	if err := p.Config().MetricRegistry.Register(responseSizeMetric, arrived); err != nil {
		return page{}, err
	}
	response, err := leader.Fetch(request)
	if err != nil && arrived.bytes > 0 {
		return page{}, fmt.Errorf("%w: %w", errDamaged, err)
	} else if err != nil {
		return page{}, err
	}
	block := response.GetBlock(p.topic, p.partition)
	switch {
	case block == nil && response.ThrottleTime > 0:
		return page{next: offset}, nil
	case block == nil:
		return page{}, sarama.ErrIncompleteResponse
	case errors.Is(block.Err, sarama.ErrOffsetOutOfRange):
		return page{}, errOutOfRange
	case !errors.Is(block.Err, sarama.ErrNoError):
		return page{}, block.Err
	case block.Partial || len(block.RecordsSet) > 0 && partial(block.RecordsSet[0]):
		// A broker sends the first batch whole, whatever the limit.
		return page{}, fmt.Errorf("%w: it holds less than it states", errDamaged)
	case len(block.RecordsSet) == 0 && arrived.bytes > 0:
		return page{next: offset + 1}, nil // sarama hides a batch that compaction has emptied
	}
	if i := slices.IndexFunc(block.RecordsSet, func(r *sarama.Records) bool { return r.RecordBatch == nil }); i >= 0 {
		block.RecordsSet = block.RecordsSet[:i] // the format from before Kafka 0.11 is left to the stream
	}
	return pageOf(block, p.topicPartition, offset), nil
}

func partial(records *sarama.Records) bool {
	if set := records.MsgSet; set != nil {
		return set.PartialTrailingMessage && len(set.Messages) == 0
	}
	return records.RecordBatch.PartialTrailingRecord
}

// pageOf returns a block's records from the offset on, without markers and aborted ones.
func pageOf(block *sarama.FetchResponseBlock, at topicPartition, offset int64) page {
	p := page{next: offset}
	for _, records := range block.RecordsSet {
		batch := records.RecordBatch
		if batch == nil || batch.PartialTrailingRecord {
			continue
		}
		p.next = max(p.next, batch.LastOffset()+1)
		aborts := func(t *sarama.AbortedTransaction) bool {
			return t.ProducerID == batch.ProducerID && t.FirstOffset <= batch.FirstOffset
		}
		if batch.Control {
			block.AbortedTransactions = slices.DeleteFunc(block.AbortedTransactions, aborts)
		}
		if batch.Control || batch.IsTransactional && slices.ContainsFunc(block.AbortedTransactions, aborts) {
			continue
		}
		for _, r := range batch.Records {
			record := errorstate.Record{
				Topic: at.topic, Partition: at.partition, Offset: batch.FirstOffset + r.OffsetDelta,
				Timestamp: batch.FirstTimestamp.Add(r.TimestampDelta), Key: r.Key, Value: r.Value, Headers: headers(r.Headers),
			}
			if batch.LogAppendTime {
				record.Timestamp = batch.MaxTimestamp
			}
			if record.Offset >= offset {
				p.records = append(p.records, record)
			}
		}
	}
	return p
}
