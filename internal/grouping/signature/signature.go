// Package signature reduces a failure to what its fault decides: where it was thrown, and the wording of its message.
//
// Fingerprints and templates are stored. A change that alters them makes known problems start afresh.
package signature

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
)

// Signature is equal for failures that differ only in what is known to be data.
type Signature struct {
	// Site is a hash of where the exceptions were thrown, of their classes, and of the codes and symptoms that are not in the Template.
	Site    uint64
	Callers Callers
	// Traced means that the trace had frames.
	Traced bool
	// Template has the message, and that of the root cause.
	Template Template
	// Title is the message's first line, with <*> for its data.
	Title string
}

// Of returns the signature of a failure. Without a message, the trace's first heading stands in.
func Of(message, stackTrace string) Signature {
	var site hashSet
	if stackTrace != "" { // most bare messages add nothing to it
		site = make(hashSet, 0, 8)
	}
	t := trace{site: &site}
	t.read(stackTrace)
	if t.hasFrames && len(t.own.hashes) == 0 {
		t = trace{site: &site, withLibraries: true}
		t.read(stackTrace)
	}
	if strings.TrimSpace(message) == "" {
		message = t.heading
	}
	message = t.unwrap(message)
	callers := t.places(message)
	if n := len(t.chain); n > 0 && t.hasFrames && (!t.aggregate || t.isUniform()) && t.chain[n-1].isSyntaxError() {
		syntaxError := Template{symbolOf(token{text: "syntax error", kind: code})}
		return Signature{Site: site.sum(), Callers: callers, Traced: t.hasFrames, Template: syntaxError, Title: Title(message)}
	}
	tokens := tokenize(message, &site)
	template := templateOf(tokens)
	for i := range t.chain {
		site.add(hashOf(withoutGeneratedParts(t.chain[i].class)))
		switch cause := t.chain[i].message; {
		case strings.Contains(message, cause):
		case t.aggregate:
			addCodes(cause, &site, symptom)
		case i == len(t.chain)-1:
			const room = 20
			template = append(template[:min(len(template), maxTokens-room)], symbolOf(token{text: ":", kind: punctuation}))
			template = append(template, templateOf(tokenize(t.chain[i].wholeMessage(), &site))...)
			template = template[:min(len(template), maxTokens)]
		default:
			addCodes(cause, &site, 0)
		}
	}
	site = slices.DeleteFunc(site, func(hash uint64) bool { // an aggregate may or may not repeat its first line
		return slices.ContainsFunc(template, func(s symbol) bool { return uint64(s.text()) == hash })
	})
	return Signature{Site: site.sum(), Callers: callers, Traced: t.hasFrames, Template: template, Title: render(tokens)}
}

// Title returns the first line of a message, with <*> for its data.
func Title(message string) string { return render(tokenize(message, new(hashSet))) }

// Fingerprint identifies the signature.
func (s Signature) Fingerprint() string {
	b := binary.BigEndian.AppendUint64(make([]byte, 0, 8+4*(maxTokens+maxCallers)), s.Site)
	for _, caller := range s.Callers {
		b = binary.BigEndian.AppendUint32(b, caller)
	}
	for _, symbol := range s.Template {
		b = binary.BigEndian.AppendUint32(b, symbol.text())
	}
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:8])
}

// hashSet ignores order and repeats, which vary in recursions and among the errors of an aggregate.
type hashSet []uint64

// maxHashes keeps a huge trace from taking quadratic time.
const maxHashes = 256

func (s *hashSet) add(hash uint64) {
	if len(*s) < maxHashes && !slices.Contains(*s, hash) {
		*s = append(*s, hash)
	}
}

func (s hashSet) sum() (sum uint64) {
	for _, hash := range s {
		sum += hash * (hash>>32 | 1)
	}
	return sum
}

// The constants of FNV-1a. Package fnv would need the parts of a frame copied into one slice.
const fnvOffset, fnvPrime = 14695981039346656037, 1099511628211

func hashOf(parts ...string) uint64 {
	hash := uint64(fnvOffset)
	for _, part := range parts {
		for i := range len(part) {
			hash = (hash ^ uint64(part[i])) * fnvPrime
		}
	}
	return hash
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if len(s) >= len(prefix) && s[0] == prefix[0] && s[:len(prefix)] == prefix { // the first byte spares most calls
			return true
		}
	}
	return false
}

func hasAnySuffix(s string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if len(s) >= len(suffix) && s[len(s)-1] == suffix[len(suffix)-1] && strings.HasSuffix(s, suffix) {
			return true
		}
	}
	return false
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
