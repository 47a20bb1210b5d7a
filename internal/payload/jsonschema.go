package payload

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/text"
)

// unmarshalExactly keeps numbers as json.Number.
func unmarshalExactly(document string) (any, error) {
	return jsonschema.UnmarshalJSON(strings.NewReader(document))
}

// validator checks one document at a time, since the library gives the count of steps no other place.
type validator struct {
	schema    *jsonschema.Schema
	mu        sync.Mutex
	stepsLeft int
}

func compileValidator(schema registry.Schema) (_ *validator, err error) {
	defer recoverAsError(&err)
	if schema.Size() > maxSchema {
		return nil, errLargeSchema
	}
	const root = "registry:///(schema)"
	tree, err := unmarshalExactly(schema.Text)
	if err != nil {
		return nil, err
	}
	v, compiler := &validator{}, jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7) // as in Confluent's registry
	compiler.UseLoader(references(schema.Imports()))
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL:     "registry:///(steps)",
		Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) { return v, nil },
	})
	if err := compiler.AddResource(root, tree); err != nil {
		return nil, err
	}
	v.schema, err = compiler.Compile(root)
	return v, err
}

// references takes the place of the library's loader, which would read files.
type references []registry.Reference

// Load returns the reference with the longest name that the address ends in, since a name is relative to any $id.
func (all references) Load(address string) (any, error) {
	var best registry.Reference
	unescaped, _ := url.PathUnescape(address)
	for _, r := range all {
		name, _, _ := strings.Cut(r.Name, "#")
		matches := name == address || name == unescaped || strings.HasSuffix(unescaped, path.Clean("/"+name))
		if matches && len(r.Name) > len(best.Name) {
			best = r
		}
	}
	if best.Name == "" {
		return nil, errors.New("it is not among the schema's registered references")
	}
	return unmarshalExactly(best.Text)
}

// Validate is called for each subschema that is applied. A recursive oneOf can take exponential time,
// and a panic is the only way to stop the library.
func (v *validator) Validate(ctx *jsonschema.ValidatorContext, _ any) {
	v.stepsLeft -= 1 + len(ctx.ValueLocation()) // each error holds a copy of its location
	if v.stepsLeft < 0 {
		panic(errTooHard)
	}
}

func (v *validator) run(value any, steps int) (err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer func() {
		if v.stepsLeft < 0 {
			err = errTooHard
		}
	}()
	defer recoverAsError(&err)
	v.stepsLeft = steps
	return v.schema.Validate(value)
}

func (c *compiled) validate(document string) error {
	tree, err := parseTree(document)
	if err == nil {
		err = tree.walk(checkDuplicates)
	}
	if err != nil {
		return err
	}
	v, err := c.validator()
	if err != nil {
		return refuse("The new value cannot be checked, because its schema is not understood: %s.", text.Name(err.Error()))
	}
	value, _ := unmarshalExactly(document) // it is valid
	err = v.run(value, maxSteps+4*len(document))
	if failed, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return firstMisfit(failed)
	}
	return err
}

// checkDuplicates refuses what the validator would see only one of.
func checkDuplicates(n *node) (err error) {
	if n.kind == objectNode {
		_, err = n.object()
	}
	return err
}

// firstMisfit picks one cause, the same each time. Among alternatives it follows one that failed only deeper within the value.
func firstMisfit(failed *jsonschema.ValidationError) misfit {
	var causes []misfit
	for _, cause := range failed.Causes {
		causes = append(causes, firstMisfit(cause))
	}
	slices.SortFunc(causes, func(a, b misfit) int {
		return cmp.Or(strings.Count(b.pointer, "/")-strings.Count(a.pointer, "/"), cmp.Compare(a.Error(), b.Error()))
	})
	err := describeKeyword(failed.ErrorKind)
	switch failed.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		return causes[0]
	case *kind.AnyOf, *kind.OneOf:
		if len(causes) == 0 { // more than one fits
			break
		}
		if strings.Count(causes[0].pointer, "/") > len(failed.InstanceLocation) {
			return causes[0]
		}
		err = misfit{problem: expectedAny(causes).problem}
	}
	for _, step := range slices.Backward(failed.InstanceLocation) {
		err = within(step, err)
	}
	return as[misfit](err)
}

// describeKeyword quotes only the schema. The library's own messages quote the value.
func describeKeyword(failed jsonschema.ErrorKind) error {
	number := func(r *big.Rat) string {
		places, _ := r.FloatPrec()
		return text.Name(r.FloatString(places))
	}
	switch k := failed.(type) {
	case *kind.Required:
		return within(k.Missing[0], errMissing)
	case *kind.AdditionalProperties:
		return within(slices.Min(k.Properties), errUnknown)
	case *kind.FalseSchema:
		return misfit{problem: "is not allowed"}
	case *kind.Type:
		return expected("of the type %s", strings.Join(k.Want, " or "))
	case *kind.Enum:
		return expectedSymbol(len(k.Want), func(i int) string { return fmt.Sprint(k.Want[i]) })
	case *kind.Format:
		return expected("in the format %s", k.Want)
	case *kind.Pattern:
		return expected("a string that matches %s", text.Name(k.Want))
	case *kind.Minimum:
		return expected("at least %s", number(k.Want))
	case *kind.Maximum:
		return expected("at most %s", number(k.Want))
	case *kind.ExclusiveMinimum:
		return expected("more than %s", number(k.Want))
	case *kind.ExclusiveMaximum:
		return expected("less than %s", number(k.Want))
	case *kind.MultipleOf:
		return expected("a multiple of %s", number(k.Want))
	case *kind.MinLength:
		return expected("at least %d characters long", k.Want)
	case *kind.MaxLength:
		return expected("at most %d characters long", k.Want)
	case *kind.MinItems:
		return expected("an array of at least %d items", k.Want)
	case *kind.MaxItems:
		return expected("an array of at most %d items", k.Want)
	}
	if keywords := failed.KeywordPath(); len(keywords) > 0 {
		return misfit{problem: fmt.Sprintf("must meet the schema's %q", keywords[0])}
	}
	return misfit{problem: "must meet the schema"}
}
