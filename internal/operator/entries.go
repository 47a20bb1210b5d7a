package operator

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	p "github.com/ehs/ehs/persistence"
)

// Entry is a masked error without its message's content, but with its problem's ticket and notes.
type Entry struct {
	es.Error
	Ticket, Notes       string
	CanResend, CanClose bool

	stored, shown es.Record
}

// Header reports whether the message has the header, and returns its value unless that is masked.
func (e Entry) Header(key string) (value []byte, present bool) {
	stored, present := e.stored.Header(key)
	if shown, _ := e.shown.Header(key); present && shown == stored {
		value = []byte(stored)
	}
	return value, present
}

// Range chooses a page by its place in an order, where Paging uses a cursor.
type Range struct {
	OrderBy       p.Field
	Descending    bool
	Offset, Limit int
}

// Entries returns a range of the matching errors, and the exact number of them all. It fails as TooSlow if counting takes too long.
func (o Operator) Entries(ctx context.Context, filter Filter, r Range) (entries []Entry, total int64, err error) {
	s, err := o.search(filter, access.View)
	if err := cmp.Or(err, o.mayOrderBy(r.OrderBy)); err != nil {
		return nil, 0, err
	}
	query := p.Query{Filter: s.conditions, OrderBy: r.OrderBy, Descending: r.Descending, Offset: r.Offset, Limit: r.Limit, Headers: true}
	if s.readsEach() {
		var ids []uuid.UUID
		ids, total, err = o.scanRange(ctx, s, r)
		query.Filter, query.Offset = append(query.Filter, p.Is(p.ID, ids...)), 0
	} else {
		total, err = o.count(ctx, p.CountQuery{Filter: s.conditions})
	}
	if err != nil || int64(r.Offset) >= total {
		return nil, total, err
	}
	errs, err := o.find(ctx, query)
	if err != nil {
		return nil, 0, err
	}
	shown, err := o.maskBrief(ctx, errs)
	if err != nil {
		return nil, 0, err
	}
	entries, err = o.entries(ctx, errs, shown)
	return entries, total, err
}

// scanRange counts all matches, and returns the ids of those in the range.
func (o Operator) scanRange(ctx context.Context, s search, r Range) (ids []uuid.UUID, total int64, err error) {
	ctx, end := o.Memory.Scans.Begin(ctx)
	defer end()
	ctx, cancel := context.WithTimeout(ctx, o.SearchTime)
	defer cancel()
	// A cursor would skip rows in an order by a field that can be null.
	sc := o.scanner()
	sc.byOffset = r.OrderBy != p.CreatedAt && r.OrderBy != p.ID
	matched := map[uuid.UUID]bool{} // with offsets, an error that arrives meanwhile makes another come twice
	query := p.Query{OrderBy: r.OrderBy, Descending: r.Descending}
	stoppedAt, err := sc.scan(ctx, s, query, o.SearchTime, func(e, _ es.Error) bool {
		if !matched[e.ID] && len(matched) >= r.Offset && len(ids) < r.Limit {
			ids = append(ids, e.ID)
		}
		matched[e.ID] = true
		return true
	})
	if ctx.Err() != nil || stoppedAt != (p.Cursor{}) {
		return nil, 0, Refuse(TooSlow, "The search did not end within %s (EHS_SEARCH_TIME).", o.SearchTime)
	}
	return ids, int64(len(matched)), err
}

func (o Operator) entries(ctx context.Context, errs, shown []es.Error) ([]Entry, error) {
	groups, err := o.groupsByID(ctx, mapped(errs, func(e es.Error) uuid.UUID { return e.GroupID }))
	entries := make([]Entry, len(errs))
	for i, e := range errs {
		entry := Entry{Error: shown[i], Ticket: groups[e.GroupID].Ticket, Notes: groups[e.GroupID].Notes}
		entry.stored.Headers, entry.shown.Headers = e.Event.Headers, entry.Event.Headers
		entry.CanClose = e.State.Unresolved()
		entry.CanResend = e.State.Unresolved() && !e.Event.Incomplete && !o.Sender.ObserveOnly
		entry.Event.Key, entry.Event.Value, entry.Event.Headers, entry.Edited = nil, nil, nil, nil
		entries[i] = entry
	}
	return entries, err
}

// EntryDetail is an Entry with its stack trace. Its CanResend and CanClose also depend on the operator's permissions.
type EntryDetail struct {
	Entry
	// Failures counts the errors of its message, in the services that the operator may view.
	Failures int64
	// Audit is its audit trail, newest first.
	Audit []AuditEntry
}

// Entry returns one error, with the audit entries of these actions.
func (o Operator) Entry(ctx context.Context, id uuid.UUID, audited ...es.Action) (d EntryDetail, err error) {
	e, err := o.load(ctx, id, true, access.View)
	if err != nil {
		return d, err
	}
	entries, err := o.entries(ctx, []es.Error{e}, []es.Error{o.mask(e)})
	if err != nil {
		return d, err
	}
	d.Entry = entries[0]
	d.CanResend = d.CanResend && o.May(access.Resend, e.Failure.Service)
	d.CanClose = d.CanClose && o.May(access.Close, e.Failure.Service)
	sameMessage, _ := o.scope(access.View)
	if e.Event.ID != "" {
		sameMessage = append(sameMessage, p.Is(p.MessageID, e.Event.ID), p.Is(p.Topic, e.Event.Topic))
	} else {
		sameMessage = append(sameMessage, attemptsOf(e))
	}
	d.Failures, err = o.count(ctx, p.CountQuery{Filter: sameMessage})
	if err != nil {
		return d, err
	}
	filter := p.Filter{p.Is(p.ErrorID, id), p.Is(p.Action, audited...)}
	d.Audit, err = o.findAudit(ctx, p.Query{Filter: filter, OrderBy: p.CreatedAt, Descending: true})
	return d, err
}
