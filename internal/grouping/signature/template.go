package signature

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"slices"
)

// kind says how likely a token is to be data.
type kind uint8

const (
	// value is known to be data, such as a number. All values are equal.
	value kind = iota
	// introduced is a name that follows a word such as "customer".
	introduced
	// name is likely to be data: it has a capital, say, or follows "from".
	name
	// word could be either.
	word
	// term is wording with a capital, which can also be part of a name: "Not Found", but "Bad Ragaz".
	term
	// link is a word of grammar. It is data only between other data.
	link
	// wording is unlikely to be data.
	wording
	// code never is: an HTTP status, an exception's class, or the name of a column.
	code
	punctuation
	// slot is a place that was learned to vary. It takes a few values, names and words.
	slot
	// wideSlot takes wording too.
	wideSlot
)

// symbol is a token's kind, and a hash of its text. So a template holds nobody's data.
type symbol uint32

const kindBits = 4

func symbolOf(t token) symbol {
	text := t.text
	if text == "undefined" { // JavaScript has two words for a missing value
		text = "null"
	}
	if n := len(text); n > 3 && t.kind != code && text[n-1] == 's' { // 1 item, 2 items
		text = text[:n-1]
	}
	hash := hashOf(text)
	return symbol(uint32(hash>>32^hash)<<kindBits | uint32(t.kind)) //nolint:gosec // half of a hash is wanted
}

func (s symbol) kind() kind   { return kind(s & (1<<kindBits - 1)) }
func (s symbol) text() uint32 { return uint32(s >> kindBits) }
func (s symbol) isSlot() bool { return s.kind() >= slot }

func (s symbol) equals(other symbol) bool {
	return s.text() == other.text() && !s.isSlot() && !other.isSlot()
}

// Template is a message's tokens, of which some may have been replaced by slots.
type Template []symbol

func templateOf(tokens []token) Template {
	t := make(Template, len(tokens))
	for i := range tokens {
		t[i] = symbolOf(tokens[i])
	}
	return t
}

// MarshalText returns the symbols in base64.
func (t Template) MarshalText() ([]byte, error) {
	b, err := binary.Append(nil, binary.BigEndian, []symbol(t))
	return base64.StdEncoding.AppendEncode(nil, b), err
}

// UnmarshalText undoes MarshalText.
func (t *Template) UnmarshalText(text []byte) error {
	b, err := base64.StdEncoding.AppendDecode(nil, text)
	*t = make(Template, 0, len(b)/4)
	for ; len(b) >= 4; b = b[4:] {
		*t = append(*t, symbol(binary.BigEndian.Uint32(b)))
	}
	return err
}

// Matches reports whether the template covers a message's.
func (t Template) Matches(message Template) bool {
	_, matches := t.fillers(message)
	return matches
}

// maxFiller is the most tokens that a slot takes.
const maxFiller = 10

// fillers returns what stands in the other template in place of each slot.
func (t Template) fillers(other Template) (fillers []Template, matches bool) {
	var failed [maxTokens]uint64 // a bit for each position of the other from which a slot led to no match
	var match func(i, j int) bool
	match = func(i, j int) bool {
		for i < len(t) && j < len(other) && t[i].equals(other[j]) {
			i, j = i+1, j+1
		}
		if i == len(t) || j == len(other) || !t[i].isSlot() || failed[i]&(1<<j) != 0 {
			return i == len(t) && j == len(other)
		}
		for end := j + 1; end <= min(j+maxFiller, len(other)); end++ {
			if needs, fits := slotFor(other[j:end]); fits && needs <= t[i].kind() && match(i+1, end) {
				fillers = append(fillers, other[j:end])
				return true
			}
		}
		failed[i] |= 1 << j
		return false
	}
	matches = match(0, 0)
	slices.Reverse(fillers)
	return fillers, matches
}

// slotFor returns the narrowest slot that takes the filler.
func slotFor(filler Template) (needs kind, fits bool) {
	if len(filler) == 0 || len(filler) > maxFiller {
		return 0, false
	}
	needs = slot
	isData := func(s symbol) bool { return s.kind() <= term || s.isSlot() }
	for i, s := range filler {
		inner := i > 0 && i < len(filler)-1 && isData(filler[0])
		switch k := s.kind(); {
		case k == punctuation && (i > 0 && s.isOneOf(".", ")") || inner && s.isOneOf(",", ";", "&", "(", "-", "/")): // St. Gallen
		case k == code, k == punctuation:
			return 0, false
		case k == wideSlot, k == wording, k == link && !inner:
			needs = wideSlot
		}
	}
	return needs, true
}

func (s symbol) isOneOf(marks ...string) bool {
	return slices.ContainsFunc(marks, func(mark string) bool { return s.equals(symbolOf(token{text: mark})) })
}

// gap is a stretch in which two templates differ.
type gap struct{ aStart, aEnd, bStart, bEnd int }

// differences returns the gaps around the longest sequence that both templates have.
func differences(a, b Template) (gaps []gap) {
	start, endA, endB := 0, len(a), len(b)
	for start < min(endA, endB) && a[start].equals(b[start]) {
		start++
	}
	for start < min(endA, endB) && a[endA-1].equals(b[endB-1]) {
		endA, endB = endA-1, endB-1
	}
	var common [maxTokens + 1][maxTokens + 1]uint8
	for i := endA - 1; i >= start; i-- {
		for j := endB - 1; j >= start; j-- {
			if a[i].equals(b[j]) {
				common[i][j] = common[i+1][j+1] + 1
			} else {
				common[i][j] = max(common[i+1][j], common[i][j+1])
			}
		}
	}
	for i, j := start, start; i < endA || j < endB; i, j = i+1, j+1 {
		g := gap{aStart: i, bStart: j}
		for i < endA || j < endB {
			if i < endA && j < endB && a[i].equals(b[j]) {
				break
			}
			if j == endB || i < endA && common[i+1][j] >= common[i][j+1] {
				i++
			} else {
				j++
			}
		}
		if g.aEnd, g.bEnd = i, j; i > g.aStart || j > g.bStart {
			gaps = append(gaps, g)
		}
		if i == endA && j == endB {
			break
		}
	}
	return gaps
}

// WidenTitle returns the title with <*> where the other differs, unless that would leave less than half of its words.
func WidenTitle(title, other string) string {
	if title == other || title == "" || other == "" {
		return cmp.Or(title, other)
	}
	tokens := tokenize(title, new(hashSet))
	common := commonTokens(tokens, other)
	if 2*templateOf(common).anchors() < templateOf(tokens).count(word, term, link, wording, code) {
		return render(tokens)
	}
	return render(common)
}

// CommonTitle is WidenTitle however little is left, so the result has no word that the other lacks.
func CommonTitle(title, other string) string {
	common := commonTokens(tokenize(title, new(hashSet)), other)
	if templateOf(common).anchors() == 0 {
		return ""
	}
	return render(common)
}

func commonTokens(tokens []token, other string) []token {
	var widened lexer
	kept := 0
	for _, g := range differences(templateOf(tokens), templateOf(tokenize(other, new(hashSet)))) {
		if g.aEnd > g.aStart {
			widened.tokens, widened.spaced = append(widened.tokens, tokens[kept:g.aStart]...), tokens[g.aStart].spaced
			widened.addValue()
			kept = g.aEnd
		}
	}
	return append(widened.tokens, tokens[kept:]...)
}

// anchors counts the words that messages must share to match the template.
func (t Template) anchors() int { return t.count(introduced, name, word, term, link, wording, code) }

func (t Template) count(kinds ...kind) (n int) {
	for _, s := range t {
		if slices.Contains(kinds, s.kind()) {
			n++
		}
	}
	return n
}
