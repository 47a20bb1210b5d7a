package text

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// BOM is the byte order mark in UTF-8.
const BOM = "\ufeff"

// The charsets.
const (
	UTF8    = "UTF-8"
	UTF8BOM = "UTF-8 with BOM"
	UTF16   = "UTF-16"
	// Latin1 means that some bytes are not UTF-8.
	Latin1 = "Latin-1"
)

// Reading is what some bytes hold.
type Reading struct {
	// Content is decompressed, and in UTF-8 without a byte order mark if it is text.
	Content []byte
	// Compression is empty if there is none, and Charset if the content is binary.
	Compression, Charset string
	// Problem says why the bytes could not be decompressed. Content then holds them as they are.
	Problem error
}

// Read reads a key or a value without a schema. Pages, searches and masks all use it, so that what can be read can be masked.
func Read(b []byte) Reading {
	r := Decompress(b)
	if r.Problem == nil {
		r.Content, r.Charset = Decode(r.Content)
	}
	return r
}

// Decode returns bytes that are text, or nearly so, in UTF-8. It returns others as they are, with no charset.
// A header is read with Decode alone, since the thousands in one message could each decompress to the limit.
func Decode(b []byte) (content []byte, charset string) {
	content, charset = b, UTF8
	switch {
	case bytes.HasPrefix(b, []byte(BOM)):
		content, charset = b[len(BOM):], UTF8BOM
	case bytes.HasPrefix(b, []byte{0xff, 0xfe}) && len(b)%2 == 0:
		content, charset = fromUTF16(b[2:], binary.LittleEndian), UTF16
	case bytes.HasPrefix(b, []byte{0xfe, 0xff}) && len(b)%2 == 0:
		content, charset = fromUTF16(b[2:], binary.BigEndian), UTF16
	}
	switch {
	case !Is(content) && !isNearlyText(content):
		return b, ""
	case !utf8.Valid(content):
		return []byte(ToUTF8(string(content))), Latin1
	}
	return content, charset
}

func fromUTF16(b []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(b)/2)
	for i := range units {
		units[i] = order.Uint16(b[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

// isNearlyText allows about a quarter of control characters and bytes that are not UTF-8. Random bytes have over half.
func isNearlyText(b []byte) bool {
	// So few bytes often pass by chance, so in them all but Latin-1's letters count more.
	mayBeNumberOrUUID := len(b) == 4 || len(b) == 8 || len(b) == 16
	odd, all := 0, 0
	for i, r := range string(b) {
		all++
		if r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) {
			odd++
			if mayBeNumberOrUUID && !unicode.IsLetter(rune(b[i])) {
				odd += 2
			}
		}
	}
	return odd <= 1+all/4 && 2*odd < all
}

// windows1252 holds the characters from 0x80 to 0x9f, where Latin-1 itself has only control characters.
var windows1252 = []rune("€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ")

// ToUTF8 reads each byte that is not UTF-8 as Latin-1.
func ToUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var converted strings.Builder
	for i, r := range s {
		if r == utf8.RuneError && !strings.HasPrefix(s[i:], string(utf8.RuneError)) {
			r = rune(s[i])
			if r < 0xa0 {
				r = windows1252[r-0x80]
			}
		}
		converted.WriteRune(r)
	}
	return converted.String()
}

// ToLatin1 returns the byte that ToUTF8 reads as the character, if there is one.
func ToLatin1(r rune) (b byte, ok bool) {
	if r < 0x80 || r >= 0xa0 && r <= 0xff {
		return byte(r), true //nolint:gosec // at most 0xff
	}
	i := slices.Index(windows1252, r)
	return byte(0x80 + i), i >= 0 //nolint:gosec // below 0xa0
}
