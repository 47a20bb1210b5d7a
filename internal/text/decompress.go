package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// MaxContent is the most bytes that a key or a value is decompressed to.
const MaxContent = 8 << 20

const snappyMagic = "\xff\x06\x00\x00sNaPpY"

var errTooLarge = errors.New("too large")

type codec struct {
	name       string
	magics     []string
	decompress func([]byte) ([]byte, error)
	compress   func([]byte) []byte
}

var codecs = []codec{
	{"gzip", []string{"\x1f\x8b\x08"}, fromGzip, toGzip},
	{"zlib", []string{"x\x01", "x^", "x\x9c", "x\xda"}, fromZlib, ToZlib},
	{"zstd", []string{"\x28\xb5\x2f\xfd"}, fromZstd, toZstd},
	{"lz4", []string{"\x04\x22\x4d\x18"}, fromLZ4, toLZ4},
	{"snappy", []string{snappyMagic}, fromSnappy, toSnappy},
	{"snappy", []string{"\x82SNAPPY\x00"}, fromSnappyJava, toSnappyJava},
}

func codecOf(b []byte) *codec {
	for i, c := range codecs {
		if slices.ContainsFunc(c.magics, func(magic string) bool { return bytes.HasPrefix(b, []byte(magic)) }) {
			return &codecs[i]
		}
	}
	return nil
}

// LooksCompressed reports whether the first bytes name a compression.
func LooksCompressed(b []byte) bool { return codecOf(b) != nil }

// Decompress undoes a compression that the first bytes name. It sets no Charset.
func Decompress(b []byte) Reading {
	r := decompressOnce(b)
	if r.Compression != "" && r.Problem == nil && decompressOnce(r.Content).Compression != "" {
		return Reading{Content: b, Compression: r.Compression, Problem: errors.New("it is compressed more than once")}
	}
	return r
}

func decompressOnce(b []byte) Reading {
	c := codecOf(b)
	if c == nil {
		return Reading{Content: b}
	}
	content, err := c.decompress(b)
	switch {
	case err == nil:
		return Reading{Content: content, Compression: c.name}
	case errors.Is(err, errTooLarge):
		err = fmt.Errorf("it needs more than the limit of %d MiB", MaxContent>>20)
	case c.name == "zlib": // any bytes can start with its two
		return Reading{Content: b}
	default:
		err = errors.New("it is damaged or incomplete") // a library's error could quote the bytes
	}
	return Reading{Content: b, Compression: c.name, Problem: err}
}

func readAll(r io.Reader, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(r, MaxContent+1))
	if len(content) > MaxContent {
		return nil, errTooLarge
	}
	return content, err
}

func fromGzip(b []byte) ([]byte, error) { return readAll(gzip.NewReader(bytes.NewReader(b))) }

func fromZlib(b []byte) ([]byte, error) { return readAll(zlib.NewReader(bytes.NewReader(b))) }

func fromLZ4(b []byte) ([]byte, error) { return readAll(lz4.NewReader(bytes.NewReader(b)), nil) }

// zstdDecoder is shared. It starts no goroutine, and refuses a frame whose window or content is over the limit.
var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxContent)) // only a bad option fails
	return decoder
})

func fromZstd(b []byte) ([]byte, error) {
	content, err := zstdDecoder().DecodeAll(b, []byte{})
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return nil, errTooLarge
	}
	return content, err
}

func fromSnappy(b []byte) ([]byte, error) {
	const maxBlock = 64 << 10
	return readAll(s2.NewReader(bytes.NewReader(b), s2.ReaderMaxBlockSize(maxBlock)), nil)
}

func fromSnappyJava(b []byte) ([]byte, error) {
	const maxRatio = 22 // three bytes copy at most 64
	room := min(maxRatio*len(b), MaxContent)
	content, err := xerial.DecodeCapped(make([]byte, 0, room), b)
	if errors.Is(err, xerial.ErrDstTooSmall) && room == MaxContent {
		return nil, errTooLarge
	}
	return content, err
}
