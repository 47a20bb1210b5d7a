package intake

import (
	"cmp"
	"context"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
)

const ownerName = "intake-owner"

// owned returns the Ledger of the group that first took records into this database.
// The bookmarks and losses stay under that name, since they describe the database, whatever the service is called later.
func (l SharedState) owned(ctx context.Context) (SharedState, error) {
	owner, err := database.LoadDocument[string](ctx, l.Store, ownerName)
	l.Group = cmp.Or(owner, l.Group)
	return l, err
}

// Own makes the group the database's first, unless it has one.
func (l SharedState) Own(ctx context.Context) error {
	_, err := database.ChangeDocument(ctx, l.Store, ownerName, func(owner *string) (bool, error) {
		vacant := *owner == ""
		*owner = cmp.Or(*owner, l.Group)
		return vacant, nil
	})
	return err
}

// Bookmark returns how far the database holds a partition's records, or nil if it holds none.
func (l SharedState) Bookmark(ctx context.Context, p TopicPartition) (*broker.Bookmark, error) {
	l, err := l.owned(ctx)
	if err != nil {
		return nil, err
	}
	return database.LoadDocument[*broker.Bookmark](ctx, l.Store, l.name("bookmark", p))
}

// ChangeBookmark saves what change returns, unless that is nil.
func (l SharedState) ChangeBookmark(ctx context.Context, p TopicPartition, change func(stored *broker.Bookmark) *broker.Bookmark) error {
	l, err := l.owned(ctx)
	if err != nil {
		return err
	}
	_, err = database.ChangeDocument(ctx, l.Store, l.name("bookmark", p), func(stored **broker.Bookmark) (bool, error) {
		*stored = change(*stored)
		return *stored != nil, nil
	})
	return err
}
