package intake

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	p "github.com/ehs/ehs/persistence"
)

// batchRules applies the running rules to one batch.
type batchRules struct {
	*Intake
	byGroup map[uuid.UUID]Rule
	// taken counts, by rule, its errors of the last hour.
	taken map[uuid.UUID]int
	// last has, by rule, the last error that it took, and stoppers the one that was too many.
	last, stoppers map[uuid.UUID]uuid.UUID
}

func (in *Intake) loadBatchRules(ctx context.Context) (batchRules, error) {
	b := batchRules{in, map[uuid.UUID]Rule{}, map[uuid.UUID]int{}, map[uuid.UUID]uuid.UUID{}, map[uuid.UUID]uuid.UUID{}}
	rules, err := LoadRules(ctx, in.Store)
	for _, rule := range rules {
		if rule.RunsAt(in.Triage.Now()) {
			b.byGroup[rule.GroupID] = rule
		}
	}
	return b, err
}

// decide gives the error its first state, by the newest rule of the groups that it is part of.
func (b batchRules) decide(ctx context.Context, e *es.Error, groups []uuid.UUID, backlog bool) error {
	var rule Rule
	for _, group := range groups {
		if other, found := b.byGroup[group]; found && (rule.ID == uuid.Nil || slices.Compare(other.ID[:], rule.ID[:]) > 0) {
			rule = other
		}
	}
	b.Triage.decide(ctx, e, backlog, false)
	if rule.ID == uuid.Nil || b.stoppers[rule.ID] != uuid.Nil {
		return nil
	}
	ruled := *e
	if !b.apply(ctx, rule, &ruled, backlog) {
		return nil
	}
	if _, counted := b.taken[rule.ID]; !counted {
		taken, err := b.countLastHour(ctx, rule)
		if err != nil {
			return err
		}
		b.taken[rule.ID] = taken
	}
	if b.taken[rule.ID] < rule.Limit {
		ruled.RuleID, b.last[rule.ID] = rule.ID, e.ID
		*e = ruled
		b.taken[rule.ID]++
		return nil
	}
	return b.escalate(ctx, rule, e)
}

func (b batchRules) countLastHour(ctx context.Context, rule Rule) (int, error) {
	lastHour := p.Filter{p.Is(p.RuleID, rule.ID), p.From(p.CreatedAt, b.Triage.Now().Add(-time.Hour))}
	tallies, err := b.Store.Count(ctx, p.CountQuery{Filter: lastHour, Limit: rule.Limit + 1})
	if err != nil {
		return 0, err
	}
	return int(tallies[0].Count), nil
}

// escalate makes the error the one that stops the rule. If its problem has had a task since before the rule,
// joining that would tell nobody, so it gets its own.
func (b batchRules) escalate(ctx context.Context, rule Rule, e *es.Error) error {
	const why = "The rule to %s these errors has stopped, since more than %d came within an hour."
	b.Triage.escalate(e, fmt.Sprintf(why, rule.Action, rule.Limit))
	b.stoppers[rule.ID] = e.ID
	older, err := b.Store.Find(ctx, p.Query{Limit: 1, Filter: p.Filter{
		p.Is(p.GroupID, e.GroupID), p.Is(p.State, es.StatesWhere(es.State.Open)...),
		p.Is(p.RuleID, uuid.Nil), p.Until(p.CreatedAt, rule.CreatedAt),
	}})
	if len(older) > 0 && e.State == es.SendToManualTask {
		e.TaskID = identity.Task(e.ID)
	}
	return err
}

// recount takes an error back from a rule that is past its limit, since batches that are stored at once do not see each other.
// It returns that error's id, or nothing.
func (b batchRules) recount(ctx context.Context, rule Rule) ([]uuid.UUID, error) {
	if taken, err := b.countLastHour(ctx, rule); err != nil || taken <= rule.Limit {
		return nil, err
	}
	found, err := b.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, b.last[rule.ID]), p.Is(p.Erased, false)}, Content: true})
	if err != nil || len(found) == 0 || found[0].TaskID != uuid.Nil {
		return nil, err
	}
	e, save := found[0], b.Store.Update
	switch {
	case e.State == es.Deleted:
		e = Reopened(e, "", b.Triage.Now())
		save = func(ctx context.Context, batch p.Batch) ([]uuid.UUID, error) { return b.eraser().Add(ctx, batch, nil) }
	case !e.State.Unresolved():
		return nil, nil // it has been resent, and the next error stops the rule
	}
	if err := b.escalate(ctx, rule, &e); err != nil {
		return nil, err
	}
	return save(ctx, p.Batch{Errors: []es.Error{e}})
}

// apply changes an error that has its usual state, and reports whether the rule makes a difference to it.
func (b batchRules) apply(ctx context.Context, rule Rule, e *es.Error, backlog bool) bool {
	switch {
	case rule.Action == Close:
		e.State, e.DueAt, e.Escalation, e.ClosingReason = es.Permanent, time.Time{}, "", rule.Reason
		return e.Apply(es.Closed, e.CreatedAt) == nil
	case e.State == es.TemporaryRetryPending: // it calls nobody, and is retried anyway
		return false
	case rule.Action == Mute:
		e.State, e.DueAt = es.Permanent, time.Time{}
		return true
	}
	b.Triage.decide(ctx, e, backlog, true)
	return e.State == es.TemporaryRetryPending
}

// stop ends the rules that an added error has gone past. It comes after storing, so that none ends without its task.
func (b batchRules) stop(ctx context.Context, added []uuid.UUID) error {
	for _, rule := range b.byGroup {
		if b.last[rule.ID] != uuid.Nil && !slices.Contains(added, b.stoppers[rule.ID]) {
			takenBack, err := b.recount(ctx, rule)
			if err != nil {
				return err
			}
			added = slices.Concat(added, takenBack)
		}
	}
	for id, stopper := range b.stoppers {
		if !slices.Contains(added, stopper) {
			continue
		}
		var stopped []es.AuditEntry
		err := ChangeRules(ctx, b.Store, func(rules *[]Rule) error {
			stopped = nil
			now := b.Triage.Now()
			if i := slices.IndexFunc(*rules, func(rule Rule) bool { return rule.ID == id && rule.RunsAt(now) }); i >= 0 {
				rule := &(*rules)[i]
				rule.Until, rule.Stopped = now, true
				stopped = []es.AuditEntry{{
					ID: uuid.Must(uuid.NewV7()), GroupID: rule.GroupID, Service: rule.Service, Action: es.ActionEndRule, At: now,
					User: b.Shared.Group, Detail: fmt.Sprintf("%s: more than %d errors within an hour", rule.Action, rule.Limit),
				}}
			}
			return nil
		})
		if err == nil {
			_, err = b.Store.Add(ctx, p.Batch{Audit: stopped})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
