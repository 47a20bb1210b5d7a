package grouping

import (
	"cmp"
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
	groups, err := g.Store.FindGroups(ctx, p.Query{
		Filter: p.Filter{p.Is(p.Service, key.service), p.Is(p.Code, key.code)}, OrderBy: p.CreatedAt, Descending: true, Limit: maxGroups,
	})
	if err != nil {
		return err
	}
	f.Upgraded = len(groups) > 0
	slices.SortStableFunc(groups, func(a, b es.Group) int {
		return cmp.Compare(min(len(b.Ticket+b.Notes), 1), min(len(a.Ticket+a.Notes), 1))
	})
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
		m.V1 = true
		f.Members = append(f.Members, m)
	}
	return nil
}

// findV1Groups returns, by the candidates' ids, the groups that v0.1.0 would have put them in, if those hold their faults.
func (g Grouper) findV1Groups(ctx context.Context, candidates []*Candidate) (map[uuid.UUID]uuid.UUID, error) {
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
	stored, found := groupSet{}, map[uuid.UUID]uuid.UUID{}
	err := stored.load(ctx, g.Store, all...)
	faults := map[uuid.UUID][]string{}
	for i, c := range candidates {
		for _, id := range ids[i] {
			older, isStored := stored[id]
			if _, known := faults[id]; isStored && !known && err == nil {
				faults[id], err = g.faultsIn(ctx, older.ID)
			}
			if isStored && found[c.ID] == uuid.Nil && (len(faults[id]) == 0 || slices.Contains(faults[id], c.Fingerprint)) {
				found[c.ID] = older.ID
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
