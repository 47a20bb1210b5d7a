package grouping

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/grouping/signature"
	"github.com/ehs/ehs/internal/identity"
)

const (
	// maxGroups is the most groups of one service and code. Further ones share the overflow group.
	maxGroups     = 1000
	overflowTitle = "Overflow: errors of many kinds, since this service and code have 1,000 problems already"
	// pruneAfter is how long a full family waits before it looks for deleted groups, since the latest may not be stored yet.
	pruneAfter = 10 * time.Minute
)

// familyKey names the groups of one service and code.
type familyKey struct{ service, code string }

func (k familyKey) group(fingerprint string) uuid.UUID {
	return identity.Group(es.Group{Service: k.service, Code: k.code, Fingerprint: fingerprint})
}

// family is the document that lists them, oldest first.
type family struct {
	Members   []member  `json:"members"`
	ChangedAt time.Time `json:"changedAt"`
	// Upgraded means that there were groups before the document, which v0.1.0 may have made.
	Upgraded bool `json:"upgraded,omitempty"`
}

// member is a group. It has no Site and no Template if its fingerprint was given.
type member struct {
	ID uuid.UUID `json:"id"`
	// Site covers the message type too.
	Site     uuid.UUID          `json:"site,omitzero"`
	Callers  signature.Callers  `json:"callers,omitempty"`
	Template signature.Template `json:"template,omitempty"`
	// V1 means that v0.1.0 made it. Then only an operator merges it.
	V1 bool `json:"v1,omitempty"`
	// Annotated means that it had a ticket or notes at the upgrade.
	Annotated bool `json:"annotated,omitempty"`
}

func (c Candidate) member() member {
	if c.signature == nil {
		return member{ID: c.ID}
	}
	s := c.signature
	return member{ID: c.ID, Site: identity.Site(c.MessageType, s.Site), Callers: s.Callers, Template: s.Template}
}

// place gives each candidate, whose group is not stored, the group that it belongs to.
func (g Grouper) place(ctx context.Context, key familyKey, candidates []*Candidate) error {
	var placed placement
	var upgraded bool
	var members []member
	var examples map[uuid.UUID]bool
	var merges []change
	_, err := database.ChangeDocument(ctx, g.Store, "family/"+key.group("").String(), func(f *family) (changed bool, err error) {
		changed, err = g.refresh(ctx, key, f)
		if err != nil {
			return false, err
		}
		before := slices.Clone(f.Members)
		placed, examples = placement{}, map[uuid.UUID]bool{}
		for _, c := range candidates {
			if _, done := placed[c.ID]; !done && f.add(*c, placed) {
				changed, examples[c.ID] = true, true
			}
		}
		members, upgraded = f.Members, f.Upgraded
		if changed {
			f.ChangedAt = g.Now()
		}
		// These are recorded first, so that none is lost. Their evidence holds even if the family has changed meanwhile.
		merges = g.learnedMerges(key, before, placed)
		return changed, g.record(ctx, merges)
	})
	var older map[*Candidate]es.Group
	if err == nil && upgraded {
		older, err = g.findV1Groups(ctx, candidates, placed)
	}
	if err != nil {
		return err
	}
	for _, c := range candidates {
		id, v1 := placed.group(c.ID), older[c]
		toAnnotated := slices.ContainsFunc(members, func(m member) bool { return m.ID == id && m.Annotated })
		switch {
		case isAnnotated(v1): // without a group of its own, which would also take the errors of other groups of v0.1.0
			c.ID = v1.ID
		case v1.ID != uuid.Nil && !toAnnotated:
			c.MergedInto = v1.ID
		case id == uuid.Nil:
			c.MessageType, c.Fingerprint, c.Title = "", namedPrefix+"overflow", overflowTitle
			c.ID = key.group(c.Fingerprint)
		case id != c.ID && examples[c.ID]: // what a template was learned from can be taken out again
			c.MergedInto = id
		default:
			c.ID = id
		}
	}
	if err := g.begin(ctx, merges); err != nil && ctx.Err() == nil {
		g.Log.Warn("cannot merge problems now; the job will", zap.Error(err))
	}
	return nil
}

// refresh starts a new family with what v0.1.0 has stored, and takes the deleted groups out of a full one.
func (g Grouper) refresh(ctx context.Context, key familyKey, f *family) (changed bool, err error) {
	if f.ChangedAt.IsZero() {
		return true, g.addV1Groups(ctx, key, f)
	}
	if len(f.Members) < maxGroups || g.Now().Sub(f.ChangedAt) < pruneAfter {
		return false, nil
	}
	stored, ids := groupSet{}, make([]uuid.UUID, len(f.Members))
	for i, m := range f.Members {
		ids[i] = m.ID
	}
	err = stored.load(ctx, g.Store, ids...)
	f.Members = slices.DeleteFunc(f.Members, func(m member) bool { return stored[m.ID].ID == uuid.Nil })
	return true, err
}

// placement has, by a candidate's or a member's id, that of the member which covers it. It is zero for the overflow.
type placement map[uuid.UUID]uuid.UUID

// group follows the members that were covered by others later.
func (p placement) group(id uuid.UUID) uuid.UUID {
	for next, covered := p[id]; covered && next != id; next, covered = p[id] {
		id = next
	}
	return id
}

// add places the candidate, and reports whether that has changed the family.
func (f *family) add(c Candidate, placed placement) bool {
	added := c.member()
	placed[c.ID] = c.ID
	if slices.ContainsFunc(f.Members, func(m member) bool { return m.ID == c.ID }) {
		return false
	}
	var siblings []int
	var templates []signature.Template
	for i, m := range f.Members {
		if m.Site != added.Site || m.Site == uuid.Nil || !m.Callers.Agree(added.Callers) {
			continue
		}
		if m.Template.Matches(added.Template) {
			placed[c.ID] = m.ID
			return false
		}
		siblings, templates = append(siblings, i), append(templates, m.Template)
	}
	if len(f.Members) >= maxGroups {
		placed[c.ID] = uuid.Nil
		return false
	}
	var covered []int
	if c.signature != nil {
		added.Template, covered = c.signature.Learn(templates)
	}
	if len(covered) == 0 {
		f.Members = append(f.Members, added)
		return true
	}
	slices.Sort(covered)
	oldest := &f.Members[siblings[covered[0]]]
	oldest.Template, placed[c.ID] = added.Template, oldest.ID
	for _, i := range slices.Backward(covered[1:]) {
		placed[f.Members[siblings[i]].ID] = oldest.ID
		f.Members = slices.Delete(f.Members, siblings[i], siblings[i]+1)
	}
	return true
}

// learnedMerges returns the merges of the earlier members that a template covers now.
func (g Grouper) learnedMerges(key familyKey, before []member, placed placement) (merges []change) {
	for _, m := range before {
		if into := placed.group(m.ID); into != m.ID && !m.V1 {
			entry := es.AuditEntry{Service: key.service, User: g.Name, At: g.Now()}
			merges = append(merges, g.newChange(m.ID, into, uuid.Nil, entry, true))
		}
	}
	return merges
}
