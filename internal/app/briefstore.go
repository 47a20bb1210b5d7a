package app

import (
	"context"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// briefStore is the Store as the service's parts get it. Most of their reads need no text, and 500 errors can
// have 256 MiB of it. So a read gets whole texts only if it asks for the content or sets MaxBytes.
type briefStore struct{ persistence.Store }

func (s briefStore) Find(ctx context.Context, query persistence.Query) ([]errorstate.Error, error) {
	query.Brief = query.Brief || !query.Content && query.MaxBytes == 0
	return s.Store.Find(ctx, query)
}
