package kafka

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"sync/atomic"

	"github.com/IBM/sarama"
)

// sarama inflates all that a fetch brings at once, and can limit that only for the whole process. So a client that
// fetches for itself has connections which hand sarama each answer sealed, as the value of one plain message.

// sealFetches is for connect. It makes the client fit for fetchPartitions, and unfit for sarama's consumers.
// It moves TLS into the dialer, since an answer has to be sealed after it is decrypted.
func sealFetches(c *sarama.Config) {
	d := sealingDialer{dial: c.Net.Proxy.Dialer.Dial}
	if c.Net.TLS.Enable {
		d.tls = cmp.Or(c.Net.TLS.Config, &tls.Config{MinVersion: tls.VersionTLS12})
	}
	c.Net.Proxy.Dialer, c.Net.TLS.Enable, c.Net.TLS.Config = d, false, nil
}

type sealingDialer struct {
	dial func(network, address string) (net.Conn, error)
	tls  *tls.Config
}

func (d sealingDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := d.dial(network, address)
	if err != nil {
		return nil, err
	}
	if config := d.tls.Clone(); config != nil {
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(address)
		}
		conn = tls.Client(conn, config)
	}
	return &sealingConn{Conn: conn}, nil
}

// sealingConn relies on each request being one Write, which follows the last answer: Net.MaxOpenRequests is 1.
type sealingConn struct {
	net.Conn
	// fetching is the version of the fetch whose answer comes next, or 0.
	fetching atomic.Int32
	sealed   net.Buffers
}

func (c *sealingConn) Write(request []byte) (int, error) {
	const fetchKey = "\x00\x01\x00" // and the high byte of its version
	if len(request) >= 8 && string(request[4:7]) == fetchKey {
		c.fetching.Store(int32(request[7]))
	}
	return c.Conn.Write(request)
}

func (c *sealingConn) Read(b []byte) (int, error) {
	if version := c.fetching.Swap(0); version > 0 {
		var size int32
		if err := binary.Read(c.Conn, binary.BigEndian, &size); err != nil {
			return 0, err
		}
		if size < 8 || size > sarama.MaxResponseSize {
			return 0, fmt.Errorf("the broker answers a fetch with %d bytes, and the limit is %d", size, sarama.MaxResponseSize)
		}
		answer := make([]byte, size)
		if _, err := io.ReadFull(c.Conn, answer); err != nil {
			return 0, err
		}
		c.sealed = seal(answer, version)
	}
	if len(c.sealed) == 0 {
		return c.Conn.Read(b)
	}
	n, _ := c.sealed.Read(b)
	return n, nil
}

// seal returns an answer with one nameless partition, which has one message in Kafka's oldest format.
func seal(answer []byte, version int32) net.Buffers {
	put := func(b []byte, n int) []byte { return binary.BigEndian.AppendUint32(b, uint32(n)) } //nolint:gosec // a size, or -1
	zeros := func(b []byte, n int) []byte { return append(b, make([]byte, n)...) }
	message := put(put(zeros(nil, 2), -1), len(answer)) // format and attributes, no key, the value's size
	size := 4 + len(message) + len(answer)

	head := bytes.Clone(answer[:8]) // the correlation id and the throttle time
	if version >= 7 {
		head = zeros(head, 2+4) // error and session
	}
	head = put(zeros(put(head, 1), 2), 1) // one topic, its name, one partition
	head = zeros(head, 4+2+8+8+4)         // its number, error, two ends, and no aborted transactions
	if version >= 5 {
		head = zeros(head, 8) // its start
	}
	head = put(zeros(put(head, 8+4+size), 8), size) // the size of all messages, and this one's offset and size
	head = binary.BigEndian.AppendUint32(head, crc32.Update(crc32.ChecksumIEEE(message), crc32.IEEETable, answer))
	return net.Buffers{put(nil, len(head)+len(message)+len(answer)), head, message, answer}
}

// fetched is what a fetch has brought of one partition.
type fetched struct {
	topicPartition
	err sarama.KError
	// end is the offset after the last record, and stable that of the first open transaction, or else the end.
	end, stable int64
	aborted     []abortedTransaction
	// batches are as Kafka stores them. The last may lack its end.
	batches []byte
}

type abortedTransaction struct{ producer, first int64 }

// fetchPartitions sends a request of version 4 to 10. A broker that throttles may answer for no partition.
func fetchPartitions(leader *sarama.Broker, request *sarama.FetchRequest) (all []fetched, _ error) {
	response, err := leader.Fetch(request)
	if err != nil {
		return nil, err
	}
	seal := response.GetBlock("", 0)
	if seal == nil || len(seal.RecordsSet) != 1 || seal.RecordsSet[0].MsgSet == nil {
		return nil, errors.New("the answer to a fetch is not sealed")
	}
	w := wire{rest: seal.RecordsSet[0].MsgSet.Messages[0].Msg.Value}
	w.take(4 + 4)
	if response.Version >= 7 {
		if code := sarama.KError(w.int16()); code != sarama.ErrNoError {
			return nil, code
		}
		w.take(4)
	}
	for topics := w.int32(); topics > 0 && !w.short; topics-- {
		topic := string(w.take(int64(w.int16())))
		for partitions := w.int32(); partitions > 0 && !w.short; partitions-- {
			f := fetched{topicPartition: topicPartition{topic, w.int32()}, err: sarama.KError(w.int16()), end: w.int64(), stable: w.int64()}
			if f.stable < 0 {
				f.stable = f.end
			}
			if response.Version >= 5 {
				w.take(8)
			}
			for aborted := w.int32(); aborted > 0 && !w.short; aborted-- {
				f.aborted = append(f.aborted, abortedTransaction{w.int64(), w.int64()})
			}
			f.batches = w.take(int64(w.int32()))
			all = append(all, f)
		}
	}
	if w.short {
		return nil, sarama.ErrIncompleteResponse
	}
	return all, nil
}

// wire reads the fields of Kafka's protocol. Past the end it is short, and gives zeros.
type wire struct {
	rest  []byte
	short bool
}

// take returns nil for a negative size, which stands for null.
func (w *wire) take(n int64) (taken []byte) {
	if n > int64(len(w.rest)) {
		w.rest, w.short = nil, true
	} else if n >= 0 {
		taken, w.rest = w.rest[:n:n], w.rest[n:]
	}
	return taken
}

func (w *wire) fixed(size int64) (n int64) {
	for _, b := range w.take(size) {
		n = n<<8 | int64(b)
	}
	return n
}

func (w *wire) int16() int16 { return int16(w.fixed(2)) } //nolint:gosec // it has two bytes
func (w *wire) int32() int32 { return int32(w.fixed(4)) } //nolint:gosec // it has four bytes
func (w *wire) int64() int64 { return w.fixed(8) }

func (w *wire) varint() int64 {
	n, size := binary.Varint(w.rest)
	if size <= 0 {
		w.rest, w.short = nil, true
		return 0
	}
	w.rest = w.rest[size:]
	return n
}
