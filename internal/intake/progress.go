package intake

import (
	"context"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/inflow"
	"github.com/ehs/ehs/internal/kafka"
	"github.com/ehs/ehs/persistence"
)

// Bookmarks are an Intake's kafka.Bookmarks. Its Store must be a Tracked one on the database of Errors.
type Bookmarks struct {
	Intake *Intake
	Errors persistence.Finder
}

// Load implements kafka.Bookmarks.
func (b Bookmarks) Load(ctx context.Context, topic string, partition int32) (bookmark *kafka.Bookmark, err error) {
	in := b.Intake
	err = in.waitOut(ctx, "the database", func() error {
		// An observer writes no dead letters, so a service of another name does not go on from where that stopped.
		if !in.Triage.ObserveOnly {
			if err := in.Ledger.Own(ctx); err != nil {
				return err
			}
		}
		bookmark, err = in.Ledger.Bookmark(ctx, in.place(topic, partition))
		return err
	})
	return bookmark, err
}

// Change implements kafka.Bookmarks.
func (b Bookmarks) Change(ctx context.Context, topic string, partition int32, change func(*kafka.Bookmark) *kafka.Bookmark) error {
	in := b.Intake
	return in.waitOut(ctx, "the database", func() error { return in.Ledger.ChangeBookmark(ctx, in.place(topic, partition), change) })
}

func (in *Intake) place(topic string, partition int32) inflow.Place {
	return inflow.Place{Cluster: in.Triage.Cluster, Topic: topic, Partition: partition}
}

// receiptsKey is for a context's list of ids: one error of each transaction that added some.
type receiptsKey struct{}

// Track implements kafka.Bookmarks.
func (b Bookmarks) Track(ctx context.Context) (context.Context, func(context.Context) (bool, error)) {
	var ids []uuid.UUID
	return context.WithValue(ctx, receiptsKey{}, &ids), func(ctx context.Context) (kept bool, err error) {
		if len(ids) == 0 {
			return true, nil
		}
		err = b.Intake.waitOut(ctx, "the database", func() error {
			found, err := b.Errors.Find(ctx, persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.ID, ids...)}})
			kept = len(found) == len(ids)
			return err
		})
		return kept, err
	}
}

// Tracked is a Store that notes what it adds for Bookmarks.Track.
type Tracked struct{ persistence.Store }

// Add implements persistence.Adder.
func (t Tracked) Add(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	added, err := t.Store.Add(ctx, batch)
	ids, tracked := ctx.Value(receiptsKey{}).(*[]uuid.UUID)
	if tracked && err == nil && len(added) > 0 {
		*ids = append(*ids, added[0])
	}
	return added, err
}
