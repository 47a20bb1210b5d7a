// Package text reads text from outside: what people type and mount, such as durations, times and secrets,
// and what services report, which it makes fit for storing and showing.
package text

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxName is the most bytes that are kept of a name, a code or an id.
const MaxName = 255

// Name cleans s and cuts it to MaxName.
func Name(s string) string {
	return Cut(Clean(Cut(s, 4*MaxName)), MaxName) // the first cut keeps a huge s from being copied
}

// Clean replaces NUL and invalid UTF-8, which PostgreSQL refuses, with U+FFFD.
func Clean(s string) string {
	if !utf8.ValidString(s) { // many times faster than ToValidUTF8
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	return strings.ReplaceAll(s, "\x00", "\uFFFD")
}

// Is reports whether the bytes are UTF-8 without control characters other than white space.
func Is(b []byte) bool {
	return utf8.Valid(b) && !bytes.ContainsFunc(b, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

// Cut returns s in at most limit bytes, ending in an ellipsis if it was longer.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	const ellipsis = "…"
	return s[:runeStart(s, limit-len(ellipsis))] + ellipsis
}

// CutMiddle returns s in at most limit bytes by leaving out its middle. Go
// prints the cause at the top of a trace and Java at the bottom, so both stay.
func CutMiddle(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	const markerRoom = 48
	half := (limit - markerRoom) / 2
	head, tail := s[:runeStart(s, half)], s[runeStart(s, len(s)-half):]
	if i := strings.LastIndexByte(head, '\n'); i > half/2 {
		head = head[:i]
	}
	if i := strings.IndexByte(tail, '\n'); i >= 0 && i < half/2 {
		tail = tail[i+1:]
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, len(s)-len(head)-len(tail), tail)
}

// Title returns the first line of s that is not blank, cut to fit a list.
func Title(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return Cut(strings.TrimSpace(line), 300)
}

func runeStart(s string, i int) int {
	for back := range min(utf8.UTFMax, i+1) {
		if utf8.RuneStart(s[i-back]) {
			return i - back
		}
	}
	return i
}

// Matches reports whether the name fits the pattern in any letter case, with * for any characters. An empty pattern fits all.
func Matches(pattern, name string) bool {
	// To path.Match a slash is special; in a code or a service name it is not.
	plain := func(s string) string { return strings.ReplaceAll(strings.ToLower(s), "/", "\x00") }
	matched, _ := path.Match(plain(pattern), plain(name))
	return matched || pattern == ""
}

// SharedEnds counts the items that both start with, and of the rest those that both end with.
func SharedEnds[T comparable](a, b []T) (start, end int) {
	shorter := min(len(a), len(b))
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start, end
}
