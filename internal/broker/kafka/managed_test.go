package kafka

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

const eventHubsAddress = "shop.servicebus.windows.net:9093"

// eventHubs stands in for the Standard tier, which refuses compression and closes the connection of a large request.
// Every address leads to it, on loopback.
func eventHubs(t *testing.T, config kafkaconfig.Config) *Cluster {
	server, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(8, "good"))
	ok(t, err)
	t.Cleanup(server.Close)
	var closed atomic.Bool
	server.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		server.KeepControl()
		if len(kmsg.NewRequestFormatter(kmsg.FormatterClientID("ehs")).AppendRequest(nil, r, 0)) > 1_046_528 {
			closed.Store(true)
			return nil, errors.New("too large"), true
		}
		refusal := kmsg.ProduceResponseTopic{Topic: "good"}
		for _, p := range r.(*kmsg.ProduceRequest).Topics[0].Partitions {
			var batch kmsg.RecordBatch
			if batch.ReadFrom(p.Records) != nil || batch.Attributes&7 != 0 {
				refusal.Partitions = append(refusal.Partitions,
					kmsg.ProduceResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.UnsupportedForMessageFormat.Code})
			}
		}
		response := r.ResponseKind().(*kmsg.ProduceResponse)
		response.Topics = []kmsg.ProduceResponseTopic{refusal}
		return response, nil, len(refusal.Partitions) > 0
	})
	loopback := &route{}
	loopback.move(server)
	config.Configure = func(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, loopback }
	c := NewCluster(config)
	t.Cleanup(func() {
		c.Close()
		if closed.Load() {
			t.Error("a request was too large")
		}
	})
	return c
}

func TestEventHubsTakesWhatIsSent(t *testing.T) {
	for name, config := range map[string]kafkaconfig.Config{
		"by its name": {Brokers: []string{eventHubsAddress}},
		"by settings": {Brokers: []string{"127.0.0.1:9093"}, Compression: " None", MaxRequestBytes: 1_046_528},
	} {
		t.Run(name, func(t *testing.T) {
			c, records := eventHubs(t, config), large(16)
			for i := range records {
				records[i].Partition = int32(i % 8)
			}
			tiny := slices.Repeat([]errorstate.Record{{Headers: make([]errorstate.Header, 100)}}, 6000) // nothing but overhead
			for _, receipt := range c.Send(t.Context(), "good", slices.Concat(records, tiny)) {
				ok(t, receipt.Err)
			}
			tooLarge := errorstate.Record{Topic: "good", Partition: 1, Value: make([]byte, 1_046_528)}
			err := c.Send(t.Context(), "good", []errorstate.Record{tooLarge})[0].Err
			if !broker.TooLarge(err) || !strings.Contains(err.Error(), "EHS_KAFKA_MAX_REQUEST_BYTES") {
				t.Errorf("got %v", err)
			}
			fitting := errorstate.Record{Topic: "good", Partition: 1, Value: make([]byte, 1_045_000)}
			ok(t, c.SendFirstFitting(t.Context(), slices.Values([]errorstate.Record{tooLarge, fitting})))
			if record, err := c.Read(t.Context(), "good", 1, 2); len(record.Value) != len(fitting.Value) {
				t.Errorf("read %d bytes, %v", len(record.Value), err)
			}
		})
	}
}

func TestRefusedCompressionNamesItsSetting(t *testing.T) {
	c := eventHubs(t, kafkaconfig.Config{Brokers: []string{eventHubsAddress}, Compression: "gzip"})
	if err := c.Send(t.Context(), "good", one)[0].Err; !broker.Refused(err) || !strings.Contains(err.Error(), "EHS_KAFKA_COMPRESSION") {
		t.Errorf("got %v", err)
	}
}

func TestWrongSettingsForWritingAreRefused(t *testing.T) {
	_, err := kafkaconfig.Config{Brokers: []string{"127.0.0.1:9093"}, Compression: "zip", MaxRequestBytes: 1}.Sarama()
	if err == nil || !strings.Contains(err.Error(), "gzip or none") || !strings.Contains(err.Error(), "from 16384") {
		t.Errorf("got %v", err)
	}
}

// sarama speaks the protocol of Kafka 1.0 to Event Hubs.
func TestWhatEventHubsCannotTellIsUnknown(t *testing.T) {
	c := eventHubs(t, kafkaconfig.Config{Brokers: []string{eventHubsAddress}})
	_, err := call(t.Context(), c, "good", func(s *session) (*sarama.OffsetCommitResponse, error) {
		coordinator, err := s.Coordinator("billing")
		if err != nil {
			return nil, err
		}
		request := &sarama.OffsetCommitRequest{Version: 2, ConsumerGroup: "billing", ConsumerGroupGeneration: -1}
		request.AddBlock("good", 0, 0, 0, "")
		return coordinator.CommitOffset(request)
	})
	ok(t, err)
	id, errID := c.TopicID(t.Context(), "good")
	groups, errGroups := c.Groups(t.Context())
	subscribers, errSubscribers := c.Subscribers(t.Context())
	positions, errPositions := c.Positions(t.Context(), "billing", "good")
	ok(t, errors.Join(errID, errGroups, errSubscribers, errPositions))
	if id != "" || !groups["billing"].Running || len(subscribers["good"]) != 1 || len(positions["good"].Committed) != 1 {
		t.Errorf("got the id %q, %v, %v and %v", id, groups, subscribers, positions)
	}
}

func TestMSKsActionForIdempotentWritesIsNamed(t *testing.T) {
	c, server := start(t, 1)
	server.ControlKey(int16(kmsg.InitProducerID), func(r kmsg.Request) (kmsg.Response, error, bool) {
		server.KeepControl()
		response := r.ResponseKind().(*kmsg.InitProducerIDResponse)
		response.ErrorCode = kerr.ClusterAuthorizationFailed.Code
		return response, nil, true
	})
	if err := c.Send(t.Context(), "good", one)[0].Err; !broker.Refused(err) || !strings.Contains(err.Error(), "WriteDataIdempotently") {
		t.Errorf("got %v", err)
	}
}

func TestAProducerIsCheckedThoughABrokerHangsUp(t *testing.T) {
	c, server := start(t, 1)
	server.ControlKey(int16(kmsg.InitProducerID), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("once"), true })
	ok(t, c.CheckProducer(t.Context()))
}
