// Package compressed makes values as producers compress them.
package compressed

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Gzip returns the content as gzip.
func Gzip(content string) []byte { return with(gzip.NewWriter, content) }

// All returns the content in each format. A name starts with the compression's.
func All(content string) map[string][]byte {
	newZstd := func(w io.Writer) *zstd.Encoder {
		encoder, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
		return encoder
	}
	newSnappy := func(w io.Writer) *s2.Writer { return s2.NewWriter(w, s2.WriterSnappyCompat(), s2.WriterConcurrency(1)) }
	return map[string][]byte{
		"gzip": Gzip(content), "zlib": with(zlib.NewWriter, content), "lz4": with(lz4.NewWriter, content),
		"zstd as a stream": with(newZstd, content), "zstd with its size": newZstd(nil).EncodeAll([]byte(content), nil),
		"snappy in frames": with(newSnappy, content), "snappy of Java": xerial.Encode(nil, []byte(content)),
	}
}

func with[W io.WriteCloser](open func(io.Writer) W, content string) []byte {
	var b bytes.Buffer // it never fails
	w := open(&b)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return b.Bytes()
}
