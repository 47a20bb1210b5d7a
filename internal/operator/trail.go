package operator

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// AuditQuery chooses entries of the trail, with the texts that a request gave. All that are set must match.
type AuditQuery struct {
	// User is part of a user's name.
	User, Action, Service string
	// Message is a whole key, message id, trace id or error id.
	Message string
	// From and To are read as the filters of errors are.
	From, To  string
	Operation string
	// Fold lets an operation's start stand for its entries about single errors, unless Message asks for those.
	Fold bool

	// since is From as a time, if Fold is set.
	since time.Time
}

// Audit returns a page of the trail.
func (o Operator) Audit(ctx context.Context, q AuditQuery, paging Paging) (AuditPage, error) {
	if err := o.Require(access.View); err != nil {
		return AuditPage{}, err
	}
	for _, value := range []*string{&q.User, &q.Action, &q.Service, &q.Message, &q.From, &q.To, &q.Operation} {
		*value = Trim(*value)
		if err := CheckLength("filter", *value, MaxSearch); err != nil {
			return AuditPage{}, err
		}
	}
	q.Action = strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(q.Action))
	q.Fold = q.Fold && q.Message == ""
	filter, errFilter := o.auditFilter(ctx, &q)
	query, err := paging.query(filter, p.ID, true)
	if err := cmp.Or(errFilter, err); err != nil {
		return AuditPage{}, err
	}
	idOf := func(e AuditEntry) uuid.UUID { return e.ID }
	entries, next, err := fillPage(ctx, query, o.findAudit, idOf, func(entries []AuditEntry) ([]AuditEntry, error) {
		return o.withOperations(ctx, q, entries)
	})
	return AuditPage{append([]AuditEntry{}, entries...), next}, err
}

// auditFilter lets all commands through the conditions that depend on their operation. withOperations checks those.
func (o Operator) auditFilter(ctx context.Context, q *AuditQuery) (filter p.Filter, _ error) {
	isCommand := p.Is(p.Action, es.ActionStartOperation, es.ActionPauseOperation, es.ActionResumeOperation,
		es.ActionCancelOperation, es.ActionHaltOperation)
	if services, all := o.Scope(access.View); !all {
		filter = append(filter, p.Any(p.Is(p.Service, services...), isCommand))
	}
	if q.Service != "" {
		known, err := o.knownValues(ctx, nil, p.Service, q.Service)
		if err != nil {
			return nil, err
		}
		filter = append(filter, p.Any(p.Is(p.Service, spellingsOf(q.Service, known)...), isCommand))
	}
	if q.User != "" {
		filter = append(filter, p.Contains(p.User, q.User))
	}
	if q.Fold {
		filter = append(filter, p.Any(p.Is(p.ErrorID, uuid.Nil), p.Is(p.OperationID, uuid.Nil)))
	}
	if q.Action != "" {
		known := AuditedActions()
		if known[es.Action(q.Action)] == "" {
			return nil, invalid("%q is no action. Use one of %s.", text.Name(q.Action), slices.Sorted(maps.Keys(known)))
		}
		filter = append(filter, p.Is(p.Action, es.Action(q.Action), es.ActionStartOperation, es.ActionResumeOperation))
	}
	f, err := o.parseFilter(url.Values{"from": {q.From}, "to": {q.To}, "operation": {q.Operation}}, o.Now())
	for _, c := range f.Filter {
		condition := c.where[0]
		if condition.Field == p.FailedAt {
			condition.Field = p.CreatedAt
		}
		if condition.Comparison == p.AtLeast && q.Fold { // an operation that began earlier may have gone on since
			q.since = condition.Values[0].(time.Time)
			condition = p.Any(condition, p.Is(p.Action, es.ActionStartOperation))
		}
		filter = append(filter, condition)
	}
	if err != nil || q.Message == "" {
		return filter, err
	}
	ids, err := o.errorsOfMessage(ctx, q.Message)
	return append(filter, p.Is(p.ErrorID, ids...)), err
}

// errorsOfMessage returns the latest errors with an identifier, and their other attempts.
func (o Operator) errorsOfMessage(ctx context.Context, identifier string) ([]uuid.UUID, error) {
	const limit = 5000
	s, err := o.search(Filter{Where(identifiedBy(identifier))}, access.View)
	if err != nil {
		return nil, err
	}
	var errs []es.Error
	_, err = o.scanner().scan(ctx, s, p.Query{Descending: true, Limit: MaxPage, Brief: true}, 0, func(e, _ es.Error) bool {
		errs = append(errs, es.Error{ID: e.ID, FirstID: e.FirstID})
		return len(errs) <= limit
	})
	if len(errs) > limit {
		err = invalid("More than %d errors have that key or id. Give the id of one of them.", limit)
	}
	if id, errID := uuid.Parse(identifier); errID == nil { // a search does not find an erased error
		errs = append(errs, es.Error{ID: id})
	}
	if err != nil || len(errs) == 0 {
		return nil, err
	}
	attempts, err := o.Store.Find(ctx, p.Query{Filter: p.Filter{attemptsOf(errs...)}, Limit: 2 * limit})
	return idsOf(attempts), err
}

// withOperations returns the entries that match the query and that the operator may see. A command goes by its operation.
func (o Operator) withOperations(ctx context.Context, q AuditQuery, entries []AuditEntry) (kept []AuditEntry, _ error) {
	ids := mapped(entries, func(e AuditEntry) uuid.UUID { return e.OperationID })
	ops, err := o.Store.FindOperations(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
	for _, e := range entries {
		services, actions, visible := []string{e.Service}, []es.Action{e.Action}, o.May(access.View, e.Service)
		i := slices.IndexFunc(ops, func(op es.Operation) bool { return op.ID == e.OperationID })
		if e.At.Before(q.since) && (i < 0 || ops[i].UpdatedAt.Before(q.since)) {
			continue
		}
		if i >= 0 && e.ErrorID == uuid.Nil {
			view := o.showOperation(ops[i])
			e.Operation, services, visible = &OperationSummary{view.Action, view.Total}, servicesOf(ops[i]), o.seesPartOf(ops[i])
			services = slices.DeleteFunc(slices.Clone(services), func(service string) bool { return !o.May(access.View, service) })
			slices.Sort(services)
			e.Service = strings.Join(services, ", ")
			if view.Partial {
				e.Detail = ""
			}
			if q.Fold && (e.Action == es.ActionStartOperation || e.Action == es.ActionResumeOperation) {
				actions = append(actions, view.Action)
			}
		}
		isWanted := func(service string) bool { return strings.EqualFold(service, q.Service) }
		ofService := q.Service == "" || slices.ContainsFunc(services, isWanted)
		if visible && ofService && (q.Action == "" || slices.Contains(actions, es.Action(q.Action))) {
			kept = append(kept, e)
		}
	}
	return kept, err
}
