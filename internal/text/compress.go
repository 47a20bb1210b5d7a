package text

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// CompressLike compresses the content in the format of stored, in which Decompress must have found a compression.
func CompressLike(stored, content []byte) []byte { return codecOf(stored).compress(content) }

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

// pooled reuses compressors, since each holds far more memory than most messages.
func pooled(create func() compressor) func([]byte) []byte {
	pool := sync.Pool{New: func() any { return create() }}
	return func(content []byte) []byte {
		var b bytes.Buffer // it never fails
		w := pool.Get().(compressor)
		w.Reset(&b)
		_, _ = w.Write(content)
		_ = w.Close()
		pool.Put(w)
		return b.Bytes()
	}
}

var (
	// ToZlib compresses with zlib.
	ToZlib = pooled(func() compressor { return zlib.NewWriter(nil) })

	toGzip         = pooled(func() compressor { return gzip.NewWriter(nil) })
	toLZ4          = pooled(func() compressor { return lz4.NewWriter(nil) })
	toSnappyFrames = pooled(func() compressor { return s2.NewWriter(nil, s2.WriterSnappyCompat(), s2.WriterConcurrency(1)) })
)

// zstdEncoder is shared. Its frames state their content's size, which some decoders need.
var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true), zstd.WithSingleSegment(true))
	return encoder
})

func toZstd(content []byte) []byte { return zstdEncoder().EncodeAll(content, nil) }

func toSnappy(content []byte) []byte {
	if len(content) == 0 { // the writer would leave out the stream's start
		return []byte(snappyMagic)
	}
	return toSnappyFrames(content)
}

func toSnappyJava(content []byte) []byte { return xerial.Encode(nil, content) }
