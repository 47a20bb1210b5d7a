package inflow

import (
	"cmp"
	"context"

	"github.com/ehs/ehs/internal/document"
	"github.com/ehs/ehs/internal/kafka"
)

const ownerName = "intake-owner"

// owned returns the Ledger of the group that first took records into this database.
// The bookmarks and losses stay under that name, since they describe the database, whatever the service is called later.
func (l Ledger) owned(ctx context.Context) (Ledger, error) {
	owner, err := document.Load[string](ctx, l.Store, ownerName)
	l.Group = cmp.Or(owner, l.Group)
	return l, err
}

// Own makes the group the database's first, unless it has one.
func (l Ledger) Own(ctx context.Context) error {
	_, err := document.Change(ctx, l.Store, ownerName, func(owner *string) (bool, error) {
		vacant := *owner == ""
		*owner = cmp.Or(*owner, l.Group)
		return vacant, nil
	})
	return err
}

// Bookmark returns how far the database holds a partition's records, or nil if it holds none.
func (l Ledger) Bookmark(ctx context.Context, p Place) (*kafka.Bookmark, error) {
	l, err := l.owned(ctx)
	if err != nil {
		return nil, err
	}
	return document.Load[*kafka.Bookmark](ctx, l.Store, l.name("bookmark", p))
}

// ChangeBookmark saves what change returns, unless that is nil.
func (l Ledger) ChangeBookmark(ctx context.Context, p Place, change func(stored *kafka.Bookmark) *kafka.Bookmark) error {
	l, err := l.owned(ctx)
	if err != nil {
		return err
	}
	_, err = document.Change(ctx, l.Store, l.name("bookmark", p), func(stored **kafka.Bookmark) (bool, error) {
		*stored = change(*stored)
		return *stored != nil, nil
	})
	return err
}
