package intake

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/database"
	p "github.com/ehs/ehs/persistence"
)

const rulesDocument = "rules"

// Rule is what an operator has decided for a problem's future errors.
type Rule struct {
	ID      uuid.UUID  `json:"id"`
	GroupID uuid.UUID  `json:"groupId"`
	Service string     `json:"service"`
	Action  RuleAction `json:"action"`
	Reason  string     `json:"reason"`
	// Limit is the most errors that it takes within an hour.
	Limit     int       `json:"limit"`
	User      string    `json:"user"`
	CreatedAt time.Time `json:"createdAt"`
	Until     time.Time `json:"until"`
	// EndedBy is the user who ended it before its time, and Stopped means that its limit did.
	EndedBy string `json:"endedBy,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`
}

// RuleAction is what a Rule does.
type RuleAction string

// The actions. Muting leaves an error open, without a task.
const (
	Close RuleAction = "close"
	Mute  RuleAction = "mute"
	Retry RuleAction = "retry"
)

// LoadRules returns the rules, oldest first, with those that have ended.
func LoadRules(ctx context.Context, store p.Documents) ([]Rule, error) {
	return database.LoadDocument[[]Rule](ctx, store, rulesDocument)
}

// ChangeRules saves them unless change fails, and may call it again.
func ChangeRules(ctx context.Context, store p.Documents, change func(*[]Rule) error) error {
	_, err := database.ChangeDocument(ctx, store, rulesDocument, func(rules *[]Rule) (bool, error) { return true, change(rules) })
	return err
}

// batchRules applies the running rules to one batch.
type batchRules struct {
	*Intake
	byGroup map[uuid.UUID]Rule
	// taken counts, by rule, its errors of the last hour.
	taken map[uuid.UUID]int
	// stoppers has, by rule, the error that was one too many.
	stoppers map[uuid.UUID]uuid.UUID
}

func (in *Intake) loadBatchRules(ctx context.Context) (batchRules, error) {
	b := batchRules{in, map[uuid.UUID]Rule{}, map[uuid.UUID]int{}, map[uuid.UUID]uuid.UUID{}}
	rules, err := LoadRules(ctx, in.Store)
	for _, rule := range rules {
		if in.Triage.Now().Before(rule.Until) {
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
		lastHour := p.Filter{p.Is(p.RuleID, rule.ID), p.From(p.CreatedAt, b.Triage.Now().Add(-time.Hour))}
		tallies, err := b.Store.Count(ctx, p.CountQuery{Filter: lastHour, Limit: rule.Limit})
		if err != nil {
			return err
		}
		b.taken[rule.ID] = int(tallies[0].Count)
	}
	if b.taken[rule.ID] < rule.Limit {
		ruled.RuleID = rule.ID
		*e = ruled
		b.taken[rule.ID]++
		return nil
	}
	b.stoppers[rule.ID] = e.ID
	const why = "The rule to %s these errors has stopped, since more than %d came within an hour."
	b.Triage.escalate(e, fmt.Sprintf(why, rule.Action, rule.Limit))
	return nil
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
	for id, stopper := range b.stoppers {
		if !slices.Contains(added, stopper) {
			continue
		}
		var stopped []es.AuditEntry
		err := ChangeRules(ctx, b.Store, func(rules *[]Rule) error {
			stopped = nil
			now := b.Triage.Now()
			if i := slices.IndexFunc(*rules, func(rule Rule) bool { return rule.ID == id && now.Before(rule.Until) }); i >= 0 {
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
