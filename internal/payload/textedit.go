package payload

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ehs/ehs/internal/text"
)

// encodeText writes edited in the charset of stored. The characters that stay keep their bytes.
func encodeText(stored []byte, edited string) ([]byte, error) {
	_, charset := text.Decode(stored)
	if charset == text.UTF16 {
		return encodeUTF16(stored, edited), nil
	}
	var bom []byte
	if rest, found := bytes.CutPrefix(stored, []byte(text.BOM)); found {
		bom, stored = []byte(text.BOM), rest
	}
	var out []byte
	switch {
	case charset != text.Latin1:
		return append(bom, edited...), nil
	case bom != nil || hasMultibyteUTF8(stored):
		out = keepCharacters(stored, edited, nextUTF8OrLatin1, utf8.AppendRune)
	default:
		for i, r := range edited {
			b, ok := text.ToLatin1(r)
			if !ok {
				line := 1 + strings.Count(edited[:i], "\n")
				return nil, refuse("The original is in Latin-1, which cannot hold a character in line %d of the new value.", line)
			}
			out = append(out, b)
		}
	}
	if text.ToUTF8(string(out)) != edited {
		return nil, refuse("The new value has Latin-1 characters in a row that would be read as one other character in UTF-8.")
	}
	return append(bom, out...), nil
}

func hasMultibyteUTF8(b []byte) bool {
	for len(b) > 0 {
		_, size := utf8.DecodeRune(b)
		if size > 1 {
			return true
		}
		b = b[size:]
	}
	return false
}

func nextUTF8OrLatin1(b []byte) (r rune, size int) {
	r, size = utf8.DecodeRune(b)
	if r == utf8.RuneError && size == 1 {
		r, _ = utf8.DecodeRuneInString(text.ToUTF8(string(b[:1])))
	}
	return r, size
}

// encodeUTF16 keeps the byte order, and halves of surrogate pairs, which are shown as U+FFFD.
func encodeUTF16(stored []byte, edited string) []byte {
	var order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	} = binary.BigEndian
	if stored[0] == 0xff {
		order = binary.LittleEndian
	}
	next := func(b []byte) (rune, int) {
		unit := rune(order.Uint16(b))
		if !utf16.IsSurrogate(unit) {
			return unit, 2
		}
		if len(b) >= 4 {
			if r := utf16.DecodeRune(unit, rune(order.Uint16(b[2:]))); r != utf8.RuneError {
				return r, 4
			}
		}
		return utf8.RuneError, 2
	}
	return keepCharacters(stored, text.BOM+edited, next, func(out []byte, r rune) []byte {
		for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), r) {
			out = order.AppendUint16(out, unit)
		}
		return out
	})
}

// keepCharacters copies the stored bytes of the characters that stay, and adds the others.
func keepCharacters(stored []byte, edited string, next func([]byte) (rune, int), add func([]byte, rune) []byte) (out []byte) {
	var old []rune
	offsets := []int{0}
	for at := 0; at < len(stored); {
		r, size := next(stored[at:])
		at += size
		old, offsets = append(old, r), append(offsets, at)
	}
	characters := []rune(edited)
	for j, i := range align(old, characters) {
		if i == unmatched {
			out = add(out, characters[j])
		} else {
			out = append(out, stored[offsets[i]:offsets[i+1]]...)
		}
	}
	return out
}
