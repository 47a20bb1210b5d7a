package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/jobs"
)

var one = []errorstate.Record{{Value: []byte("v")}}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, brokers int) (*Cluster, *kfake.Cluster) {
	server, err := kfake.NewCluster(kfake.NumBrokers(brokers), kfake.SleepOutOfOrder(), kfake.SeedTopics(1, "good", "bad"))
	ok(t, err)
	t.Cleanup(server.Close)
	c := NewCluster(kafkaconfig.Config{Brokers: server.ListenAddrs()})
	t.Cleanup(c.Close)
	return c, server
}

// large returns n records, no two of which fit one batch.
func large(n int) []errorstate.Record {
	value := make([]byte, batchBytes/2+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	return slices.Repeat([]errorstate.Record{{Value: value}}, n)
}

func TestAHungTopicHoldsUpNoOther(t *testing.T) {
	for name, hungNode := range map[string]int32{"on the same broker": 0, "on a hung broker": 2} {
		t.Run(name, func(t *testing.T) {
			c, server := start(t, 3)
			ok(t, errors.Join(server.MoveTopicPartition("good", 0, 0), server.MoveTopicPartition("bad", 0, hungNode)))
			ok(t, c.CheckTopic(t.Context(), "good"))
			ok(t, c.Send(t.Context(), "bad", one)[0].Err)
			var hung atomic.Int32
			reached, release := make(chan struct{}), make(chan struct{})
			server.Control(func(r kmsg.Request) (kmsg.Response, error, bool) {
				server.KeepControl()
				produce, _ := r.(*kmsg.ProduceRequest)
				if server.CurrentNode() == 2 || produce != nil && produce.Topics[0].Topic == "bad" {
					if hung.Add(1) == 1 {
						close(reached)
					}
					server.SleepControl(func() { <-release })
				}
				return nil, nil, false
			})
			var outstanding sync.WaitGroup
			defer outstanding.Wait()
			defer close(release)
			outstanding.Go(func() { c.Send(t.Context(), "bad", one) })
			<-reached
			for range 20 {
				ok(t, c.Send(t.Context(), "good", one)[0].Err)
			}
			if n := hung.Load(); n != 1 {
				t.Errorf("%d requests hung, want only the first, still outstanding", n)
			}
		})
	}
}

func TestClientsDoNotPileUp(t *testing.T) {
	c, _ := start(t, 1)
	clients := func() int {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(slices.DeleteFunc(slices.Collect(maps.Keys(c.sessions)), func(topic string) bool { return topic == lookups }))
	}
	if err := c.Send(t.Context(), "missing", one)[0].Err; !broker.Refused(err) || clients() != 0 {
		t.Errorf("%d clients after %v", clients(), err)
	}
	c.idle = time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 2 {
		ok(t, c.Send(ctx, "good", one)[0].Err)
		for clients() > 0 {
			if !jobs.Sleep(ctx, time.Millisecond) {
				t.Fatal("the idle client stays")
			}
		}
	}
}

func TestNamesMakeNoClientsWithoutEnd(t *testing.T) {
	c, server := start(t, 1)
	var made atomic.Int32
	c.config.Configure, c.maxClients, c.lookupTime = func(*sarama.Config) { made.Add(1) }, 3, time.Minute
	for i := range 20 {
		if err := c.Send(t.Context(), fmt.Sprint("missing", i), one)[0].Err; !errors.Is(err, broker.ErrNoTopic) {
			t.Fatal(err)
		}
	}
	if made.Load() != 1 {
		t.Errorf("missing topics made %d clients, want the one that they share", made.Load())
	}
	for i := range 6 {
		ok(t, server.CreateTopic(fmt.Sprint("new", i), 1, nil))
		ok(t, c.Send(t.Context(), fmt.Sprint("new", i), one)[0].Err)
		ok(t, c.Send(t.Context(), "good", one)[0].Err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.sessions) > c.maxClients || c.sessions["good"] == nil {
		t.Errorf("it keeps the clients of %v", slices.Collect(maps.Keys(c.sessions)))
	}
}

func TestNothingOvertakesAFailedBatch(t *testing.T) {
	c, server := start(t, 1)
	server.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		response := r.ResponseKind().(*kmsg.ProduceResponse)
		response.Topics = []kmsg.ProduceResponseTopic{
			{Topic: "good", Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.UnknownServerError.Code}}},
		}
		return response, nil, true
	})
	for i, result := range c.Send(t.Context(), "good", large(3)) {
		if result.Err == nil || broker.Refused(result.Err) {
			t.Errorf("record %d: %+v", i, result)
		}
	}
	if next := c.Send(t.Context(), "good", one)[0]; next.Err != nil || next.Offset != 0 {
		t.Errorf("the next record: %+v, want offset 0", next)
	}
}

func TestReadOriginal(t *testing.T) {
	c, _ := start(t, 1)
	ok(t, c.Send(t.Context(), "good", one)[0].Err)
	original, err := broker.ReadOriginal(t.Context(), c, errorstate.Record{Topic: "good"})
	if err != nil || !bytes.Equal(original.Value, one[0].Value) {
		t.Errorf("got %+v, %v", original, err)
	}
	for _, reference := range []errorstate.Record{
		{Offset: -1}, {Offset: 1}, {Offset: 9}, {Partition: 1}, {Timestamp: original.Timestamp.Add(time.Second)},
	} {
		reference.Topic = "good"
		if _, err := broker.ReadOriginal(t.Context(), c, reference); !errors.Is(err, broker.ErrGone) {
			t.Errorf("%+v: %v", reference, err)
		}
	}
}

func TestBrowsing(t *testing.T) {
	c, server := start(t, 1)
	for _, result := range c.Send(t.Context(), "good", large(6)) {
		ok(t, result.Err)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(server.ListenAddrs()...), kgo.TransactionalID("t"), kgo.DefaultProduceTopic("good"))
	ok(t, err)
	defer client.Close()
	ok(t, client.BeginTransaction())
	ok(t, client.ProduceSync(t.Context(), kgo.StringRecord("6"), kgo.StringRecord("7")).FirstErr())
	ok(t, client.EndTransaction(t.Context(), kgo.TryCommit)) // its marker takes offset 8
	expire := kmsg.NewPtrDeleteRecordsRequest()
	expire.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: "good", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}}}
	_, err = expire.RequestWith(t.Context(), client)
	ok(t, err)

	if bounds, err := c.Bounds(t.Context(), "good"); !slices.Equal(bounds, []broker.Bounds{{Oldest: 1, End: 9}}) {
		t.Errorf("got %v, %v", bounds, err)
	}
	for from, want := range map[int64][]int64{0: {1, 2, 3, 4, 5, 6, 7}, 7: {7}, 8: nil, 9: nil, 99: nil} {
		var got []int64
		offset := from
		for {
			records, next, err := c.ReadFrom(t.Context(), "good", 0, offset)
			ok(t, err)
			if len(records) > 4 {
				t.Errorf("%d records in one read", len(records))
			}
			for _, r := range records {
				got = append(got, r.Offset)
			}
			if next <= offset {
				break
			}
			offset = next
		}
		if !slices.Equal(got, want) || offset != max(from, 9) {
			t.Errorf("from %d: got %v, up to %d", from, got, offset)
		}
	}
}
