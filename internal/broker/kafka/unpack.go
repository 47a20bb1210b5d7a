package kafka

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/klauspost/compress/zstd"

	"github.com/ehs/ehs/errorstate"
)

var (
	errDamaged = errors.New("a batch cannot be decoded")
	// errTooLarge is for a batch that may be sound, and so is never skipped.
	errTooLarge  = errors.New("a compressed batch needs too much memory")
	errOldFormat = errors.New("a message has the format from before Kafka 0.11")
	errShort     = errors.New("it holds less than it states")
)

// perHeader and perRecord are what they take in memory, however small.
const perHeader, perRecord = 50, 200

type page struct {
	records []errorstate.Record
	next    int64
	// bytes is about the memory of the records.
	bytes int
}

// unpacker reads what was fetched page by page, and inflates only as much as each page holds.
type unpacker struct {
	fetched
	inflater
	// offset is that of the next record that is wanted.
	offset int64
	// hold is told before a page takes more than was asked for, and may wait.
	hold func(bytes int) error

	begun bool
	// batch is the one that is being read, from records.
	batch   batchHeader
	records *bufio.Reader
}

type batchHeader struct {
	first, last, time, maxTime, producer int64
	attributes                           int16
	// left counts the records that are still to be read.
	left int32
}

const codecBits, appendTimeBit, transactionalBit, controlBit = 0x07, 0x08, 0x10, 0x20

// unpack starts at an offset. A compressed record may take up to maxRecord bytes; zero means any number.
func (f fetched) unpack(offset int64, maxRecord int) *unpacker {
	maxRecord = cmp.Or(maxRecord, math.MaxInt32)
	return &unpacker{fetched: f, inflater: inflater{maxRecord: maxRecord}, offset: offset, hold: func(int) error { return nil }}
}

func (u *unpacker) done() bool { return u.batch.left == 0 && len(u.batches) == 0 }

// page returns the next records that fit, and at least one, without markers and aborted ones.
// With an error it returns those before the batch that has caused it.
func (u *unpacker) page(maxBytes int) (p page, err error) {
	p.next = u.offset
	for full := false; !u.done() && !full; {
		before := p
		if u.batch.left == 0 {
			err = u.openBatch()
		}
		if err == nil {
			full, err = u.readBatch(&p, maxBytes)
		}
		if err != nil {
			return before, err
		}
		u.offset = p.next
	}
	return p, nil
}

func (u *unpacker) openBatch() error {
	w := wire{rest: u.batches}
	first := w.int64()
	body, begun := wire{rest: w.take(int64(w.int32()))}, u.begun
	u.batches, u.begun, u.batch = w.rest, true, batchHeader{last: -1}
	switch {
	case w.short && begun:
		return nil // a broker sends only the first batch whole, whatever the limit
	case len(body.rest) > 4 && body.rest[4] < 2 && crc32.ChecksumIEEE(body.rest[4:]) == binary.BigEndian.Uint32(body.rest):
		return errOldFormat
	}
	body.take(4) // the leader's epoch
	format, sum := body.fixed(1), body.fixed(4)
	sound := sum == int64(crc32.Checksum(body.rest, crc32.MakeTable(crc32.Castagnoli)))
	h := batchHeader{first: first, attributes: body.int16(), last: first + int64(body.int32()), time: body.int64(), maxTime: body.int64()}
	h.producer = body.int64()
	body.take(2 + 4) // the producer's epoch and sequence
	h.left = max(body.int32(), 0)
	switch {
	case w.short || body.short:
		return damage(errShort)
	case !sound || format != 2:
		return damage(fmt.Errorf("the CRC of the one at offset %d does not match", first))
	}
	aborts := func(t abortedTransaction) bool { return t.producer == h.producer && t.first <= h.first }
	if h.attributes&controlBit != 0 {
		u.aborted = slices.DeleteFunc(u.aborted, aborts)
	}
	if h.attributes&controlBit != 0 || h.attributes&transactionalBit != 0 && slices.ContainsFunc(u.aborted, aborts) || h.last < u.offset {
		h.left = 0
	}
	if u.batch = h; h.left == 0 {
		return nil
	}
	inflated, err := u.inflate(sarama.CompressionCodec(h.attributes&codecBits), body.rest, u.hold)
	if u.records == nil {
		u.records = bufio.NewReader(nil)
	}
	u.records.Reset(inflated)
	return err
}

// readBatch adds the open batch's records to the page, until that is full.
func (u *unpacker) readBatch(p *page, maxBytes int) (full bool, _ error) {
	for h := &u.batch; h.left > 0; h.left-- {
		start, errStart := u.records.Peek(3*binary.MaxVarintLen64 + 1)
		w := wire{rest: start}
		length := w.varint()
		prefix := len(start) - len(w.rest)
		w.take(1) // attributes
		millis, offset := h.time+w.varint(), h.first+w.varint()
		if w.short || length < 0 || length > math.MaxInt32 {
			return false, damage(cmp.Or(errStart, errShort))
		}
		size, fields := prefix+int(length), len(start)-len(w.rest)
		var err error
		switch {
		case size < fields:
			err = damage(errShort)
		case offset < p.next:
			_, err = u.records.Discard(size)
			err = damage(err)
		case len(p.records) > 0 && p.bytes+size > maxBytes:
			return true, nil
		default:
			if h.attributes&appendTimeBit != 0 {
				millis = h.maxTime
			}
			record := errorstate.Record{Topic: u.topic, Partition: u.partition, Offset: offset}
			if h.time >= 0 || millis >= 0 { // -1 stands for none
				record.Timestamp = time.UnixMilli(millis)
			}
			size, err = u.readRecord(&record, size, fields, maxBytes)
			p.records, p.next, p.bytes = append(p.records, record), offset+1, p.bytes+size+perRecord
		}
		if err != nil {
			return false, err
		}
		if h.left == 1 {
			if _, err := u.records.Peek(1); err != io.EOF {
				return false, damage(cmp.Or(err, errors.New("it holds more than it states")))
			}
		}
	}
	p.next = max(p.next, u.batch.last+1)
	return false, nil
}

// readRecord reads the key, the value and the headers, which start at skip. It returns the memory that they take.
func (u *unpacker) readRecord(r *errorstate.Record, size, skip, maxBytes int) (int, error) {
	admit := func(bytes int) error {
		switch codec := sarama.CompressionCodec(u.batch.attributes & codecBits); {
		case codec != sarama.CompressionNone && bytes > u.maxRecord:
			return fmt.Errorf("%w: a record in a %s batch decompressed to more than %d bytes", errTooLarge, codec, u.maxRecord)
		case bytes > maxBytes:
			return u.hold(bytes)
		}
		return nil
	}
	if u.batch.attributes&codecBits == 0 && size > u.packed {
		return 0, damage(errShort)
	}
	if err := admit(size); err != nil {
		return 0, err
	}
	w := wire{rest: make([]byte, size)}
	if _, err := io.ReadFull(u.records, w.rest); err != nil {
		return 0, damage(err)
	}
	w.take(int64(skip))
	r.Key, r.Value = w.take(w.varint()), w.take(w.varint())
	headers := max(w.varint(), 0)
	if headers > int64(len(w.rest)/2) {
		return 0, damage(errShort)
	}
	size += int(headers) * perHeader
	if err := admit(size); err != nil {
		return 0, err
	}
	r.Headers = slices.Grow(r.Headers, int(headers))
	for range headers {
		r.Headers = append(r.Headers, errorstate.Header{Key: string(w.take(w.varint())), Value: w.take(w.varint())})
	}
	if w.short || len(w.rest) > 0 {
		return 0, damage(errors.New("a record's length is wrong"))
	}
	return size, nil
}

// damage says what a failure to read a batch means. Its EOF must not pass for that of a connection.
func damage(cause error) error {
	switch {
	case cause == nil || errors.Is(cause, errTooLarge):
		return cause
	case isAny(cause, zstd.ErrWindowSizeExceeded, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("%w: %w", errTooLarge, cause)
	case isAny(cause, io.EOF, io.ErrUnexpectedEOF):
		cause = errShort
	}
	return fmt.Errorf("%w: %w", errDamaged, cause)
}
