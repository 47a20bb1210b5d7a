package resending

import (
	"context"
	"slices"

	"github.com/google/uuid"

	p "github.com/ehs/ehs/persistence"
)

// MergedHolds makes holds and pauses follow merges, so that neither a merge nor its undoing releases a resend.
type MergedHolds struct{ Store p.Documents }

// Copy gives one group the hold and the pauses of another. With undo, the pauses that came from the group go back to it.
func (m MergedHolds) Copy(ctx context.Context, from, to uuid.UUID, undo bool) error {
	return ChangeHolds(ctx, m.Store, func(b *Holds) (changed bool, _ error) {
		hold, held := b.Holds[from]
		if _, heldAlready := b.Holds[to]; held && !heldAlready {
			b.Holds[to], changed = Hold{Service: hold.Service, Since: hold.Since, Evidence: hold.Evidence, Delay: hold.Delay}, true
		}
		for i, pause := range b.Pauses {
			if pause.GroupID != from {
				continue
			}
			if undo && pause.MergedFrom == to {
				b.Pauses[i].GroupID, b.Pauses[i].MergedFrom, changed = to, uuid.Nil, true
				continue
			}
			pause.ID, pause.GroupID, pause.MergedFrom = uuid.NewSHA1(pause.ID, to[:]), to, from
			isSame := func(other Pause) bool {
				return other.GroupID == to && other.Reason == pause.Reason && other.Until.Equal(pause.Until)
			}
			if !slices.ContainsFunc(b.Pauses, isSame) {
				b.Pauses, changed = append(b.Pauses, pause), true
			}
		}
		return changed, nil
	})
}

// Drop ends the hold and the pauses of a group that has no errors left.
func (m MergedHolds) Drop(ctx context.Context, group uuid.UUID) error {
	return ChangeHolds(ctx, m.Store, func(b *Holds) (bool, error) {
		before := len(b.Holds) + len(b.Pauses)
		delete(b.Holds, group)
		b.Pauses = slices.DeleteFunc(b.Pauses, func(pause Pause) bool { return pause.GroupID == group })
		return len(b.Holds)+len(b.Pauses) < before, nil
	})
}
