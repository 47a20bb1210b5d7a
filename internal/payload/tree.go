package payload

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

type nodeKind byte

const (
	nullNode nodeKind = iota
	boolNode
	numberNode
	stringNode
	arrayNode
	objectNode
	// bytesNode is not JSON: its text is the content of a Protobuf field of bytes.
	bytesNode
)

// node is a JSON value. Unlike what encoding/json makes, it keeps the order of members and their duplicates.
type node struct {
	kind nodeKind
	// halfPair means that the text or the name escapes half of a surrogate pair, which UTF-8 cannot hold.
	halfPair bool
	// name is set for an object's member. text is a string's content, or else the value as it is written.
	name, text string
	items      []*node
	// hash covers neither the node's own name nor the order of members.
	hash uint64
	// start and end locate the value in the stored Avro. A map's key lies between entry and start.
	entry, start, end int
}

// seed is random, so nobody can choose two values with one hash.
var seed = maphash.MakeSeed()

func hashOf(name string, value uint64) uint64 {
	return maphash.Comparable(seed, [2]uint64{maphash.String(seed, name), value})
}

func leaf(kind nodeKind, text string) *node {
	return &node{kind: kind, text: text, hash: hashOf(text, uint64(kind))}
}

func container(kind nodeKind, items ...*node) *node {
	n := leaf(kind, "")
	n.items = items
	for _, item := range items {
		if kind == objectNode {
			n.hash += hashOf(item.name, item.hash)
		} else {
			n.hash = maphash.Comparable(seed, [2]uint64{n.hash, item.hash})
		}
	}
	return n
}

// same reports whether both are absent, or differ only in white space, escapes and the order of members.
func same(a, b *node) bool { return a == b || a != nil && b != nil && a.hash == b.hash }

func (n *node) is(kind nodeKind) bool { return n != nil && n.kind == kind }

// children returns the items or members. An absent node has none.
func (n *node) children() []*node {
	if n == nil {
		return nil
	}
	return n.items
}

func (n *node) named(name string) *node {
	renamed := *n
	renamed.name = name
	return &renamed
}

func (n *node) member(name string) *node {
	for _, member := range n.children() {
		if member.name == name {
			return member
		}
	}
	return nil
}

// byName returns the members, and of several with one name the last.
func (n *node) byName() map[string]*node {
	members := make(map[string]*node, len(n.children()))
	for _, member := range n.children() {
		members[member.name] = member
	}
	return members
}

// object returns the members of an object that has no name twice.
func (n *node) object() (map[string]*node, error) {
	if n.kind != objectNode {
		return nil, expected("an object")
	}
	members := n.byName()
	for _, member := range n.items {
		if members[member.name] != member {
			return nil, within(member.name, errDuplicate)
		}
	}
	return members, nil
}

// step returns what names an item or a member in a JSON Pointer.
func (n *node) step(i int) any {
	if n.kind == objectNode {
		return n.items[i].name
	}
	return i
}

// walk visits the node and all within it, and adds the place to a misfit.
func (n *node) walk(visit func(*node) error) error {
	if err := visit(n); err != nil {
		return err
	}
	for i, item := range n.items {
		if err := item.walk(visit); err != nil {
			return within(n.step(i), err)
		}
	}
	return nil
}

// maxNumber bounds a number's length and its exponent. Exact arithmetic on a larger one takes more than linear time.
const maxNumber = 1000

var errLongNumber = fmt.Errorf("a number's length or exponent is past the limit of %d", maxNumber)

// parseTree reads JSON within the limits.
func parseTree(document string) (*node, error) {
	const room = 8 // for indentation
	if len(document) > room*maxOutput {
		return nil, errTooLong
	}
	if err := checkSyntax(document); err != nil {
		return nil, err
	}
	p := treeParser{rest: document}
	return p.value(0)
}

// treeParser reads JSON that is known to be valid.
type treeParser struct {
	rest   string
	values int
}

func (p *treeParser) peek() byte {
	p.rest = strings.TrimLeft(p.rest, " \t\r\n,:")
	return p.rest[0]
}

func (p *treeParser) take(n int) string {
	taken := p.rest[:n]
	p.rest = p.rest[n:]
	return taken
}

func (p *treeParser) value(depth int) (*node, error) {
	p.values++
	if p.values > maxSteps {
		return nil, errTooMany
	}
	switch p.peek() {
	case '{':
		return p.container(objectNode, depth)
	case '[':
		return p.container(arrayNode, depth)
	case '"':
		return p.string(), nil
	case 'n':
		return leaf(nullNode, p.take(len("null"))), nil
	case 't':
		return leaf(boolNode, p.take(len("true"))), nil
	case 'f':
		return leaf(boolNode, p.take(len("false"))), nil
	}
	number := p.take(len(p.rest) - len(strings.TrimLeft(p.rest, "0123456789+-.eE")))
	if _, exponent := splitNumber(number); len(number) > maxNumber || exponent < -maxNumber || exponent > maxNumber {
		return nil, errLongNumber
	}
	return leaf(numberNode, number), nil
}

func splitNumber(number string) (mantissa string, exponent int) {
	mantissa, power, found := strings.Cut(strings.ToLower(number), "e")
	if found {
		exponent, _ = strconv.Atoi(power) // the nearest int if it is out of range
	}
	return mantissa, exponent
}

func (p *treeParser) container(kind nodeKind, depth int) (*node, error) {
	if depth == maxDepth {
		return nil, errTooDeep
	}
	var items []*node
	p.take(1)
	for p.peek() != '}' && p.peek() != ']' {
		var name node
		if kind == objectNode {
			name = *p.string()
		}
		item, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		item.name, item.halfPair = name.text, item.halfPair || name.halfPair
		items = append(items, item)
	}
	p.take(1)
	return container(kind, items...), nil
}

// escapes finds a surrogate pair, half of one, or the start of any other escape.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..|\\.`)

func (p *treeParser) string() *node {
	end := 1
	for ; p.rest[end] != '"'; end++ {
		if p.rest[end] == '\\' {
			end++
		}
	}
	quoted := p.take(end + 1)
	if !strings.Contains(quoted, `\`) {
		return leaf(stringNode, quoted[1:end])
	}
	var content string
	_ = json.Unmarshal([]byte(quoted), &content) // it is valid
	n := leaf(stringNode, content)
	if strings.ContainsRune(content, utf8.RuneError) {
		for _, escaped := range escapes.FindAllString(quoted, -1) {
			n.halfPair = n.halfPair || len(escaped) == len(`\ud800`)
		}
	}
	return n
}

func checkCharacters(n *node) error {
	if n.halfPair {
		return expected("text without half of a surrogate pair")
	}
	return nil
}
