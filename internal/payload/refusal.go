package payload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ehs/ehs/internal/text"
)

// refusal is a sentence for an operator. It quotes no value, since values can be masked.
type refusal struct {
	sentence string
	cause    error
}

func (r refusal) Error() string { return r.sentence }
func (r refusal) Unwrap() error { return r.cause }

func refuse(format string, args ...any) refusal {
	return refusal{sentence: fmt.Sprintf(format, args...)}
}

func asRefusal(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	if _, ok := errors.AsType[misfit](err); ok {
		return refuse("The new value does not fit its schema: %v.", err)
	}
	return refuse("The new value cannot be encoded: %v.", err)
}

// misfit is a place in an edit that does not fit the schema.
type misfit struct{ pointer, problem string }

func (m misfit) Error() string { return cmp.Or(m.pointer, "the whole value") + " " + m.problem }

const mustBe = "must be "

func expected(format string, args ...any) error {
	return misfit{problem: mustBe + fmt.Sprintf(format, args...)}
}

// expectedAny joins what the alternatives for one value expect.
func expectedAny(alternatives []misfit) misfit {
	var forms []string
	for _, m := range alternatives {
		if form, found := strings.CutPrefix(m.problem, mustBe); found {
			forms = append(forms, form)
		}
	}
	if len(forms) == 0 || len(forms) < len(alternatives) {
		return misfit{problem: "must fit one of the schema's alternatives"}
	}
	slices.Sort(forms) // the order would tell which branch of a union is stored
	const most = 500
	return misfit{problem: mustBe + text.Cut(strings.Join(slices.Compact(forms), ", or "), most)}
}

var (
	errMissing   = misfit{problem: "is missing, but is required"}
	errUnknown   = misfit{problem: "is not a field of the schema"}
	errDuplicate = misfit{problem: "is given twice"}
)

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// within puts a member's name or an item's index before a misfit's pointer.
func within(step any, err error) error {
	m, ok := errors.AsType[misfit](err)
	if !ok {
		return err
	}
	m.pointer = "/" + pointerEscapes.Replace(text.Name(fmt.Sprint(step))) + m.pointer
	return m
}

// expectedSymbol lists the first of an enum's symbols.
func expectedSymbol(count int, symbol func(int) string) error {
	const most = 10
	var symbols []string
	for i := range min(count, most) {
		symbols = append(symbols, text.Name(symbol(i)))
	}
	if count > most {
		symbols = append(symbols, "…")
	}
	return expected("one of the enum's symbols (%s)", strings.Join(symbols, ", "))
}

// quotedInput finds where a syntax error gives away characters of its input.
var quotedInput = regexp.MustCompile(` '(?:\\.[[:xdigit:]]*|.)'| (?:true|false|null) \(expecting .*`)

func checkSyntax(document string) error {
	err := json.Unmarshal([]byte(document), new(json.RawMessage))
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(document[:bad.Offset], "\n")
		problem := quotedInput.ReplaceAllString(bad.Error(), "")
		return refuse("The original is JSON, but the new value is not: %s, in line %d.", problem, line)
	}
	return err
}

var errTooHard = errors.New("checking it against the schema takes more steps than the limit")

// budget bounds an edit's work, which unions, defaults and copies can make far larger than its text.
type budget struct{ steps int }

func (b *budget) spend(steps int) error {
	b.steps += steps
	if b.steps > 4*maxSteps {
		return errTooHard
	}
	return nil
}

// bytesPerStep is how many copied bytes count as a step.
const bytesPerStep = 16
