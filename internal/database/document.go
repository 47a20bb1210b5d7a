// Package database holds what several packages need around a Store: values that the instances share as JSON documents,
// the address of a PostgreSQL database, and the release that its schema is compared with.
package database

import (
	"context"
	"encoding/json"

	"github.com/ehs/ehs/persistence"
)

// LoadDocument returns the named value, which is zero if it was never saved.
func LoadDocument[T any](ctx context.Context, store persistence.Documents, name string) (T, error) {
	_, value, err := loadDocument[T](ctx, store, name)
	return value, err
}

func loadDocument[T any](ctx context.Context, store persistence.Documents, name string) (persistence.Document, T, error) {
	var value T
	document, err := store.Document(ctx, name)
	if err == nil && document.Version > 0 {
		err = json.Unmarshal(document.Value, &value)
	}
	return document, value, err
}

// ChangeDocument saves the value if change reports that it has changed it, and returns the
// value. If someone else saves first, change is called again with theirs.
func ChangeDocument[T any](ctx context.Context, store persistence.Documents, name string, change func(*T) (bool, error)) (T, error) {
	for {
		document, value, err := loadDocument[T](ctx, store, name)
		if err != nil {
			return value, err
		}
		if changed, err := change(&value); !changed || err != nil {
			return value, err
		}
		document.Value, err = json.Marshal(value)
		if err != nil {
			return value, err
		}
		if saved, err := store.SaveDocument(ctx, document); saved || err != nil {
			return value, err
		}
	}
}
