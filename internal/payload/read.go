package payload

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// Read decodes a key or a value that names no schema. It returns nil if the bytes read best as they are.
// It masks nothing, so it takes the bytes that the operator may see.
func Read(b []byte) *Decoded {
	r := text.Read(b)
	isJSONAfterBOM := r.Charset == text.UTF8BOM && json.Valid(r.Content)
	switch {
	case r.Problem != nil:
		return notDecompressed(r)
	case r.Compression == "" && (r.Charset == "" || text.Is(b) && !isJSONAfterBOM):
		return nil
	}
	d := &Decoded{Compression: r.Compression, Charset: r.Charset, Plain: r.Content}
	var compact bytes.Buffer
	switch {
	case r.Charset == "":
		d.JSON = `"0x` + hex.EncodeToString(r.Content) + `"`
	case json.Compact(&compact, r.Content) == nil:
		d.JSON = compact.String()
	default:
		d.JSON = asJSON(r.Content)
	}
	return d
}

func notDecompressed(r text.Reading) *Decoded {
	return &Decoded{Compression: r.Compression, Problem: fmt.Sprintf("It is compressed with %s, but %v.", r.Compression, r.Problem)}
}

// Content returns the decoded bytes: what a schema made of them, or else what they hold.
func (d *Decoded) Content() []byte {
	if d.Plain != nil {
		return d.Plain
	}
	return []byte(d.JSON)
}

// Memory returns about how many bytes it takes to decode, mask and show a record.
func Memory(r errorstate.Record) (total int) {
	const copies, ratio = 8, 256
	for _, part := range [][]byte{r.Key, r.Value} {
		size := len(part)
		if text.LooksCompressed(part) {
			size = max(size*ratio, 1<<20)
		}
		total += copies * min(size, text.MaxContent)
	}
	return total
}
