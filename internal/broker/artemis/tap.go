package artemis

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/Azure/go-amqp"
	"golang.org/x/sync/semaphore"
)

const (
	// maxMessage is intake's limit for an original.
	maxMessage = 32 << 20
	// prefetchBytes is how much may have arrived and not be stored yet, unless it is one message.
	prefetchBytes = 2 << 20
	// keptOfLarge is the part of a message above maxMessage that is kept, for its properties.
	keptOfLarge = 64 << 10
	// maxFrame is well above the size that go-amqp agrees to.
	maxFrame                                 = 1 << 20
	frameHeaderSize                          = 8
	handleField, moreField, abortedField     = 0, 5, 9
	transferPerformative, detachPerformative = 0x14, 0x16
	protocolHeader, dataOf8B                 = "AMQP", "\x00\x53\x75\xa0\x08"
)

// tap takes the messages out of the frames that go-amqp reads, and gives it a number in place of each. Left to itself, go-amqp
// drops the link at every message that it cannot decode, such as one with a char, and bounds its prefetch only by count.
type tap struct {
	net.Conn
	// waiting ends with Close, at the latest.
	waiting context.Context //nolint:containedctx // Read takes none
	cancel  context.CancelFunc
	in      *bufio.Reader
	// frame is the rest of what Read is handing over.
	frame []byte
	// partial has the message that is arriving on each link.
	partial  map[string]rawMessage
	count    uint64
	complete sync.Map // of number to rawMessage
	room     *semaphore.Weighted
}

// rawMessage is encoded. Its bytes are cut if its size is above maxMessage.
type rawMessage struct {
	bytes []byte
	size  int
}

func (m rawMessage) weight() int64 { return int64(min(len(m.bytes), prefetchBytes)) }

func newTap(ctx context.Context, socket net.Conn) *tap {
	ctx, cancel := context.WithCancel(ctx)
	return &tap{
		Conn: socket, waiting: ctx, cancel: cancel, in: bufio.NewReaderSize(socket, 64<<10),
		partial: map[string]rawMessage{}, room: semaphore.NewWeighted(prefetchBytes),
	}
}

// take returns the message that go-amqp's stands for. It counts as prefetched until it is released.
func (t *tap) take(number *amqp.Message) rawMessage {
	message, _ := t.complete.LoadAndDelete(string(number.GetData()))
	raw, _ := message.(rawMessage)
	return raw
}

func (t *tap) release(m rawMessage) { t.room.Release(m.weight()) }

// Close also ends a Read that waits for room, since go-amqp waits for that Read when it closes.
func (t *tap) Close() error {
	t.cancel()
	return t.Conn.Close()
}

func (t *tap) Read(p []byte) (n int, err error) {
	if len(t.frame) == 0 {
		if t.frame, err = t.nextFrame(); err != nil {
			return 0, err
		}
	}
	n = copy(p, t.frame)
	t.frame = t.frame[n:]
	return n, nil
}

func (t *tap) nextFrame() ([]byte, error) {
	header, err := t.in.Peek(frameHeaderSize)
	if err != nil {
		return nil, err
	}
	size, bodyAt := int(binary.BigEndian.Uint32(header)), 4*int(header[4])
	if bytes.HasPrefix(header, []byte(protocolHeader)) {
		size, bodyAt = frameHeaderSize, frameHeaderSize
	} else if size > maxFrame || bodyAt < frameHeaderSize || bodyAt > size {
		return nil, fmt.Errorf("the answer is not AMQP: %q", header)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(t.in, frame); err != nil || size == bodyAt {
		return frame, err
	}
	performative, payload, err := cut(frame[bodyAt:])
	code, list := performative.described()
	if err != nil || code != transferPerformative && code != detachPerformative {
		return frame, err
	}
	fields, err := list.items()
	if err != nil || len(fields) == 0 {
		return nil, errors.New("a frame names no link")
	}
	if code == detachPerformative || len(fields) > abortedField && fields[abortedField].isTrue() {
		delete(t.partial, string(fields[handleField])) // the next message with this handle starts anew
		return frame, nil
	}
	number, err := t.collect(fields, payload)
	frame = append(frame[:size-len(payload)], number...)
	binary.BigEndian.PutUint32(frame, uint32(len(frame))) //nolint:gosec // at most maxFrame and a few bytes
	return frame, err
}

// collect adds a transfer to its message. After the last one, it waits for room and returns the section that holds the number.
func (t *tap) collect(fields []encoded, payload []byte) ([]byte, error) {
	link := string(fields[handleField])
	m := t.partial[link]
	switch m.size += len(payload); {
	case m.size <= maxMessage:
		m.bytes = append(m.bytes, payload...)
	case len(m.bytes) > keptOfLarge:
		m.bytes = slices.Clone(m.bytes[:keptOfLarge])
	}
	t.partial[link] = m
	if len(fields) > moreField && fields[moreField].isTrue() {
		return nil, nil
	}
	delete(t.partial, link)
	t.count++
	number := binary.BigEndian.AppendUint64(nil, t.count)
	t.complete.Store(string(number), m)
	return append([]byte(dataOf8B), number...), t.room.Acquire(t.waiting, m.weight())
}
