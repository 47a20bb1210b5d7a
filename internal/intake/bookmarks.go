package intake

import (
	"cmp"
	"context"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
)

const ownerName = "intake-owner"

// ofFirstGroup returns the state of the group that first took records into this database.
// The bookmarks and losses stay under that name, since they describe the database, whatever the service is called later.
func (s SharedState) ofFirstGroup(ctx context.Context) (SharedState, error) {
	owner, err := database.LoadDocument[string](ctx, s.Store, ownerName)
	s.Group = cmp.Or(owner, s.Group)
	return s, err
}

// Bookmark returns how far the database holds a partition's records, or nil if it holds none.
func (s SharedState) Bookmark(ctx context.Context, p TopicPartition) (*broker.Bookmark, error) {
	s, err := s.ofFirstGroup(ctx)
	if err != nil {
		return nil, err
	}
	return database.LoadDocument[*broker.Bookmark](ctx, s.Store, s.name("bookmark", p))
}

// ChangeBookmark saves what change returns, unless that is nil.
func (s SharedState) ChangeBookmark(ctx context.Context, p TopicPartition, change func(stored *broker.Bookmark) *broker.Bookmark) error {
	s, err := s.ofFirstGroup(ctx)
	if err != nil {
		return err
	}
	_, err = database.ChangeDocument(ctx, s.Store, s.name("bookmark", p), func(stored **broker.Bookmark) (bool, error) {
		*stored = change(*stored)
		return *stored != nil, nil
	})
	return err
}
