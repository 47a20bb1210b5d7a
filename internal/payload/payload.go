// Package payload reads a message's bytes, with their registered schema if they name one, and masks them.
package payload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/text"
)

// schemaWait is how long decoding a message waits for its schemas.
const schemaWait = 3 * time.Second

// Decoded is a key or a value as JSON.
type Decoded struct {
	// JSON is for people. It is empty if there is a Problem.
	JSON string `json:"json,omitempty"`
	// AvroJSON is Avro's own JSON encoding, indented, for an Avro payload.
	AvroJSON string `json:"-"`
	// Plain is the content of bytes that name no schema. Unless it is JSON itself, JSON holds it as a string.
	Plain []byte `json:"-"`
	// Compression is what the producer compressed it with. Charset is set if Plain is text.
	Compression string `json:"compression,omitempty"`
	Charset     string `json:"charset,omitempty"`
	// SchemaType, SchemaID and SchemaName say what it was decoded with.
	SchemaType registry.Type `json:"schemaType,omitempty"`
	SchemaID   string        `json:"schemaId,omitempty"`
	SchemaName string        `json:"schemaName,omitempty"`
	// Problem says why the bytes could not be decoded. It quotes none of them but the schema's id.
	Problem string `json:"problem,omitempty"`
	// Unavailable means that the Problem is caused by the registry, and may be temporary.
	Unavailable bool `json:"-"`
	// Withheld means that bytes were left out, as the Style asked.
	Withheld bool `json:"-"`
}

// Style holds the options for decoding a message.
type Style struct {
	AvroJSON bool
	// ForMasking leaves out what no redactor could read: bytes that are not text, and an id that named no schema.
	ForMasking bool
}

// Session decodes the messages of one request, so that it waits for a failing registry only once.
// It is for one goroutine.
type Session struct {
	renderer *Renderer
	failed   map[schemaKey]error
	// slow holds the clusters whose registries ran out of time.
	slow map[string]bool
}

// Session starts a Session. A nil Renderer has no registry.
func (r *Renderer) Session() *Session {
	if r == nil {
		r = NewRenderer(nil)
	}
	return &Session{r, map[schemaKey]error{}, map[string]bool{}}
}

// Decode returns nil for a key or a value that names no schema, unless it cannot be decompressed.
func (s *Session) Decode(ctx context.Context, event errorstate.CausingEvent, style Style) (key, value *Decoded) {
	ctx, cancel := context.WithTimeout(ctx, schemaWait)
	defer cancel()
	if isEncrypted(event.Record) {
		value = &Decoded{Problem: "It is encrypted."}
	} else {
		value = s.decodePart(ctx, event, "value", event.Value, style)
	}
	return s.decodePart(ctx, event, "key", event.Key, style), value
}

func isEncrypted(record errorstate.Record) bool {
	flag, _ := record.Header("jeap_encrypted_value")
	return flag == "\x01" && len(record.Value) > 0
}

func (s *Session) decodePart(ctx context.Context, event errorstate.CausingEvent, part string, b []byte, style Style) *Decoded {
	r := text.Decompress(b)
	if r.Problem != nil {
		return notDecompressed(r)
	}
	f, found := frameOf(event.Record, part, r.Content)
	if !found {
		return nil
	}
	d := s.decode(ctx, schemaKey{event.Cluster, event.Topic + "-" + part, f.id}, f, style)
	if d != nil {
		d.Compression = r.Compression
	}
	return d
}

// frame is a key or a value, apart from its schema's id.
type frame struct {
	id   registry.ID
	body []byte
	// inHeader means that a header named the schema, followed by indexes.
	inHeader   bool
	indexes    []byte
	unframeErr error
	// likely means that the first bytes are probably a schema's id, and do not only look like one.
	likely bool
}

func frameOf(record errorstate.Record, part string, content []byte) (f frame, found bool) {
	if content == nil {
		return f, false
	}
	if header, _ := record.Header("__" + part + "_schema_id"); header != "" {
		if id, indexes, err := registry.Unframe([]byte(header)); err == nil {
			return frame{id: id, body: content, inHeader: true, indexes: indexes, likely: true}, true
		}
	}
	f.id, f.body, f.unframeErr = registry.Unframe(content)
	switch f.id.Framing {
	case registry.ConfluentNumber:
		// Registries count up from 1. Eight bytes are most often a number, such as a time.
		f.likely = f.id.Number < 1<<24 && len(content) != 8
	case registry.Glue:
		f.likely = f.id.UUID.Version() == 4
	}
	return f, !errors.Is(f.unframeErr, registry.ErrUnframed) && f.id != registry.ID{}
}

func (s *Session) decode(ctx context.Context, key schemaKey, f frame, style Style) *Decoded {
	schema, err := s.schema(ctx, key)
	if err != nil {
		return describeMissingSchema(f, err, style)
	}
	return schema.decode(f, style)
}

// decode returns nil for bytes that only start like the schema's id.
func (c *compiled) decode(f frame, style Style) *Decoded {
	d := &Decoded{SchemaType: c.language, SchemaID: f.id.String()}
	if err := c.render(d, f, style); err != nil {
		if !f.likely && f.id.Framing == registry.ConfluentNumber {
			return nil
		}
		d.JSON, d.AvroJSON, d.Problem = "", "", fmt.Sprintf("It cannot be read with schema %s: %v.", f.id, err)
	}
	return d
}

func (s *Session) schema(ctx context.Context, key schemaKey) (*compiled, error) {
	if schema := s.renderer.schemas.Get(key); schema != nil {
		return schema.Value(), nil
	}
	if s.slow[key.cluster] {
		return nil, errSlow
	}
	if err := s.failed[key]; err != nil {
		return nil, err
	}
	schema, err := s.renderer.load(ctx, key)
	s.slow[key.cluster] = errors.Is(err, errSlow)
	if err != nil && !isMissing(err) {
		s.failed[key] = err
	}
	return schema, err
}

func isMissing(err error) bool {
	return errors.Is(err, errNoRegistry) || errors.Is(err, registry.ErrNotFound)
}

// describeMissingSchema explains why a schema could not be loaded. Any bytes can start like an id,
// so it returns nil if the schema does not exist and the id is unlikely.
func describeMissingSchema(f frame, err error, style Style) *Decoded {
	name, cause := "schema "+f.id.String(), ": "+err.Error()
	if style.ForMasking {
		name, cause = "a schema", ""
	}
	switch {
	case !isMissing(err):
		return &Decoded{Problem: "It seems to name " + name + ", but the schema registry fails" + cause + ".", Unavailable: true}
	case !f.likely:
		return nil
	case errors.Is(err, registry.ErrAmbiguous):
		return &Decoded{Problem: "It seems to name " + name + ", but several contexts of the registry use that id. " +
			"End the registry's URL in /contexts/.name to choose one."}
	case errors.Is(err, errNoRegistry):
		return &Decoded{Problem: "It seems to name " + name + ", but no schema registry is set up for its cluster."}
	}
	return &Decoded{Problem: "It seems to name " + name + ", but the registry does not have that, or all that it refers to."}
}
