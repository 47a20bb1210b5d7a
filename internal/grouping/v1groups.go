package grouping

import (
	"context"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/grouping/signature"
	"github.com/ehs/ehs/internal/identity"
	p "github.com/ehs/ehs/persistence"
)

// The groups that v0.1.0 stored have other fingerprints. What follows leads their faults' errors to them.

const (
	// maxV1Members leaves most of a family to new groups.
	maxV1Members = 200
	// samples is how many of a group's first errors, and of its latest, tell which faults it holds.
	samples = 25
)

// addV1Groups makes members of the stored groups, by their latest errors. Those with a ticket or notes come first.
func (g Grouper) addV1Groups(ctx context.Context, key familyKey, f *family) error {
	newest := p.Query{Filter: p.Filter{p.Is(p.Service, key.service), p.Is(p.Code, key.code)}, OrderBy: p.CreatedAt, Descending: true}
	newest.Limit = maxGroups
	groups, err := g.Store.FindGroups(ctx, newest)
	if err == nil && len(groups) == maxGroups {
		var ticketed []es.Group
		newest.Filter = append(newest.Filter, p.Condition{Field: p.Ticket, Comparison: p.OtherThan, Values: []any{""}})
		ticketed, err = g.Store.FindGroups(ctx, newest)
		groups = append(ticketed, slices.DeleteFunc(groups, func(g es.Group) bool { return g.Ticket != "" })...)
	}
	if err != nil {
		return err
	}
	f.Upgraded = len(groups) > 0
	annotated := slices.DeleteFunc(slices.Clone(groups), func(g es.Group) bool { return !isAnnotated(g) })
	groups = append(annotated, slices.DeleteFunc(groups, isAnnotated)...)
	for _, group := range groups[:min(len(groups), maxV1Members)] {
		latest, err := g.sample(ctx, group.ID, 1, true)
		if err != nil {
			return err
		}
		if len(latest) == 0 || !slices.Contains(v1Fingerprints(latest[0].Failure), group.Fingerprint) {
			continue
		}
		failure := latest[0].Failure
		m := Candidate{Group: group, signature: new(signature.Of(failure.Message, failure.StackTrace))}.member()
		m.V1, m.Annotated = true, isAnnotated(group)
		f.Members = append(f.Members, m)
	}
	return nil
}

func isAnnotated(g es.Group) bool { return g.Ticket != "" || g.Notes != "" }

// findV1Groups returns the groups that v0.1.0 would have put the candidates in, if those hold their faults.
func (g Grouper) findV1Groups(ctx context.Context, candidates []*Candidate, placed placement) (map[*Candidate]es.Group, error) {
	var all []uuid.UUID
	ids := make([][]uuid.UUID, len(candidates))
	for i, c := range candidates {
		if c.signature == nil {
			continue
		}
		older := c.Group
		for _, older.Fingerprint = range v1Fingerprints(c.failure) {
			ids[i] = append(ids[i], identity.Group(older))
		}
		all = append(all, ids[i]...)
	}
	stored, found := groupSet{}, map[*Candidate]es.Group{}
	err := stored.load(ctx, g.Store, all...)
	faults := map[uuid.UUID][]string{}
	holdsFault := func(older es.Group, c *Candidate) bool {
		if placed.group(c.ID) == older.ID {
			return true
		}
		if _, known := faults[older.ID]; !known && err == nil {
			faults[older.ID], err = g.faultsIn(ctx, older.ID)
		}
		return len(faults[older.ID]) == 0 || slices.Contains(faults[older.ID], c.Fingerprint)
	}
	for i, c := range candidates {
		for _, id := range ids[i] {
			if older, isStored := stored[id]; isStored && found[c].ID == uuid.Nil && holdsFault(older, c) {
				found[c] = older
			}
		}
	}
	return found, err
}

// faultsIn returns today's fingerprints of a group's errors.
func (g Grouper) faultsIn(ctx context.Context, group uuid.UUID) (fingerprints []string, _ error) {
	for _, latest := range []bool{false, true} {
		errs, err := g.sample(ctx, group, samples, latest)
		if err != nil {
			return nil, err
		}
		for _, e := range errs {
			fingerprints = append(fingerprints, signature.Of(e.Failure.Message, e.Failure.StackTrace).Fingerprint())
		}
	}
	return fingerprints, nil
}

func (g Grouper) sample(ctx context.Context, group uuid.UUID, n int, latest bool) ([]es.Error, error) {
	return g.Store.Find(ctx, p.Query{
		Filter: p.Filter{p.Is(p.GroupID, group)}, OrderBy: p.FailedAt, Descending: latest, Limit: n, Content: true, MaxBytes: 4 << 20,
	})
}
