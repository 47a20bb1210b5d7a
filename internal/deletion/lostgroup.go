package deletion

import (
	"context"
	"errors"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// An erased error leaves its group, yet the closing of its task must name that group.
// The id is kept as an Erasure, because that is stored together with the erased error, and deleted with it.

func lostGroupDigest(errorID uuid.UUID) uuid.UUID { return uuid.NewSHA1(errorID, []byte("group")) }

// keepGroup returns what LostGroup needs, if the error has a task.
func keepGroup(e es.Error) []p.Erasure {
	if e.TaskID == uuid.Nil || e.GroupID == uuid.Nil {
		return nil
	}
	return []p.Erasure{{Digest: lostGroupDigest(e.ID), ErrorID: e.ID, Evidence: e.GroupID[:]}}
}

// LostGroup returns the id of the group that an error with a task was in when it was erased, or else the zero id.
func LostGroup(ctx context.Context, store p.Erasures, errorID uuid.UUID) (uuid.UUID, error) {
	kept, err := store.FindErasures(ctx, []uuid.UUID{lostGroupDigest(errorID)})
	if errors.Is(err, errors.ErrUnsupported) {
		return uuid.Nil, nil
	}
	if err != nil || len(kept) == 0 {
		return uuid.Nil, err
	}
	return uuid.FromBytes(kept[0].Evidence)
}
