package app

import (
	"context"
	"testing"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

type lastQuery struct {
	persistence.Unimplemented
	persistence.Query
}

func (l *lastQuery) Find(_ context.Context, query persistence.Query) ([]errorstate.Error, error) {
	l.Query = query
	return nil, nil
}

func TestOnlyAReadThatAsksForThemGetsWholeTexts(t *testing.T) {
	for i, query := range []persistence.Query{{Content: true}, {MaxBytes: 1}, {}, {Limit: 500, Headers: true}, {MaxBytes: 1, Brief: true}} {
		store := &lastQuery{}
		if _, _ = (briefStore{store}).Find(t.Context(), query); store.Brief != (i >= 2) {
			t.Errorf("%+v becomes %+v", query, store.Query)
		}
	}
}
