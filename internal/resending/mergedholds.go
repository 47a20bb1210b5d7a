package resending

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	p "github.com/ehs/ehs/persistence"
)

// MergedHolds makes holds and pauses follow merges, so that neither a merge nor its undoing releases a resend.
type MergedHolds struct{ Store p.Documents }

// Copy gives one group the hold and the pauses of another.
func (m MergedHolds) Copy(ctx context.Context, from, to uuid.UUID, now time.Time) error {
	return ChangeHolds(ctx, m.Store, func(b *Holds) (changed bool, _ error) {
		hold, held := b.Holds[from]
		if _, heldAlready := b.Holds[to]; held && !heldAlready {
			// What the other group's resends did before says nothing about this outage.
			b.Holds[to], changed = Hold{Service: hold.Service, Since: hold.Since, Evidence: now, Copied: true, Delay: hold.Delay}, true
		}
		for _, pause := range b.Pauses {
			isSame := func(other Pause) bool {
				return other.GroupID == to && other.Reason == pause.Reason && other.Until.Equal(pause.Until)
			}
			if pause.GroupID != from || slices.ContainsFunc(b.Pauses, isSame) {
				continue
			}
			pause.ID, pause.GroupID, pause.MergedFrom = uuid.NewSHA1(pause.ID, to[:]), to, from
			b.Pauses, changed = append(b.Pauses, pause), true
		}
		return changed, nil
	})
}

// Drop ends the hold and the pauses of a merged group, and the pauses that it had brought to the group that it has left.
func (m MergedHolds) Drop(ctx context.Context, group, left uuid.UUID, merged bool) error {
	return ChangeHolds(ctx, m.Store, func(b *Holds) (bool, error) {
		before := len(b.Holds) + len(b.Pauses)
		if merged {
			delete(b.Holds, group)
		}
		b.Pauses = slices.DeleteFunc(b.Pauses, func(pause Pause) bool {
			if merged {
				return pause.GroupID == group
			}
			return pause.GroupID == left && pause.MergedFrom == group
		})
		return len(b.Holds)+len(b.Pauses) < before, nil
	})
}
