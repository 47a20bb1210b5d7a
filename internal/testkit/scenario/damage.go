package scenario

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
)

// The byte offsets of a record batch's fields.
const (
	lengthAt, magicAt, crcAt, attributesAt, countAt, recordsAt = 8, 16, 17, 21, 57, 61
)

// Each of the damages corrupts a batch that contains its name. All but the first leave a valid checksum.
var damages = map[string]func(batch []byte){
	"bad-crc":  func(b []byte) { b[len(b)-2]++ },
	"bad-gzip": func(b []byte) { b[attributesAt+1] |= 1; fixChecksum(b) },
	"cut-gzip": func(b []byte) { // it fails as a cut connection does
		b[attributesAt+1] |= 1
		copy(b[recordsAt:], "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x00\x01\xff\xff\x00\x00")
		fixChecksum(b)
	},
	"bad-count": func(b []byte) { b[countAt+3] += 5; fixChecksum(b) },
}

func checksum(batch []byte) uint32 {
	return crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli))
}

func fixChecksum(batch []byte) { binary.BigEndian.PutUint32(batch[crcAt:], checksum(batch)) }

// proxy stands between a client and the broker. It damages batches, and cuts off each answer that holds "cut-line".
type proxy struct{ healed atomic.Bool }

func (p *proxy) before(kafka ehs.Kafka) ehs.Kafka {
	configure := kafka.Configure
	kafka.Configure = func(c *sarama.Config) {
		configure(c)
		c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, p
	}
	return kafka
}

func (p *proxy) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address) //nolint:noctx // sarama's Dialer takes none
	return &proxied{Conn: conn, proxy: p}, err
}

type proxied struct {
	net.Conn
	*proxy
	answer bytes.Buffer
	cut    bool
}

func (c *proxied) Read(into []byte) (int, error) {
	if c.answer.Len() == 0 && !c.cut {
		if _, err := io.CopyN(&c.answer, c.Conn, 4); err != nil {
			return 0, err
		}
		if _, err := io.CopyN(&c.answer, c.Conn, int64(binary.BigEndian.Uint32(c.answer.Bytes()))); err != nil {
			return 0, err
		}
		if !c.healed.Load() {
			corrupt(c.answer.Bytes())
			c.cut = bytes.Contains(c.answer.Bytes(), []byte("cut-line"))
			if c.cut {
				c.answer.Truncate(c.answer.Len() - 5)
			}
		}
	}
	return c.answer.Read(into)
}

func corrupt(answer []byte) {
	for ; len(answer) > recordsAt; answer = answer[1:] {
		size := lengthAt + 4 + int(binary.BigEndian.Uint32(answer[lengthAt:]))
		if answer[magicAt] != 2 || size <= recordsAt || size > len(answer) ||
			checksum(answer[:size]) != binary.BigEndian.Uint32(answer[crcAt:]) {
			continue
		}
		for name, damage := range damages {
			if bytes.Contains(answer[:size], []byte(name)) {
				damage(answer[:size])
			}
		}
	}
}

// batcher writes the records of each call as one batch.
type batcher struct {
	*world
	*kgo.Client
	topic   string
	pending *unpartitioned
}

// unpartitioned counts the records that are in no batch yet.
type unpartitioned struct{ sync.WaitGroup }

func (u *unpartitioned) OnProduceRecordPartitioned(*kgo.Record, int32) { u.Done() }

func (w *world) batcher(topic string, options ...kgo.Opt) batcher {
	pending := &unpartitioned{}
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(w.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ManualFlushing(), kgo.WithHooks(pending))...)
	w.ok(err)
	w.Cleanup(client.Close)
	return batcher{w, client, topic, pending}
}

// write takes a new client, since the last flush of a used one can still be running, and take half of the batch.
func (b batcher) write(partition int32, values ...string) {
	b.batcher(b.topic).flush(partition, values...)
}

// flush makes each value a report, which a business service reads as well as intake does.
func (b batcher) flush(partition int32, values ...string) {
	var result kgo.FirstErrPromise
	b.pending.Add(len(values))
	for _, value := range values {
		record := &kgo.Record{Topic: b.topic, Partition: partition, Value: []byte(value)}
		for _, h := range report("orders", value).Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader(h))
		}
		b.Produce(b.T.Context(), record, result.Promise())
	}
	b.pending.Wait()
	b.ok(b.Flush(b.T.Context()))
	b.ok(result.Err())
}

func (b batcher) transact(end kgo.TransactionEndTry, values ...string) {
	b.ok(b.BeginTransaction())
	b.flush(0, values...)
	marker := b.ends(b.topic)[0]
	b.ok(b.EndTransaction(b.T.Context(), end))
	b.await("the marker, which Kafka writes after it has answered", func() bool { return b.ends(b.topic)[0] > marker })
}

func valuesOf(records []es.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}
