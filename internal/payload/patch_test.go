package payload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestAPatchLeavesAllElseAsItWasWritten(t *testing.T) {
	const document = "{ \"n\": 9007199254740993,\n  \"s\": \"\\u00e4<\", \"nil\": null, \"a/b\": [1.50, 2] }\n"
	for patch, want := range map[string]string{
		`[{"op": "replace", "path": "/a~1b/1", "value": "<&>"}]`: "{ \"n\": 9007199254740993,\n  \"s\": \"\\u00e4<\", " +
			"\"nil\": null, \"a/b\": [1.50, \"<&>\"] }\n",
		`[{"op": "test", "path": "/nil", "value": null}, {"op": "test", "path": "/a~1b", "value": [1.5, 2]},
			{"op": "test", "path": "/s", "value": "ä<"}, {"op": "remove", "path": "/a~1b"}]`: "{ \"n\": 9007199254740993,\n  " +
			"\"s\": \"\\u00e4<\", \"nil\": null }\n",
		`[{"op": "test", "path": "/n", "value": 9007199254740992}, {"op": "remove", "path": "/n"}]`: "",
		`[{"op": "remove", "path": "/n"}, {"op": "replace", "path": "/missing", "value": 1}]`:       "",
		`[{"op": "test", "path": "/missing", "value": null}, {"op": "remove", "path": "/missing"}]`: document,
	} {
		var steps []PatchStep
		if err := json.Unmarshal([]byte(patch), &steps); err != nil {
			t.Fatal(err)
		}
		if got, err := Patch(document, steps); errors.Is(err, ErrNotMeant) != (want == "") || got != want {
			t.Errorf("%s: got %q and %v", patch, got, err)
		}
	}
}

func TestCopiesAreBounded(t *testing.T) {
	var steps []PatchStep
	for i := range 100 {
		steps = append(steps, PatchStep{Op: "copy", From: "/a", Path: fmt.Sprint("/a/", i)})
	}
	if _, err := Patch(`{"a": {}}`, steps); err == nil || !strings.Contains(err.Error(), "1 MiB would be copied") {
		t.Errorf("got %v", err)
	}
}

func TestADerivedPatchNamesFields(t *testing.T) {
	steps, err := DerivePatch(`{"cur": "SFR", "zip": 3000, "x": 1, "l": [{"q": 1}]}`,
		`{"cur": "CHF", "plz": 3000, "l": [{"q": 1, "u": null}]}`)
	got, _ := json.Marshal(steps)
	const want = `[{"op":"test","path":"/cur","value":"SFR"},{"op":"replace","path":"/cur","value":"CHF"},` +
		`{"op":"test","path":"/l/0/u","value":null},{"op":"test","path":"/plz","value":null},` +
		`{"op":"move","path":"/plz","from":"/zip"},{"op":"remove","path":"/x"},{"op":"add","path":"/l/0/u","value":null}]`
	if err != nil || string(got) != want {
		t.Errorf("got %s and %v", got, err)
	}
}

func FuzzDerivedPatchMakesTheEdit(f *testing.F) {
	f.Add(`{"a": 1 , "b": [1, {"c": 2}] }`, `{"a": 1}`)
	f.Add(`{"~/": {"x": 1}, "k": [1]}`, `{"n": {"x": 1}, "k": [1, 2], "": null}`)
	f.Add(`[1, 2]`, `[1, "2"]`)
	f.Fuzz(func(t *testing.T, before, after string) {
		steps, err := DerivePatch(before, after)
		for _, step := range steps {
			err = cmp.Or(err, step.Check())
		}
		if err != nil {
			return
		}
		if patched, err := Patch(before, steps); err != nil || !json.Valid([]byte(patched)) {
			t.Errorf("%q, patched towards %q, is %q: %v", before, after, patched, err)
		} else if left, _ := DerivePatch(patched, after); len(left) > 0 && !hasRepeatedName(before) && !hasRepeatedName(after) {
			t.Errorf("%q, patched towards %q, is %q", before, after, patched)
		}
	})
}

func hasRepeatedName(document string) bool {
	tree, _ := parseJSON(document)
	for value := range tree.All() {
		if names, values := members(*value); len(names) != len(values) {
			return true
		}
	}
	return false
}
