// Package registry finds the schemas that messages were written with.
package registry

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// Registry is a schema registry. Both methods are called from several
// goroutines, and must honour their context. Any error but ErrNotFound counts as temporary.
type Registry interface {
	// Schema returns the schema with this id, with all that it refers to.
	// Where an id is not unique, Subject(ctx) says which is meant.
	Schema(ctx context.Context, id ID) (Schema, error)
	// Register returns the id of the schema under the subject, and adds it if it is new.
	Register(ctx context.Context, subject string, schema Schema) (ID, error)
}

// ErrNotFound is wrapped when the registry answers that it has no such schema.
var ErrNotFound = errors.New("the registry has no such schema")

// Schema is a schema's text.
type Schema struct {
	Type Type
	Text string
	// References are the schemas that Text names, by those names.
	References map[string]Schema
}

// Reference is a schema under the name by which another refers to it.
type Reference struct {
	Name string
	Schema
}

// Imports returns all that s refers to, at any depth: each name once, and after those that it needs.
func (s Schema) Imports() (all []Reference) {
	seen := map[string]bool{}
	var visit func(Schema)
	visit = func(s Schema) {
		for _, name := range slices.Sorted(maps.Keys(s.References)) {
			if !seen[name] {
				seen[name] = true
				visit(s.References[name])
				all = append(all, Reference{name, s.References[name]})
			}
		}
	}
	visit(s)
	return all
}

// Size returns the number of bytes in the text of s and of its imports.
func (s Schema) Size() int {
	size := len(s.Text)
	for _, imported := range s.Imports() {
		size += len(imported.Text)
	}
	return size
}

// Type is a schema's language.
type Type string

// The types.
const (
	Avro     Type = "AVRO"
	Protobuf Type = "PROTOBUF"
	JSON     Type = "JSON"
)
