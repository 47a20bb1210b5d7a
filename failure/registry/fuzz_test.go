package registry_test

import (
	"bytes"
	"compress/zlib"
	"errors"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/ehs/ehs/failure/registry"
)

const maxInflated = 32 << 20

func zlibFrame(body []byte) []byte {
	framed := bytes.NewBuffer(append([]byte{3, 5}, uuid.Max[:]...))
	w, _ := zlib.NewWriterLevel(framed, zlib.BestSpeed)
	_, _ = w.Write(body)
	_ = w.Close()
	return framed.Bytes()
}

func FuzzUnframe(f *testing.F) {
	for _, seed := range [][]byte{
		{}, {0, 0, 0, 1}, registry.ID{Number: 7}.Frame(nil),
		registry.ID{Framing: registry.ConfluentGUID, UUID: uuid.Max}.Frame([]byte("a")),
		registry.ID{Framing: registry.Glue}.Frame([]byte("a")), zlibFrame([]byte("body")), zlibFrame([]byte("body"))[:24],
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, framed []byte) {
		id, body, err := registry.Unframe(framed)
		switch compressed := bytes.HasPrefix(framed, []byte{3, 5}); {
		case err != nil && (body != nil || !compressed && !errors.Is(err, registry.ErrUnframed)), len(body) > maxInflated:
			t.Errorf("%q: %d bytes and %v", framed, len(body), err)
		case err == nil && !compressed && !bytes.Equal(id.Frame(body), framed):
			t.Errorf("%q is framed again as %q", framed, id.Frame(body))
		}
		if id, body, err := registry.Unframe(zlibFrame(framed)); err != nil || id.UUID != uuid.Max || !bytes.Equal(body, framed) {
			t.Errorf("%q, compressed, came back as %q, %v", framed, body, err)
		}
	})
}

func TestAGlueFrameInflatesUpToItsLimit(t *testing.T) {
	zeros := make([]byte, maxInflated+1)
	if _, body, err := registry.Unframe(zlibFrame(zeros[1:])); err != nil || len(body) != maxInflated {
		t.Errorf("at the limit: %d bytes and %v", len(body), err)
	}
	if _, _, err := registry.Unframe(zlibFrame(zeros)); err == nil || !strings.Contains(err.Error(), "limit of 32 MiB") {
		t.Errorf("past the limit: %v", err)
	}
}
