package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/jobs"
)

// produce writes the records of each partition as one batch. Their default topic is good.
func produce(t *testing.T, server *kfake.Cluster, codec kgo.CompressionCodec, records ...*kgo.Record) {
	client, err := kgo.NewClient(kgo.SeedBrokers(server.ListenAddrs()...), kgo.DefaultProduceTopic("good"), kgo.ManualFlushing(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(50<<20))
	ok(t, err)
	defer client.Close()
	written := kgo.AbortingFirstErrPromise(client)
	for _, record := range records {
		client.Produce(t.Context(), record, written.Promise())
	}
	ok(t, errors.Join(client.Flush(t.Context()), written.Err()))
}

func TestABatchOfAnyCodecIsInflatedPageByPage(t *testing.T) {
	c, server := start(t, 1)
	at := time.UnixMilli(1_700_000_000_123)
	for _, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		bounds, err := c.Bounds(t.Context(), "good")
		ok(t, err)
		var sent []*kgo.Record
		var want, got []errorstate.Record
		for i := range 30 {
			r := errorstate.Record{Topic: "good", Offset: bounds[0].End + int64(i), Timestamp: at.Add(time.Duration(i%3) * time.Hour)}
			r.Key, r.Value = [][]byte{nil, {}, []byte("k")}[i%3], [][]byte{nil, {}, bytes.Repeat([]byte{byte(i)}, 30_000)}[i/3%3]
			record := &kgo.Record{Timestamp: r.Timestamp, Key: r.Key, Value: r.Value}
			for range i % 4 {
				r.Headers = append(r.Headers, errorstate.Header{Key: "h", Value: r.Key})
				record.Headers = append(record.Headers, kgo.RecordHeader{Key: "h", Value: r.Key})
			}
			sent, want = append(sent, record), append(want, r)
		}
		produce(t, server, codec, sent...)
		for next := want[0].Offset; len(got) < len(want); {
			var records []errorstate.Record
			records, next, err = c.ReadAt(t.Context(), "good", 0, next, false)
			ok(t, err)
			if len(records) == 0 || len(records) > 10 {
				t.Fatalf("%v: a page of %d records", codec, len(records))
			}
			got = append(got, records...)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%v: the records differ", codec)
		}
	}
}

// weighing is a Handler that tells the bytes which all partitions are handling, for each message.
type weighing struct {
	events
	bytes *atomic.Int64
}

func (w weighing) Claim(context.Context, broker.Claim) (HandleBatch, string, error) {
	return func(ctx context.Context, messages []*sarama.ConsumerMessage, _ func(int64)) error {
		size := int64(len(messages[0].Value))
		defer w.bytes.Add(-size)
		return w.tell(ctx, w.bytes.Add(size))
	}, "", nil
}

func TestAllPartitionsTogetherKeepToTheBudget(t *testing.T) {
	const partitions, size = 12, 2 << 20
	c, server := start(t, 3)
	ok(t, server.CreateTopic("many", partitions, nil))
	var records []*kgo.Record
	for i := range int32(2 * partitions) {
		records = append(records, &kgo.Record{Topic: "many", Partition: i % partitions, Value: make([]byte, size)})
	}
	produce(t, server, kgo.ZstdCompression(), records...)
	group := Group{Config: c.config, Topics: []string{"many"}, Memory: jobs.NewBudget(5 * memoryFor(1<<20, size))}
	next, _ := joinWith(t, group, func(seen events) Handler { return weighing{seen, new(atomic.Int64)} })
	for range records {
		if held, isSize := next().(int64); !isSize || held > 2*size { // one within the pool, and one outside
			t.Fatalf("%d bytes are held", held)
		}
	}
	produce(t, server, kgo.NoCompression(), &kgo.Record{Topic: "many", Partition: 7, Value: []byte("v")})
	if _, isSize := next().(int64); !isSize {
		t.Error("an idle partition's record does not come")
	}
}

// stalling is a Handler that stalls at offset 7. It tells each batch's offsets, and the bookmark that it came after.
type stalling struct {
	events
	bookmarks *fakeBookmarks
}

func (s stalling) Claim(context.Context, broker.Claim) (HandleBatch, string, error) {
	return func(ctx context.Context, messages []*sarama.ConsumerMessage, _ func(int64)) error {
		first, last, bookmark := messages[0].Offset, messages[len(messages)-1].Offset, s.bookmarks.stored
		if first < 7 {
			return broker.Stall{Offset: 7}
		}
		anchors := parseAnchors(bookmark.Anchors)
		return s.tell(ctx, fmt.Sprintf("%d to %d, from %d anchored at %d", first, last, bookmark.Next, anchors[len(anchors)-1].offset))
	}, "", nil
}

func TestAStalledRecordComesAloneAndThenTheRest(t *testing.T) {
	c, server := start(t, 1)
	var records []*kgo.Record
	for range 20 {
		records = append(records, kgo.StringRecord("v"))
	}
	produce(t, server, kgo.NoCompression(), records...)
	bookmarks := &fakeBookmarks{}
	group := Group{Config: c.config, Topics: []string{"good"}, Batch: 20, Bookmarks: bookmarks, Memory: jobs.NewBudget(64 << 20)}
	next, _ := joinWith(t, group, func(seen events) Handler { return stalling{seen, bookmarks} })
	for _, want := range []string{"7 to 7, from 7 anchored at 6", "8 to 19, from 8 anchored at 7"} {
		if got := next(); got != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestARecordThatInflatesPastTheLimitIsNotSkipped(t *testing.T) {
	c, server := start(t, 1)
	produce(t, server, kgo.GzipCompression(), &kgo.Record{Value: []byte("before")}, &kgo.Record{Value: make([]byte, 2<<20)})
	memory := jobs.NewBudget(64 << 20)
	memory.MaxRecord = 1 << 20
	next, leave := join(t, Group{Config: c.config, Topics: []string{"good"}, Memory: memory})
	if event := next(); event != "before" {
		t.Fatalf("got %#v", event)
	}
	for range 2 {
		event := next()
		if err, failed := event.(*pollerror.Error); !failed || err.Unreadable || !strings.Contains(err.Error(), "more than 1048576 bytes") {
			t.Fatalf("want a poll error that skips nothing, got %#v", event)
		}
	}
	leave()
	next, _ = join(t, Group{Config: c.config, Topics: []string{"good"}, Memory: jobs.NewBudget(16 << 20)})
	event := next()
	if event == "before" { // its commit may have been too late
		event = next()
	}
	if event != string(make([]byte, 2<<20)) {
		t.Error("the record does not come once the limit is raised")
	}
}

func TestASnappyBatchIsInflatedOnlyUpToTheLimit(t *testing.T) {
	const copies = widestWindow / 64
	zero, sixtyFourMore := []byte{0, 0}, []byte{63<<2 | 2, 1, 0}
	packed := slices.Concat(binary.AppendUvarint(nil, 1+64*copies), zero, bytes.Repeat(sixtyFourMore, copies))
	in := inflater{maxRecord: 1 << 20}
	if _, err := in.inflate(sarama.CompressionSnappy, packed, func(int) error { return nil }); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestAMessageFromBeforeKafka011IsStillRead(t *testing.T) {
	c, server := start(t, 1)
	ok(t, c.Send(t.Context(), "good", one)[0].Err)
	message := (&kmsg.MessageV1{MessageSize: 22 + 3, Magic: 1, Value: []byte("old")}).AppendTo(nil)
	binary.BigEndian.PutUint32(message[12:], crc32.ChecksumIEEE(message[16:]))
	answerFetches(server, message, func(r *kmsg.FetchRequest) bool { return r.Topics[0].Partitions[0].FetchOffset == 0 })
	next, _ := join(t, Group{Config: c.config, Topics: []string{"good"}, Memory: jobs.NewBudget(64 << 20)})
	if event := next(); event != "old" {
		t.Errorf("got %#v", event)
	}
}

// Without topic ids, a topic that is made anew on another broker is what an unclean election leaves.
func TestALogThatIsCutBackDuringAQuickChangeOfLeaderIsReadAgain(t *testing.T) {
	c, server := start(t, 2)
	fill := func(node int32, values ...string) {
		ok(t, server.MoveTopicPartition("good", 0, node))
		var records []*kgo.Record
		for _, value := range values {
			records = append(records, kgo.StringRecord(value))
		}
		produce(t, server, kgo.NoCompression(), records...)
	}
	fill(0, "a", "b")
	config := c.config
	config.Configure = func(c *sarama.Config) { c.Version = sarama.V2_7_0_0 }
	next, _ := join(t, Group{Config: config, Topics: []string{"good"}, Bookmarks: &fakeBookmarks{}, Memory: jobs.NewBudget(64 << 20)})
	next() // the reader has fetched b too, and waits to hand it over
	ok(t, errors.Join(server.DeleteTopic("good"), server.CreateTopic("good", 1, nil)))
	fill(1, "x", "y", "z")
	got := ""
	for !strings.HasSuffix(got, "z") {
		switch event := next().(type) {
		case string:
			got += event
		case nil:
			t.Fatalf("got only %q", got)
		}
	}
	if !strings.HasSuffix(got, "xyz") {
		t.Errorf("got %q", got)
	}
}

func TestOnlyWhatIsCommittedIsUnpacked(t *testing.T) {
	var batches []byte
	add := func(first int64, span int32, producer int64, attributes int16, deltas ...int32) {
		var records []byte
		for _, delta := range deltas {
			records = (&kmsg.Record{Length: 6, OffsetDelta: delta}).AppendTo(records)
		}
		batch := (&kmsg.RecordBatch{
			FirstOffset: first, LastOffsetDelta: span - 1, ProducerID: producer, Attributes: attributes,
			Length: int32(49 + len(records)), Magic: 2, NumRecords: int32(len(deltas)), Records: records,
		}).AppendTo(nil)
		binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
		batches = append(batches, batch...)
	}
	const marker = transactionalBit | controlBit
	add(0, 2, 1, transactionalBit, 0, 1) // the fetch begins within it
	add(2, 1, 1, marker, 0)
	add(3, 1, 1, transactionalBit, 0) // aborted
	add(4, 1, 2, transactionalBit, 0)
	add(5, 1, 2, marker, 0)
	add(6, 1, 1, transactionalBit, 0) // aborted
	add(7, 1, 1, marker, 0)
	add(8, 1, 1, transactionalBit, 0)
	add(9, 1, 1, marker, 0)
	add(10, 5, -1, 0, 1, 3) // compacted
	add(20, 5, -1, 0)       // compacted to nothing
	add(25, 1, -1, 0, 0)    // it lacks its end
	for _, maxBytes := range []int{1, pageBytes} {
		f := fetched{batches: batches[:len(batches)-1], aborted: []abortedTransaction{{producer: 1, first: 3}}}
		var offsets []int64
		u := f.unpack(1, 0)
		for !u.done() {
			p, err := u.page(maxBytes)
			ok(t, err)
			for _, record := range p.records {
				offsets = append(offsets, record.Offset)
			}
		}
		if !reflect.DeepEqual(offsets, []int64{1, 4, 8, 11, 13}) || u.offset != 25 {
			t.Errorf("pages of %d bytes hold %v, and end at %d", maxBytes, offsets, u.offset)
		}
	}
}

// FuzzUnpack gives any records a sound CRC, since Kafka stores what a producer has sealed in that way.
func FuzzUnpack(f *testing.F) {
	record := (&kmsg.Record{Length: 11, Value: []byte("v"), Headers: []kmsg.Header{{Key: "h", Value: []byte("v")}}}).AppendTo(nil)
	for codec := range int16(6) {
		f.Add(record, codec, int32(1))
		f.Add(record, codec, int32(2))
	}
	f.Fuzz(func(t *testing.T, records []byte, attributes int16, count int32) {
		batch := (&kmsg.RecordBatch{
			Length: int32(49 + len(records)), Magic: 2, Attributes: attributes, NumRecords: count, Records: records,
		}).AppendTo(nil)
		binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
		for u := (fetched{batches: batch}).unpack(0, 1<<20); !u.done(); {
			p, err := u.page(100)
			if err != nil {
				if len(p.records) > 0 || !isAny(err, errDamaged, errTooLarge) {
					t.Errorf("got %d records and %v", len(p.records), err)
				}
				return
			}
		}
	})
}
