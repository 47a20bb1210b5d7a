package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/errorstate"
)

// kafkaClients writes and reads with franz-go, so that a bug in the service's use of sarama cannot hide itself.
type kafkaClients struct {
	brokers  []string
	client   sarama.Client
	admin    sarama.ClusterAdmin
	producer *kgo.Client
}

func (w *world) connect(brokers []string) {
	w.brokers = brokers
	config, err := w.kafka().Sarama()
	w.ok(err)
	config.Metadata.Retry.Backoff = 50 * time.Millisecond
	w.client, err = sarama.NewClient(brokers, config)
	w.ok(err)
	w.Cleanup(func() { _ = w.client.Close() })
	w.admin, err = sarama.NewClusterAdminFromClient(w.client)
	w.ok(err)
	w.producer, err = kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0), kgo.MetadataMinAge(50*time.Millisecond))
	w.ok(err)
	w.Cleanup(w.producer.Close)
	w.Cleanup(w.deleteGroups)
}

// deleteGroups keeps later scenarios quick, since a preflight asks for the commits of every group on the cluster.
func (w *world) deleteGroups() {
	groups, _ := w.admin.ListConsumerGroups()
	for group := range groups {
		if strings.HasPrefix(group, w.system) {
			_ = w.admin.DeleteConsumerGroup(group) // refused while a killed member's session lasts
		}
	}
}

// topic creates a business topic. Each setting is name=value.
func (w *world) topic(name string, partitions int32, settings ...string) string {
	w.create(w.system+"-"+name, partitions, settings...)
	return w.system + "-" + name
}

func (w *world) create(topic string, partitions int32, settings ...string) {
	w.Helper()
	detail := &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: 1, ConfigEntries: map[string]*string{}}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		detail.ConfigEntries[name] = &value
	}
	w.ok(w.admin.CreateTopic(topic, detail, false))
	w.await("topic "+topic, func() bool {
		for p := range partitions {
			if _, err := w.client.GetOffset(topic, p, sarama.OffsetNewest); err != nil {
				return false
			}
		}
		return true
	})
}

func (w *world) produce(topic string, records ...errorstate.Record) []*kgo.Record {
	w.Helper()
	var all []*kgo.Record
	for _, r := range records {
		record := &kgo.Record{Topic: topic, Partition: r.Partition, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader(h))
		}
		all = append(all, record)
	}
	w.ok(w.producer.ProduceSync(w.Context(), all...).FirstErr())
	return all
}

// ends returns the next offset of each partition.
func (w *world) ends(topic string) []int64 {
	w.Helper()
	partitions, err := w.client.Partitions(topic)
	w.ok(err)
	ends := make([]int64, len(partitions))
	for _, p := range partitions {
		ends[p], err = w.client.GetOffset(topic, p, sarama.OffsetNewest)
		w.ok(err)
	}
	return ends
}

// read returns all that is on the topic now, by partition and offset.
func (w *world) read(topic string) []errorstate.Record {
	w.Helper()
	var total int
	for _, end := range w.ends(topic) {
		total += int(end)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(w.brokers...), kgo.ConsumeTopics(topic), kgo.FetchMaxWait(50*time.Millisecond))
	w.ok(err)
	defer client.Close()
	var records []errorstate.Record
	for len(records) < total {
		fetches := client.PollFetches(w.Context())
		w.ok(fetches.Err())
		for _, r := range fetches.Records() {
			record := errorstate.Record{
				Topic: topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value,
			}
			for _, h := range r.Headers {
				record.Headers = append(record.Headers, errorstate.Header(h))
			}
			records = append(records, record)
		}
	}
	slices.SortStableFunc(records, func(a, b errorstate.Record) int { return int(a.Partition - b.Partition) })
	return records
}

// uncommitted returns the number of the topic's records that the group has not committed.
func (w *world) uncommitted(group, topic string) (n int64) {
	w.Helper()
	ends := w.ends(topic)
	committed, err := w.admin.ListConsumerGroupOffsets(group, nil)
	for p, end := range ends {
		n += end
		if err == nil && committed.GetBlock(topic, int32(p)) != nil {
			n -= max(committed.GetBlock(topic, int32(p)).Offset, 0)
		}
	}
	return n
}

func (w *world) awaitCommitted(group, topic string) {
	w.Helper()
	w.await(fmt.Sprintf("%s to commit %s", group, topic), func() bool { return w.uncommitted(group, topic) == 0 })
}

// report is a temporary failure of billing, as any client would write it. Each further header is name=value, and overrides a default.
func report(topic, value string, more ...string) errorstate.Record {
	return errorstate.Record{
		Value:   []byte(value),
		Headers: headers(append([]string{"ehs-topic=" + topic, "ehs-service=billing", "ehs-temporality=temporary"}, more...)...),
	}
}

// content returns the fields that a resend must keep.
func content(r errorstate.Record) errorstate.Record {
	if len(r.Headers) == 0 {
		r.Headers = nil
	}
	return errorstate.Record{Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers}
}

// randomBytes returns bytes that no codec can compress.
func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(b)
	return b
}
