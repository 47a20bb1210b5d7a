package baseline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/ehs/ehs"

var (
	private              = regexp.MustCompile(`/(internal|examples)/`)
	implementationDetail = regexp.MustCompile(`/internal/|/echo/|/kfake|gorm\.io`)
)

// goFacts describes the exported names of the packages that users can import.
func goFacts(t *testing.T) (facts []string) {
	list := exec.Command("go", "list", "-export", "-json=ImportPath,Name,Dir,GoFiles,Export", module+"/...")
	list.Stderr = os.Stderr
	output, err := list.Output()
	ok(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed struct {
			ImportPath, Name, Dir, Export string
			GoFiles                       []string
		}
		ok(t, decoder.Decode(&listed))
		if listed.Name == "main" || private.MatchString(listed.ImportPath) {
			continue
		}
		for _, file := range listed.GoFiles {
			read(t, filepath.Join(listed.Dir, file)) // so that a change invalidates go test's cached result
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(listed.Export) }
		p, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(listed.ImportPath)
		ok(t, err)
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				for _, fact := range describe(object) {
					facts = append(facts, fmt.Sprintf("go %s.%s%s", qualify(p), name, fact))
				}
			}
		}
	}
	for _, fact := range facts {
		if implementationDetail.MatchString(fact) {
			t.Errorf("this would tie users to an implementation detail: %s", fact)
		}
	}
	return facts
}

func describe(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", typeString(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{" var " + typeString(object.Type())}
	case *types.TypeName:
		if object.IsAlias() {
			return []string{" = " + typeString(types.Unalias(object.Type()))}
		}
		return describeType(object.Type())
	default:
		return []string{" " + typeString(object.Type())}
	}
}

func describeType(t types.Type) (facts []string) {
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		facts = append(facts, " struct")
		for field := range underlying.Fields() {
			if field.Exported() {
				embedded := map[bool]string{true: "embedded "}[field.Embedded()]
				facts = append(facts, fmt.Sprintf(".%s %s%s", field.Name(), embedded, typeString(field.Type())))
			}
		}
	case *types.Interface:
		// A new method breaks an implementer, unless an unexported one has made it embed ours.
		names, sealed := "", false
		for method := range underlying.Methods() {
			names, sealed = names+" "+method.Name(), sealed || !method.Exported()
		}
		facts = append(facts, map[bool]string{true: " interface that may grow", false: " interface of exactly" + names}[sealed])
	default:
		facts = append(facts, " type "+typeString(underlying))
	}
	ofValue := types.NewMethodSet(t)
	methods := ofValue
	if !types.IsInterface(t) {
		methods = types.NewMethodSet(types.NewPointer(t))
	}
	for method := range methods.Methods() {
		name, kind := method.Obj().Name(), "method"
		if ofValue.Lookup(nil, name) == nil {
			kind = "pointer method"
		}
		if token.IsExported(name) {
			facts = append(facts, fmt.Sprintf(".%s %s %s", name, kind, typeString(method.Type())))
		}
	}
	return facts
}

// typeString leaves out the names of parameters, which no caller depends on.
func typeString(t types.Type) string {
	f, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, qualify)
	}
	var constraints []string
	for parameter := range f.TypeParams().TypeParams() {
		constraints = append(constraints, parameter.String()+" "+typeString(parameter.Constraint()))
	}
	tuple := func(variables *types.Tuple) (all []string) {
		for v := range variables.Variables() {
			all = append(all, typeString(v.Type()))
		}
		return all
	}
	in := tuple(f.Params())
	if f.Variadic() {
		in[len(in)-1] = "..." + in[len(in)-1][2:]
	}
	typeParameters := strings.TrimSuffix(fmt.Sprint(constraints), "[]")
	return fmt.Sprintf("func%s(%s) (%s)", typeParameters, strings.Join(in, ", "), strings.Join(tuple(f.Results()), ", "))
}

func qualify(p *types.Package) string { return strings.TrimPrefix(p.Path(), path.Dir(module)+"/") }
