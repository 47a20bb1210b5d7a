package grouping

import (
	"crypto/sha256"
	"encoding/hex"
	"hash/maphash"
	"strings"
	"unicode"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// This file is how v0.1.0 made the fingerprints of the groups that it stored. It must not change.

// v1Fingerprints returns those that the failure could have got. For Java's frameworks, the trace began at one of its causes.
func v1Fingerprints(f es.Failure) []string {
	all := []string{v1Fingerprint(f.Message, f.StackTrace)}
	for _, cause := range text.Causes(f.StackTrace) {
		var trace strings.Builder
		for line := range strings.Lines(cause.Trace) {
			if !strings.Contains(line, ".reflect.") {
				trace.WriteString(line)
			}
		}
		if all = append(all, v1Fingerprint(f.Message, trace.String())); len(all) > 6 {
			break
		}
	}
	return all
}

// v1Fingerprint hashes the frames without their numbers, and the message without its ids, numbers and quoted values.
func v1Fingerprint(message, trace string) string {
	hash, seed, frame := sha256.New(), maphash.MakeSeed(), make([]byte, 0, 256)
	seen := make(map[uint64]struct{}, 56) // the depth of a recursion is no part of its cause
	for line, isFrame := range text.TraceLines(trace) {
		if !isFrame {
			continue
		}
		frame = append(appendStable(frame[:0], line), '\n')
		before := len(seen)
		seen[maphash.Bytes(seed, frame)] = struct{}{}
		if len(seen) > before {
			hash.Write(frame)
		}
	}
	if strings.TrimSpace(message) == "" {
		message = text.Title(trace)
	}
	hash.Write([]byte(mask(message)))
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// appendStable appends the line without what changes between builds and runs: arguments, addresses and line numbers.
func appendStable(stable []byte, line string) []byte {
	if text.HasGoArguments(line) && strings.HasSuffix(strings.TrimSpace(line), ")") {
		if i := strings.LastIndexByte(line, '('); i > 0 {
			line = line[:i]
		}
	}
	for line = strings.TrimSuffix(strings.TrimSpace(line), "(...)"); line != ""; {
		digit := 0
		for digit < len(line) && line[digit]-'0' > 9 {
			digit++
		}
		stable = append(stable, line[:digit]...)
		if address, found := strings.CutPrefix(line[digit:], "0x"); found {
			line = strings.TrimLeft(address, hexDigits)
		} else {
			line = line[min(digit+1, len(line)):]
		}
	}
	return stable
}

const hexDigits = "0123456789abcdefABCDEF"

// mask returns the words of a message, with one # for each run of values.
func mask(message string) string {
	var words []string
	add := func(word string) {
		if word != "#" || len(words) == 0 || words[len(words)-1] != "#" {
			words = append(words, word)
		}
	}
	for rest := text.Cut(message, 4096); rest != ""; {
		end := strings.IndexFunc(rest, func(r rune) bool { return !inWord(r) })
		if end < 0 {
			end = len(rest)
		}
		if word := strings.Trim(rest[:end], ".-'+"); end > 0 && rest[0] != '\'' {
			if isValue(word) {
				add("#")
			} else if word != "" {
				add(word)
			}
			rest = rest[end:]
		} else if n := quotedLength(rest); n > 0 {
			add("#")
			rest = rest[n:]
		} else {
			rest = rest[1:]
		}
	}
	return strings.Join(words, " ")
}

func inWord(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-.@+'", r)
}

// quotedLength returns the length of the quoted value that s starts with, or 0.
// A value that is not closed, as in a message that was cut, runs to the end.
func quotedLength(s string) int {
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}, {"«", "»"}} {
		if !strings.HasPrefix(s, pair[0]) {
			continue
		}
		for i := len(pair[0]); i < len(s); i++ {
			if s[i] == '\\' {
				i++
			} else if end := i + len(pair[1]); strings.HasPrefix(s[i:], pair[1]) && (end == len(s) || !unicode.IsLetter(rune(s[end]))) {
				return end
			}
		}
		return len(s)
	}
	return 0
}

func isValue(word string) bool {
	return strings.ContainsFunc(word, unicode.IsDigit) || strings.Contains(word, "@") || isHex(word) || looksRandom(word)
}

// isHex catches the hexadecimal ids that happen to have no digit, with or without a prefix.
func isHex(word string) bool {
	word = word[strings.LastIndexAny(word, "_-")+1:]
	return len(word) >= 6 && strings.Trim(word, hexDigits) == ""
}

// looksRandom catches ids such as cus_NffrFeUfNV, but not names such as NullPointerException.
func looksRandom(word string) bool {
	tail := word[strings.LastIndexAny(word, "_.")+1:]
	upper := 0
	for _, r := range tail {
		if unicode.IsUpper(r) {
			upper++
		}
	}
	prefixed := strings.Contains(word, "_") && unicode.IsLower(rune(word[0]))
	return len(tail) >= 8 && upper > 0 && prefixed || len(tail) >= 16 && upper*3 >= len(tail) && upper < len(tail)
}
