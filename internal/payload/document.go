package payload

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/text"
)

// ErrUnavailable is wrapped when the registry fails for now, so that a caller can try again.
var ErrUnavailable = errors.New("the schema registry is unavailable")

// Document is a key or a value in the form in which people edit it. It is not masked.
type Document struct {
	// Text is valid UTF-8.
	Text string
	// JSON means that Text is JSON and an edit must be too: it is a schema's value, or a plain JSON object or array.
	JSON bool
	// Format is for people: "Avro", "Protobuf", "JSON Schema", "JSON" or "text".
	Format string

	// stored is the key or the value, and content the same without the producer's compression.
	stored, content []byte
	compressed      bool
	// Without a schema, the frame's body is all of the content.
	frame  frame
	schema *compiled
}

var formats = map[registry.Type]string{registry.Avro: "Avro", registry.Protobuf: "Protobuf", registry.JSON: "JSON Schema"}

// Document opens the part "key" or "value" for editing. Its errors are sentences for an operator.
func (s *Session) Document(ctx context.Context, event errorstate.CausingEvent, part string) (Document, error) {
	stored := event.Value
	switch {
	case part == "key":
		stored = event.Key
	case part != "value":
		return Document{}, refuse("Only a key or a value can be edited.")
	case isEncrypted(event.Record):
		return Document{}, unreadable(part, &Decoded{Problem: "It is encrypted."})
	}
	r := text.Decompress(stored)
	if r.Problem != nil {
		return Document{}, unreadable(part, notDecompressed(r))
	}
	d := Document{stored: stored, content: r.Content, compressed: r.Compression != "", frame: frame{body: r.Content}}
	if f, found := frameOf(event.Record, part, r.Content); found {
		schema, decoded := s.open(ctx, schemaKey{event.Cluster, event.Topic + "-" + part, f.id}, f)
		switch {
		case decoded == nil:
		case decoded.Problem == "":
			d.frame, d.schema = f, schema
			d.Text, d.JSON, d.Format = decoded.JSON, true, formats[schema.language]
			if schema.language == registry.JSON {
				content, _ := text.Decode(f.body)
				d.Text = string(content)
			}
			return d, nil
		case len(stored) > 0 || decoded.Unavailable:
			return Document{}, unreadable(part, decoded)
		}
	}
	content, charset := text.Decode(r.Content)
	if charset == "" {
		return Document{}, unreadable(part, &Decoded{Problem: "It is binary, and names no schema."})
	}
	d.Text, d.Format = string(content), "text"
	if json.Valid(content) && strings.ContainsAny(strings.TrimSpace(d.Text)[:1], "{[") {
		d.JSON, d.Format = true, "JSON"
	}
	return d, nil
}

// open is like decode, and also returns the schema.
func (s *Session) open(ctx context.Context, key schemaKey, f frame) (*compiled, *Decoded) {
	ctx, cancel := context.WithTimeout(ctx, schemaWait)
	defer cancel()
	schema, err := s.schema(ctx, key)
	if err != nil {
		return nil, describeMissingSchema(f, err, Style{ForMasking: true}) // an id that names nothing could be a masked value
	}
	return schema, schema.decode(f, Style{})
}

func unreadable(part string, d *Decoded) error {
	r := refuse("The %s cannot be edited as text. %s", part, d.Problem)
	if d.Unavailable {
		r.cause = ErrUnavailable
	}
	return r
}

// Encode returns the stored bytes with the changes from Text to edited. Its errors are sentences for an operator.
// They quote no value, but their JSON Pointers hold the names of members, among them a map's keys.
func (d Document) Encode(edited string) ([]byte, error) {
	if edited == d.Text {
		return bytes.Clone(d.stored), nil
	}
	b, err := d.encode(edited)
	if err != nil {
		return nil, asRefusal(err)
	}
	return b, nil
}

func (d Document) encode(edited string) (_ []byte, err error) {
	defer recoverAsError(&err)
	body, err := d.encodeBody(edited)
	switch {
	case err != nil:
		return nil, err
	case bytes.Equal(body, d.frame.body):
		return bytes.Clone(d.stored), nil
	}
	content := d.addFrame(body)
	if !d.compressed {
		return content, nil
	}
	if len(content) > text.MaxContent {
		return nil, errLargeBody
	}
	return text.CompressLike(d.stored, content), nil
}

func (d Document) encodeBody(edited string) ([]byte, error) {
	if !utf8.ValidString(edited) {
		return nil, refuse("The new value is not valid UTF-8.")
	}
	if d.schema != nil && d.schema.edit != nil {
		return d.encodeBinary(edited)
	}
	body, err := encodeText(d.frame.body, edited)
	switch {
	case err != nil:
		return nil, err
	case len(body) > max(maxBody, len(d.frame.body)): // plain text is read at any size
		return nil, errLargeBody
	case d.schema != nil:
		return body, d.schema.validate(edited)
	case d.JSON:
		return body, checkSyntax(edited)
	}
	return body, nil
}

func (d Document) encodeBinary(edited string) ([]byte, error) {
	tree, err := parseTree(edited)
	if err == nil {
		err = tree.walk(checkCharacters)
	}
	if err != nil {
		return nil, err
	}
	old, err := parseTree(d.Text)
	if err != nil || same(old, tree) {
		return d.frame.body, err
	}
	f := d.frame
	f.body, err = d.schema.edit(f, old, tree)
	if err != nil {
		return nil, err
	}
	// Reading it back applies the limits of reading, so that what is sent can be shown.
	return f.body, d.schema.render(&Decoded{}, f, Style{})
}

// addFrame puts the original's schema id before the body. The result is never nil, which would be a tombstone.
func (d Document) addFrame(body []byte) []byte {
	if d.schema == nil || d.frame.inHeader {
		return append([]byte{}, body...)
	}
	plain := d.frame.id.Frame(nil)
	prefix := d.content[:len(plain)]
	if !bytes.Equal(prefix, plain) { // only Glue's mark for zlib makes them differ
		body = text.ToZlib(body)
	}
	return slices.Concat(prefix, body)
}
