package payload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// PatchStep is an operation of JSON Patch, RFC 6902.
type PatchStep struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	From  string          `json:"from,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Check returns what is wrong with the step, whatever the document.
func (s PatchStep) Check() error {
	takesFrom := s.Op == "move" || s.Op == "copy"
	takesValue := s.Op == "add" || s.Op == "replace" || s.Op == "test"
	switch {
	case !takesFrom && !takesValue && s.Op != "remove":
		return fmt.Errorf("%.40q is no op. Use add, replace, remove, move, copy or test", s.Op)
	case !strings.HasPrefix(s.Path, "/") || takesFrom && !strings.HasPrefix(s.From, "/"):
		return fmt.Errorf("%s needs each path as a JSON Pointer, such as /order/currency", s.Op)
	case takesValue && !json.Valid(s.Value):
		return fmt.Errorf("%s needs a value", s.Op)
	case !takesValue && s.Value != nil || !takesFrom && s.From != "":
		return fmt.Errorf("%s has a value or a from, which it would ignore", s.Op)
	}
	return nil
}

// maxCopied bounds what a patch copies, since each copy can double the document.
const maxCopied = 1 << 20

// ErrNotMeant is the error of a patch that is not meant for a document: a test has failed, or a path is missing.
var ErrNotMeant = errors.New("the patch is not meant for it")

// Patch returns the document with all steps applied, and all else as it was written.
// What is missing need not be removed, and passes a test for null, since JSON Patch has no other way to ask for that.
func Patch(document string, steps []PatchStep) (string, error) {
	tree, err := parseJSON(document)
	if err != nil {
		return "", err
	}
	copied := 0
	for _, step := range steps {
		switch found := tree.Find(cmp.Or(step.From, step.Path)); {
		case step.Op == "test": // the library's own rounds numbers, and fails on null
			wanted, err := hujson.Parse(step.Value)
			if err != nil || !sameJSON(*cmp.Or(found, &hujson.Value{Value: hujson.Literal("null")}), wanted) {
				return "", ErrNotMeant
			}
			continue
		case step.Op == "remove" && found == nil:
			continue
		case step.Op == "copy" && found != nil:
			copied += len(found.Pack())
		}
		if copied > maxCopied {
			return "", fmt.Errorf("more than %d MiB would be copied", maxCopied>>20)
		}
		if tree.Patch(JSON([]PatchStep{step})) != nil {
			return "", ErrNotMeant
		}
	}
	tree.Standardize() // removing a last member can leave a comma
	return tree.String(), nil
}

// JSON is json.Marshal for what cannot fail, without the escapes for HTML that would end up in a message.
func JSON(v any) []byte {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return bytes.TrimSpace(encoded.Bytes())
}

func parseJSON(document string) (hujson.Value, error) {
	if !json.Valid([]byte(document)) { // this also bounds the depth
		return hujson.Value{}, errNotJSON
	}
	return hujson.Parse([]byte(document))
}

var errNotJSON = errors.New("it is not JSON, so a patch does not apply")

// members returns an object's names and values, or an array's indexes and elements.
func members(v hujson.Value) (names []string, values map[string]hujson.Value) {
	values = map[string]hujson.Value{}
	switch v := v.Value.(type) {
	case *hujson.Object:
		for _, member := range v.Members {
			name := member.Name.Value.(hujson.Literal).String()
			names, values[name] = append(names, name), member.Value
		}
	case *hujson.Array:
		for i, element := range v.Elements {
			names, values[strconv.Itoa(i)] = append(names, strconv.Itoa(i)), element
		}
	}
	return names, values
}

func sameJSON(a, b hujson.Value) bool {
	if a.Value.Kind() != b.Value.Kind() {
		return false
	}
	if literal, isLiteral := a.Value.(hujson.Literal); isLiteral {
		other := b.Value.(hujson.Literal)
		return literal.String() == other.String() || literal.Kind() == '0' && sameNumber(literal.String(), other.String())
	}
	names, inA := members(a)
	_, inB := members(b)
	return len(inA) == len(inB) && !slices.ContainsFunc(names, func(name string) bool {
		other, found := inB[name]
		return !found || !sameJSON(inA[name], other)
	})
}

func sameNumber(a, b string) bool {
	const bits = 2048 // for any decimal that a schema can hold
	x, _, errA := big.ParseFloat(a, 10, bits, big.ToNearestEven)
	y, _, errB := big.ParseFloat(b, 10, bits, big.ToNearestEven)
	return errA == nil && errB == nil && x.Cmp(y) == 0
}

// DerivePatch returns the steps that turn one document into the other.
// In another document, they replace only a value that is the same as here, and add only what is missing.
func DerivePatch(before, after string) ([]PatchStep, error) {
	a, errA := parseJSON(before)
	b, errB := parseJSON(after)
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	var d differ
	d.compare("", a, b)
	var steps []PatchStep
	for _, added := range d.added {
		steps = append(steps, PatchStep{Op: "test", Path: added.Path, Value: []byte("null")})
	}
	for _, removed := range d.removed {
		renamed := slices.IndexFunc(d.added, func(added PatchStep) bool { return bytes.Equal(added.Value, removed.Value) })
		equalByChance := slices.Contains([]string{"true", "false", "null", "0", "1", `""`, "[]", "{}"}, string(removed.Value))
		if renamed < 0 || equalByChance {
			steps = append(steps, PatchStep{Op: "remove", Path: removed.Path})
			continue
		}
		steps = append(steps, PatchStep{Op: "move", From: removed.Path, Path: d.added[renamed].Path})
		d.added = slices.Delete(d.added, renamed, renamed+1)
	}
	return slices.Concat(d.replaced, steps, d.added), nil
}

type differ struct{ replaced, removed, added []PatchStep }

func (d *differ) compare(path string, a, b hujson.Value) {
	namesA, inA := members(a)
	namesB, inB := members(b)
	kind := a.Value.Kind()
	if kind != b.Value.Kind() || kind != '{' && (kind != '[' || len(namesA) != len(namesB)) {
		if !sameJSON(a, b) {
			d.replaced = append(d.replaced, stepWith("test", path, a), stepWith("replace", path, b))
		}
		return
	}
	pathOf := func(name string) string { return path + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name) }
	for _, name := range namesA {
		if other, stays := inB[name]; stays {
			d.compare(pathOf(name), inA[name], other)
		} else {
			d.removed = append(d.removed, stepWith("remove", pathOf(name), inA[name]))
		}
	}
	for _, name := range namesB {
		if _, known := inA[name]; !known {
			d.added = append(d.added, stepWith("add", pathOf(name), inB[name]))
		}
	}
}

func stepWith(op, path string, value hujson.Value) PatchStep {
	value = value.Clone()
	value.Minimize()
	return PatchStep{Op: op, Path: path, Value: value.Pack()}
}
