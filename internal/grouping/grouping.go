// Package grouping decides which errors are one problem, and merges problems.
//
// An error's fingerprint names its group. If that group is not stored, the templates that were learned for its service
// and code decide. All that is learned is in the Store, so instances agree and keep nothing in memory.
package grouping

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/grouping/signature"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

// Store is what grouping needs of a persistence.Store.
type Store interface {
	p.Finder
	p.Updater
	p.Documents
}

// Rule puts a service's errors that meet its conditions, which are a resend.Classification's, into a problem with this title.
type Rule struct{ Service, Topic, Code, Exception, Text, Problem string }

// Grouper groups errors. Its zero Hook, Rules, Mask, Holds and Tasks do nothing.
type Grouper struct {
	Store Store
	// Hook is the user's. It returns a fingerprint, or "" for the default.
	Hook  func(es.Error) string
	Rules []Rule
	// Mask masks a service's texts in place.
	Mask  func(service string, texts ...*string)
	Holds Holds
	Tasks Tasks
	// Name is the user that the audit trail names for what was learned.
	Name string
	Now  func() time.Time
	Log  *zap.Logger
}

// Candidate is the group that an error names, before the Store is asked.
type Candidate struct {
	es.Group
	failure es.Failure
	// signature is nil if the fingerprint was given.
	signature *signature.Signature
	// limited means that the group counts towards maxGroups.
	limited bool
}

// Propose returns the error's candidate. It does no I/O.
func (g Grouper) Propose(e es.Error) Candidate {
	f := e.Failure
	c := Candidate{Group: es.Group{Service: f.Service, MessageType: e.Event.Type, Code: f.Code, CreatedAt: e.CreatedAt}, failure: f}
	if f.Waiting() { // all of a service's waiting messages share one
		c.MessageType, c.Fingerprint = "", es.CodeWaiting
	} else if c.Fingerprint = g.askHook(e); c.Fingerprint != "" {
		c.limited = true
	} else if problem := g.problemByRule(e); problem != "" {
		c.MessageType, c.Code, c.Fingerprint, c.Title = "", "", namedPrefix+"rule "+problem, problem
	} else if c.Fingerprint, c.limited = f.StackHash, true; f.StackHash == "" {
		c.signature = new(signature.Of(f.Message, f.StackTrace))
		c.Fingerprint = c.signature.Fingerprint()
	}
	c.ID = identity.Group(c.Group)
	return c
}

func (g Grouper) askHook(e es.Error) (fingerprint string) {
	if g.Hook != nil {
		e.Event.Record = e.Event.Clone() // so that the hook cannot change what is stored
		_ = jobs.Guard(g.Log, "fingerprint hook", func() { fingerprint = text.Name(g.Hook(e)) })
	}
	return fingerprint
}

func (g Grouper) problemByRule(e es.Error) string {
	for _, rule := range g.Rules {
		when := resend.Classification{Service: rule.Service, Topic: rule.Topic, Code: rule.Code, Exception: rule.Exception, Text: rule.Text}
		if (resend.Classifier{when}).Classify(e) != "" {
			return strings.TrimSpace(text.Clean(rule.Problem))
		}
	}
	return ""
}

// Assignment has the groups of a batch's errors, some of which may not be stored yet.
type Assignment struct {
	grouper Grouper
	groups  groupSet
	isNew   map[uuid.UUID]bool
	// errors has, for each of the candidates, the id of the error that it was applied to.
	candidates []Candidate
	errors     []uuid.UUID
}

// Apply puts the error into the group of the candidate at this index. It adds the groups that the error needs to the batch.
func (a Assignment) Apply(i int, e *es.Error, batch *p.Batch) {
	own, root := a.groups[a.candidates[i].ID], a.groups.root(a.candidates[i].ID)
	e.GroupID, e.MergedFrom, a.errors[i] = own.ID, uuid.Nil, e.ID
	moveTo(e, root.ID)
	batch.Groups = append(batch.Groups, root)
	if own.ID != root.ID {
		batch.Groups = append(batch.Groups, own)
	}
}

// Lineage returns the ids of that candidate's group, and of all that this is part of.
func (a Assignment) Lineage(i int) (ids []uuid.UUID) {
	for g := a.groups[a.candidates[i].ID]; g.ID != uuid.Nil && !slices.Contains(ids, g.ID); g = a.groups[g.MergedInto] {
		ids = append(ids, g.ID)
	}
	return ids
}

// Assign finds the candidates' groups, and learns from them. It keeps the slice, and changes it.
func (g Grouper) Assign(ctx context.Context, candidates []Candidate) (Assignment, error) {
	groups := groupSet{}
	if err := groups.load(ctx, g.Store, idsOf(candidates)...); err != nil {
		return Assignment{}, err
	}
	unknown := map[familyKey][]*Candidate{}
	for i, c := range candidates {
		if _, stored := groups[c.ID]; !stored && c.limited {
			key := familyKey{c.Service, c.Code}
			unknown[key] = append(unknown[key], &candidates[i])
		}
	}
	var placed []uuid.UUID
	for key, members := range unknown {
		if err := g.place(ctx, key, members); err != nil {
			return Assignment{}, err
		}
		for _, c := range members {
			placed = append(placed, c.ID, c.MergedInto)
		}
	}
	if len(placed) > 0 { // a template can have merged any of them
		groups, placed = groupSet{}, append(placed, idsOf(candidates)...)
	}
	if err := groups.load(ctx, g.Store, placed...); err != nil {
		return Assignment{}, err
	}
	a := Assignment{g, groups, map[uuid.UUID]bool{}, candidates, make([]uuid.UUID, len(candidates))}
	for _, c := range candidates {
		for _, id := range []uuid.UUID{c.ID, c.MergedInto} {
			if _, known := groups[id]; !known && id != uuid.Nil {
				groups[id], a.isNew[id] = c.groupWithID(id), true
			}
		}
	}
	a.widenTitles(func(_ int, group uuid.UUID) bool { return a.isNew[group] })
	return a, nil
}

// groupWithID returns the candidate's group or, for the id of the one that it is merged into, a group like it.
func (c Candidate) groupWithID(id uuid.UUID) es.Group {
	g := c.Group
	if id != g.ID {
		g.ID, g.MergedInto = id, uuid.Nil
	}
	return g
}

func idsOf(candidates []Candidate) []uuid.UUID {
	ids := make([]uuid.UUID, len(candidates))
	for i, c := range candidates {
		ids[i] = c.ID
	}
	return ids
}

// namedPrefix starts the fingerprint of a group whose title does not come from its errors.
const namedPrefix = "ehs: "

func isNamed(g es.Group) bool { return strings.HasPrefix(g.Fingerprint, namedPrefix) }

func moveTo(e *es.Error, root uuid.UUID) {
	e.GroupID, e.MergedFrom = root, cmp.Or(e.MergedFrom, e.GroupID)
	if e.MergedFrom == root {
		e.MergedFrom = uuid.Nil
	}
}
