package grouping

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/grouping/signature"
	p "github.com/ehs/ehs/persistence"
)

// Title returns the title that the group would have with only these errors.
func Title(g es.Group, errs []es.Error) (title string) {
	if isNamed(g) {
		return g.Title
	}
	for _, e := range errs {
		title = signature.WidenTitle(title, Candidate{failure: e.Failure}.title())
	}
	return title
}

func (c Candidate) title() string {
	if c.signature != nil && c.signature.Title != "" {
		return c.signature.Title
	}
	f := c.failure
	title := signature.Title(f.Message)
	if title == "" {
		title = cmp.Or(signature.Of("", f.StackTrace).Title, signature.Title(f.Description))
	}
	return title
}

// titles widens the titles of a batch's groups, so that each fits the messages that it gets.
type titles struct {
	groups groupSet
	// stored has the titles of the groups that are in the Store.
	stored map[uuid.UUID]string
	read   map[uuid.UUID]int
}

// titlesToRead is how many messages of a group and a batch are read for their titles alone.
const titlesToRead = 3

func newTitles(stored groupSet) titles {
	t := titles{groups: stored, stored: map[uuid.UUID]string{}, read: map[uuid.UUID]int{}}
	for _, g := range stored {
		t.stored[g.ID] = g.Title
	}
	return t
}

// add leaves alone the title of a group that an operator has merged another into, since that can be undone.
func (t titles) add(c Candidate) {
	own, root := t.groups[t.groups[c.ID].ID], t.groups.root(c.ID)
	t.read[own.ID]++
	if isNamed(own) || c.signature == nil && t.read[own.ID] > titlesToRead {
		return
	}
	title := c.title()
	t.widen(own.ID, title)
	if root.ID != own.ID && !own.Pinned && own.MergedInto == root.ID && !isNamed(root) {
		t.widen(root.ID, title)
	}
}

func (t titles) widen(id uuid.UUID, title string) {
	g := t.groups[id]
	g.Title = signature.WidenTitle(g.Title, title)
	t.groups[id] = g
}

// save does not try again if a group has changed meanwhile. Its next error will.
func (t titles) save(ctx context.Context, store p.Updater) (err error) {
	for id, before := range t.stored {
		if g := t.groups[id]; g.Title != before && err == nil {
			_, err = store.Update(ctx, p.Batch{Groups: []es.Group{g}})
		}
	}
	return err
}
