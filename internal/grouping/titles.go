package grouping

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/grouping/signature"
	p "github.com/ehs/ehs/persistence"
)

// TitleFor returns what is left of the group's title if it has only these errors. It adds no word, so it undoes no mask.
func TitleFor(g es.Group, errs []es.Error) string {
	if isNamed(g) {
		return g.Title
	}
	if len(errs) == 0 {
		return ""
	}
	return signature.CommonTitle(g.Title, titleOf(errs[0].Failure))
}

func titleOf(f es.Failure) string {
	if f.StackHash == "" { // the trace can show that the message is only a wrapper's
		return cmp.Or(signature.Of(f.Message, f.StackTrace).Title, signature.Title(f.Description))
	}
	if title := signature.Title(f.Message); title != "" {
		return title
	}
	return cmp.Or(signature.Of("", f.StackTrace).Title, signature.Title(f.Description))
}

// title masks the texts first, since a pattern may not match what is left of them in a title.
func (g Grouper) title(c Candidate) string {
	f := c.failure
	if g.Mask != nil {
		g.Mask(f.Service, &f.Message, &f.StackTrace, &f.Description)
	} else if c.signature != nil && c.signature.Title != "" {
		return c.signature.Title
	}
	return titleOf(f)
}

// titlesToRead is how many messages of a group and a batch are read for their titles alone.
const titlesToRead = 3

// widenTitles makes titles fit the messages of the chosen candidates, and returns the groups that it has changed.
// It leaves alone the title of a group that an operator has merged another into, since that can be undone.
func (a Assignment) widenTitles(chosen func(candidate int, group uuid.UUID) bool) map[uuid.UUID]bool {
	changed, read := map[uuid.UUID]bool{}, map[uuid.UUID]int{}
	for i, c := range a.candidates {
		own, root := a.groups[a.groups[c.ID].ID], a.groups.root(c.ID)
		targets := []es.Group{own}
		if root.ID != own.ID && !own.Pinned && own.MergedInto == root.ID {
			targets = append(targets, root)
		}
		for _, g := range targets {
			costly := c.signature == nil || a.grouper.Mask != nil
			if isNamed(g) || !chosen(i, g.ID) || costly && read[g.ID] >= titlesToRead {
				continue
			}
			read[g.ID]++
			if title := signature.WidenTitle(g.Title, a.grouper.title(c)); title != g.Title {
				g.Title = title
				a.groups[g.ID], changed[g.ID] = g, true
			}
		}
	}
	return changed
}

// WidenTitles makes the stored groups' titles fit the errors that were added. It does not try
// again if a group has changed meanwhile: its next error will.
func (a Assignment) WidenTitles(ctx context.Context, added []uuid.UUID) (err error) {
	isAdded := map[uuid.UUID]bool{}
	for _, id := range added {
		isAdded[id] = true
	}
	for id := range a.widenTitles(func(i int, group uuid.UUID) bool { return isAdded[a.errors[i]] && !a.isNew[group] }) {
		if err == nil {
			_, err = a.grouper.Store.Update(ctx, p.Batch{Groups: []es.Group{a.groups[id]}})
		}
	}
	return err
}
