// Package redact masks what some operators must not see.
package redact

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// Redactor masks content before it is shown, searched, downloaded, exported or
// put in a task. A resend never passes through it.
type Redactor interface {
	// Redact is called from several goroutines, with bytes that it may change.
	// Where only a text is shown, the other fields are empty. If it panics, all is hidden.
	Redact(Content) Content
}

// RedactorFunc makes a Redactor of a function.
type RedactorFunc func(Content) Content

// Redact calls f.
func (f RedactorFunc) Redact(c Content) Content { return f(c) }

// Content is what an error can reveal.
type Content struct {
	// Service and Topic say where it comes from. Changes to them are ignored.
	// Service is empty for a text that can be about any service, such as a bulk action's reason.
	Service, Topic string

	// Key and Value are the record's bytes. If one was decoded with a schema, Redact is called again with it as JSON.
	// If what it returns is compressed, or is text in another charset than plain UTF-8, it is called again with that as UTF-8.
	Key, Value []byte
	Headers    []errorstate.Header
	// Texts are the error's message, description and stack trace, the message's id, reasons, notes and the like.
	// Redact must return as many as it was given.
	Texts []string
}

const (
	// Mask stands for a masked value.
	Mask = "•••"
	// Hidden stands for content that could not be parsed, and so not masked.
	Hidden = "[hidden]"
)

// Rules describes the Redactor that New returns.
type Rules struct {
	// Fields are masked as JSON members at any depth, as headers, and as name=value
	// or name: value in texts. Letter case, _ and - are ignored. With any field, a value that is no JSON is hidden.
	Fields []string
	// Patterns are regular expressions. What they match is masked everywhere.
	Patterns []string
}

// New returns a Redactor that applies the rules, also to text that is compressed, escaped or in
// another charset. Bytes that are not text are hidden.
func New(rules Rules) (Redactor, error) {
	var r redactor
	var names []string
	var problems []error
	for _, field := range rules.Fields {
		field = normalizeName(field)
		if field == "" {
			problems = append(problems, errors.New("a field to mask has no name"))
		}
		var letters []string
		for _, letter := range field {
			letters = append(letters, regexp.QuoteMeta(string(letter)))
		}
		r.fields, names = append(r.fields, field), append(names, strings.Join(letters, "[_ -]?"))
	}
	if len(names) > 0 {
		// A value is quoted, also inside another string; or bracketed, then to the line's end; or runs to a separator.
		const value = `\\"(?:.*?\\"|.*)|"(?:[^"\\]|\\.)*"?|'[^']*'?|[\[{(].*|[^,;&)\]}\n]+`
		name := `(?:^|[^\pL\pN])(?:` + strings.Join(names, "|") + `)`
		r.assignment = regexp.MustCompile(`(?i)(` + name + `\\?["']?\s*(?:=>|[:=])\s*)(?:` + value + `)`)
	}
	for _, pattern := range rules.Patterns {
		compiled, err := regexp.Compile(norm.NFC.String(pattern))
		if err == nil && compiled.MatchString("") {
			err = errors.New("it matches empty text")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("the pattern %q to mask: %w", pattern, err))
		}
		r.patterns = append(r.patterns, compiled)
	}
	return r, errors.Join(problems...)
}

type redactor struct {
	fields     []string
	assignment *regexp.Regexp
	patterns   []*regexp.Regexp
}

func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}

func (r redactor) isField(name string) bool { return slices.Contains(r.fields, normalizeName(name)) }

func (r redactor) Redact(c Content) Content {
	key := text.Read(c.Key)
	c.Key = r.read(c.Key, key, len(r.fields) == 0 || !needsSchema(key.Content, c.Headers))
	c.Value = r.read(c.Value, text.Read(c.Value), len(r.fields) == 0)
	for i, h := range c.Headers {
		content, _ := text.Decode(h.Value)
		c.Headers[i].Value = r.read(h.Value, text.Reading{Content: content}, true)
		// A JMS message's header can have a prefix, as in annotation:iban.
		if _, name, prefixed := strings.Cut(h.Key, ":"); r.isField(h.Key) || prefixed && r.isField(name) {
			c.Headers[i].Value = []byte(Mask)
		}
		c.Headers[i].Key = r.text(h.Key)
	}
	for i, s := range c.Texts {
		c.Texts[i] = r.text(s)
	}
	return c
}

// needsSchema reports whether a header names the key's schema and the key is not yet decoded. Without a
// prefix, Avro and Protobuf can pass for text, in which no field has its name. A length can read as a space.
func needsSchema(key []byte, headers []errorstate.Header) bool {
	namesSchema := func(h errorstate.Header) bool { return h.Key == "__key_schema_id" }
	return slices.ContainsFunc(headers, namesSchema) && (!json.Valid(key) || key[0] <= ' ')
}

// read masks what the bytes hold. It never returns compressed ones, which can hold more than their content, such as a file's name.
func (r redactor) read(b []byte, reading text.Reading, plainText bool) []byte {
	masked := r.bytes(reading.Content, plainText)
	switch {
	case reading.Compression != "" || !bytes.Equal(masked, reading.Content):
		return masked
	case !bytes.Equal(b, reading.Content) && r.apply(string(b)) != string(b): // binary data can start like UTF-16
		return []byte(Hidden)
	}
	return b
}

func (r redactor) bytes(b []byte, plainText bool) []byte {
	trimmed := bytes.TrimSpace(b)
	switch {
	case len(trimmed) == 0:
		return b
	case !text.Is(b):
		return []byte(Hidden)
	case (trimmed[0] == '{' || trimmed[0] == '[') && json.Valid(b):
		return r.json(b)
	case plainText:
		return []byte(r.text(string(b)))
	}
	return []byte(Hidden)
}

// text keeps the spelling of s, unless a rule matches once its escapes are undone and its letters composed.
func (r redactor) text(s string) string {
	asWritten, spelled := r.apply(s), text.Spell(s)
	if spelled == s {
		return asWritten
	}
	masked, respelled := r.apply(spelled), text.Spell(asWritten)
	switch {
	case masked == spelled:
		return asWritten
	case respelled != masked && r.apply(respelled) != masked:
		return Hidden // each spelling could show what the other masks, as when an escaped & ends a value
	}
	return masked
}

func (r redactor) apply(s string) string {
	if r.assignment != nil {
		s = r.assignment.ReplaceAllString(s, "${1}"+Mask)
	}
	for _, pattern := range r.patterns {
		s = pattern.ReplaceAllLiteralString(s, Mask)
	}
	return s
}

// json replaces values in place, so that order, spacing and every digit of the rest stay.
func (r redactor) json(document []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var masked []byte
	copied := 0
	replace := func(from int64, with string) {
		start := len(document) - len(bytes.TrimLeft(document[from:], " \t\r\n,:"))
		quoted, _ := json.Marshal(with)
		masked = append(append(masked, document[copied:start]...), quoted...)
		copied = int(decoder.InputOffset())
	}
	for {
		from := decoder.InputOffset()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return append(masked, document[copied:]...)
		} else if err != nil {
			return []byte(Hidden)
		}
		if _, isDelimiter := token.(json.Delim); isDelimiter {
			continue
		}
		scalar := fmt.Sprint(token)
		if safe := r.text(scalar); safe != scalar {
			replace(from, safe)
		}
		from = decoder.InputOffset()
		isName := bytes.HasPrefix(bytes.TrimLeft(document[from:], " \t\r\n"), []byte(":"))
		if isName && r.isField(scalar) {
			if decoder.Decode(new(json.RawMessage)) != nil {
				return []byte(Hidden)
			}
			replace(from, Mask)
		}
	}
}
