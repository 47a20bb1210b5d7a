package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

const (
	// maxRules counts those that have ended too, of which the oldest make room.
	maxRules                       = 500
	maxRuleLength                  = 366 * day
	defaultRuleLimit, maxRuleLimit = 100, 100_000
)

// Rule is a rule, and what it has done.
type Rule struct {
	intake.Rule
	// State is running, expired, ended or stopped.
	State string `json:"state"`
	// Title is its problem's, for those who may view problems.
	Title string `json:"title,omitempty"`
	// Errors counts those that it has taken and that are still stored. Latest is when the last came.
	Errors int64     `json:"errors"`
	Latest time.Time `json:"latest,omitzero"`
}

// RuleList has the running rules first, and the newest first among equals.
type RuleList struct {
	Rules []Rule `json:"rules"`
}

// Permission is what making or ending the rule needs.
func (r Rule) Permission() access.Permission { return permissionToRule(r.Action) }

func permissionToRule(action intake.RuleAction) access.Permission {
	if action == intake.Retry {
		return access.Resend
	}
	return access.Close
}

// Rules returns the rules of the operator's services.
func (o Operator) Rules(ctx context.Context) (RuleList, error) {
	rules, err := o.rulesWhere(ctx, func(intake.Rule) bool { return true })
	return RuleList{rules}, cmp.Or(o.Require(access.View), err)
}

// runningRulesOf returns those of a problem, and of the problems that were merged into it.
func (o Operator) runningRulesOf(ctx context.Context, group uuid.UUID) ([]Rule, error) {
	members, err := grouping.Members(ctx, o.Store, group)
	if err != nil {
		return nil, err
	}
	return o.rulesWhere(ctx, func(r intake.Rule) bool { return slices.Contains(members, r.GroupID) && r.RunsAt(o.Now()) })
}

func (o Operator) ruleOf(ctx context.Context, e es.Error) (*Rule, error) {
	if e.RuleID == uuid.Nil {
		return nil, nil
	}
	rules, err := o.rulesWhere(ctx, func(r intake.Rule) bool { return r.ID == e.RuleID })
	if err != nil || len(rules) == 0 {
		return nil, err
	}
	return &rules[0], nil
}

func (o Operator) rulesWhere(ctx context.Context, wanted func(intake.Rule) bool) ([]Rule, error) {
	stored, err := intake.LoadRules(ctx, o.Store)
	stored = slices.DeleteFunc(stored, func(r intake.Rule) bool { return !wanted(r) || !o.May(access.View, r.Service) })
	if err != nil || len(stored) == 0 {
		return []Rule{}, err
	}
	ids := p.Is(p.RuleID, mapped(stored, func(r intake.Rule) uuid.UUID { return r.ID })...)
	tallies, errCount := o.Store.Count(ctx, p.CountQuery{Filter: p.Filter{ids}, By: []p.Field{p.RuleID}, Span: p.CreatedAt})
	groups, err := o.groupsByID(ctx, mapped(stored, func(r intake.Rule) uuid.UUID { return r.GroupID }))
	slices.Reverse(stored)
	rules := mapped(stored, func(r intake.Rule) Rule {
		rule := o.showRule(r)
		if o.May(access.ViewGroups, r.Service) {
			rule.Title = groups[r.GroupID].Title
		}
		if i := slices.IndexFunc(tallies, func(t p.Tally) bool { return t.Values[0] == r.ID.String() }); i >= 0 {
			rule.Errors, rule.Latest = tallies[i].Count, tallies[i].Latest
		}
		return rule
	})
	hasEnded := func(r Rule) bool { return r.State != "running" }
	running := slices.DeleteFunc(slices.Clone(rules), hasEnded)
	return append(running, slices.DeleteFunc(rules, func(r Rule) bool { return !hasEnded(r) })...), cmp.Or(errCount, err)
}

func (o Operator) showRule(r intake.Rule) Rule {
	rule := Rule{Rule: r, State: "expired"}
	rule.Reason = o.maskText(r.Reason, r.Service)
	switch {
	case r.Stopped:
		rule.State = "stopped"
	case r.EndedBy != "":
		rule.State = "ended"
	case r.RunsAt(o.Now()):
		rule.State = "running"
	}
	return rule
}

// RuleRequest says what happens to a problem's future errors.
type RuleRequest struct {
	// Action is close, mute or retry.
	Action string `json:"action"`
	Reason string `json:"reason"`
	// For is a duration of up to 366d. Default: 7d.
	For string `json:"for,omitempty"`
	// Limit is the most errors within an hour. Default: 100.
	Limit *int `json:"limit,omitempty"`
}

func (r RuleRequest) parse(now time.Time) (rule intake.Rule, err error) {
	rule = intake.Rule{ID: uuid.Must(uuid.NewV7()), CreatedAt: now, Limit: *cmp.Or(r.Limit, new(defaultRuleLimit))}
	rule.Action = intake.RuleAction(strings.ToLower(Trim(r.Action)))
	length, errLength := text.Duration(cmp.Or(Trim(r.For), "7d"))
	rule.Until = now.Add(length)
	rule.Reason, err = checkReason(r.Reason, true)
	switch {
	case !slices.Contains([]intake.RuleAction{intake.Close, intake.Mute, intake.Retry}, rule.Action):
		return rule, invalid("%q is nothing that a rule can do. Use close, mute or retry.", text.Name(r.Action))
	case errLength != nil || length <= 0 || length > maxRuleLength:
		return rule, invalid("%q is no length for a rule. Write one such as 4h or 7d, up to 366d.", text.Name(r.For))
	case rule.Limit < 1 || rule.Limit > maxRuleLimit:
		return rule, invalid("The limit is %d; it must be between 1 and %d errors an hour.", rule.Limit, maxRuleLimit)
	}
	return rule, err
}

// CreateRule gives a problem a rule, if it has none.
func (o Operator) CreateRule(ctx context.Context, group uuid.UUID, r RuleRequest) (Rule, error) {
	rule, err := r.parse(o.Now())
	if err != nil {
		return Rule{}, err
	}
	g, err := o.loadGroup(ctx, group, permissionToRule(rule.Action))
	switch {
	case err != nil:
		return Rule{}, err
	case g.Code == es.CodeWaiting:
		return Rule{}, invalid("Messages that wait behind a failure have not failed, so they take no rule.")
	case o.Sender.ObserveOnly:
		return Rule{}, conflict("This service only observes, so it takes no rule.")
	}
	if _, err := o.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.RuleID, rule.ID)}}); errors.Is(err, errors.ErrUnsupported) {
		return Rule{}, Refuse(NotConfigured, "This Store cannot keep rules. It must keep Error.RuleID.")
	}
	rule.GroupID, rule.Service, rule.User = g.ID, g.Service, text.Name(o.Name)
	hasEnded := func(other intake.Rule) bool { return !other.RunsAt(o.Now()) }
	err = intake.ChangeRules(ctx, o.Store, func(rules *[]intake.Rule) error {
		if i := slices.IndexFunc(*rules, func(other intake.Rule) bool { return other.GroupID == g.ID && !hasEnded(other) }); i >= 0 {
			return conflict("This problem has a rule by %s already. End that first.", (*rules)[i].User)
		}
		if oldest := slices.IndexFunc(*rules, hasEnded); len(*rules) >= maxRules && oldest < 0 {
			return conflict("There are %d rules already. End some.", maxRules)
		} else if len(*rules) >= maxRules {
			*rules = slices.Delete(*rules, oldest, oldest+1)
		}
		*rules = append(*rules, rule)
		return nil
	})
	if err != nil {
		return Rule{}, err
	}
	terms := fmt.Sprintf(": %s (until %s, up to %d errors an hour)", rule.Reason, rule.Until.UTC().Format(time.RFC3339), rule.Limit)
	return o.showRule(rule), o.auditRule(ctx, es.ActionCreateRule, rule, terms)
}

// EndRule ends a rule before its time. The errors that it has taken stay as they are.
func (o Operator) EndRule(ctx context.Context, id uuid.UUID) error {
	var ended intake.Rule
	err := intake.ChangeRules(ctx, o.Store, func(rules *[]intake.Rule) error {
		i := slices.IndexFunc(*rules, func(r intake.Rule) bool { return r.ID == id })
		if i < 0 {
			return notFound("rule")
		}
		rule := &(*rules)[i]
		switch permission := permissionToRule(rule.Action); {
		case !o.May(permission, rule.Service):
			return cmp.Or(o.Require(permission), notFound("rule"))
		case !rule.RunsAt(o.Now()):
			return conflict("This rule has ended already.")
		}
		rule.Until, rule.EndedBy = o.Now(), text.Name(o.Name)
		ended = *rule
		return nil
	})
	if err != nil {
		return err
	}
	return o.auditRule(ctx, es.ActionEndRule, ended, "")
}

func (o Operator) auditRule(ctx context.Context, action es.Action, rule intake.Rule, terms string) error {
	entry := o.auditEntry(action, es.Error{}, string(rule.Action)+terms)
	entry.GroupID, entry.Service = rule.GroupID, rule.Service
	_, err := o.Store.Add(ctx, p.Batch{Audit: []es.AuditEntry{entry}})
	return err
}
