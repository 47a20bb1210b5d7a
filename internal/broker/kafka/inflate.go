package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/IBM/sarama"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/ehs/ehs/internal/jobs"
)

const (
	// smallWindow is the most that zstd needs below its three highest levels, and widestWindow what the highest does.
	smallWindow, widestWindow = 8 << 20, 128 << 20
	// snappyRatio is more than that format can reach.
	snappyRatio = 32
)

// inflater decompresses one batch after another, each as a stream.
type inflater struct {
	maxRecord int
	// packed is the size of the open batch's records, as Kafka stores them.
	packed int

	gzip gzip.Reader
	lz4  *lz4.Reader
	zstd *zstd.Decoder
}

func (in *inflater) inflate(codec sarama.CompressionCodec, packed []byte, hold func(int) error) (io.Reader, error) {
	in.packed = len(packed)
	source := bytes.NewReader(packed)
	switch codec {
	case sarama.CompressionNone:
		return source, nil
	case sarama.CompressionGZIP:
		return &in.gzip, damage(in.gzip.Reset(source))
	case sarama.CompressionLZ4:
		if in.lz4 == nil {
			in.lz4 = lz4.NewReader(nil)
		}
		in.lz4.Reset(source)
		return in.lz4, nil
	case sarama.CompressionZSTD:
		var frame zstd.Header
		if frame.Decode(packed) == nil {
			if window := max(frame.WindowSize, frame.FrameContentSize); window > smallWindow {
				if err := hold(int(min(window, widestWindow)) / jobs.Copies); err != nil {
					return nil, err
				}
			}
		}
		if in.zstd == nil {
			window := zstd.WithDecoderMaxWindow(uint64(max(in.maxRecord, widestWindow)))
			in.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), window) // the options are valid
		}
		return in.zstd, damage(in.zstd.Reset(source))
	case sarama.CompressionSnappy:
		return in.inflateSnappy(packed, hold)
	}
	return nil, damage(fmt.Errorf("its compression is number %d, which is unknown", codec))
}

// inflateSnappy inflates a whole batch. Most clients write one block, which cannot be read in parts.
func (in *inflater) inflateSnappy(packed []byte, hold func(int) error) (io.Reader, error) {
	limit := max(in.maxRecord, widestWindow)
	for ratio := 2; ; ratio *= 2 {
		size := min(ratio*len(packed), limit)
		if size > smallWindow {
			if err := hold(size / jobs.Copies); err != nil {
				return nil, err
			}
		}
		whole, err := xerial.DecodeCapped(make([]byte, 0, size), packed)
		switch cramped := errors.Is(err, xerial.ErrDstTooSmall); {
		case cramped && size == limit:
			return nil, fmt.Errorf("%w: a snappy batch decompressed to more than %d bytes", errTooLarge, limit)
		case !cramped || ratio == snappyRatio:
			return bytes.NewReader(whole), damage(err)
		}
	}
}
