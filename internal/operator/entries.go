package operator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Entry is an error as jEAP's routes show it: masked, without its message's content, and with its group's ticket and notes.
type Entry struct {
	es.Error
	Ticket, Notes string
	// Certificate names what the message was signed with. It is nil if it is masked.
	Certificate         []byte
	Signed              bool
	CanResend, CanClose bool
}

// entrySorts holds the paths in jEAP's entities that we have a field for.
var entrySorts = map[string]p.Field{
	"created": p.CreatedAt, "id": p.ID, "state": p.State, "closingReason": p.ClosingReason,
	"errorEventMetadata.created": p.FailedAt, "errorEventMetadata.publisher.service": p.Service,
	"errorEventData.code": p.Code, "errorEventData.message": p.Message, "errorEventData.description": p.Description, "errorEventData.temporality": p.Temporality,
	"causingEvent.metadata.id": p.MessageID, "causingEvent.metadata.type.name": p.MessageType,
	"causingEvent.metadata.created": p.PublishedAt, "causingEvent.metadata.publisher.service": p.Publisher,
	"causingEvent.message.topic": p.Topic, "causingEvent.message.clusterName": p.Cluster,
	"errorGroup.id": p.GroupID, "errorGroup.ticketNumber": p.Ticket, "originalTraceContext.traceIdString": p.TraceID,
}

func lookUp[T any](table map[string]T, name string) (value T, known bool) {
	for key, value := range table {
		if strings.EqualFold(key, name) {
			return value, true
		}
	}
	return value, false
}

func (o Operator) entryQuery(page Numbered) (query p.Query, err error) {
	if query.Offset, query.Limit, err = page.bounds(); err != nil {
		return query, err
	}
	field, known := lookUp(entrySorts, cmp.Or(tidy(page.SortField), "created"))
	order := strings.ToLower(cmp.Or(tidy(page.SortOrder), "desc"))
	switch query.OrderBy, query.Descending = field, order == "desc"; {
	case !known:
		err = invalid("Errors cannot be sorted by %q. Use one of: %s.", text.Name(page.SortField), strings.Join(slices.Sorted(maps.Keys(entrySorts)), ", "))
	case order != "asc" && order != "desc":
		err = invalid("The sortOrder %q is neither asc nor desc.", text.Name(page.SortOrder))
	case slices.Contains([]p.Field{p.Message, p.Description, p.MessageID, p.ClosingReason, p.Ticket}, field) && o.seesMasks():
		err = Refuse(Forbidden, "This order would give masked text away, so it needs the permission %q.", access.Unmask)
	}
	return query, err
}

// Entries returns a page of the matching errors, and the number of them all.
func (o Operator) Entries(ctx context.Context, criteria Criteria, page Numbered) (entries []Entry, total int64, err error) {
	s, err := o.search(ctx, criteria, access.View)
	query, badPage := o.entryQuery(page)
	if err = cmp.Or(err, badPage); err != nil {
		return nil, 0, err
	}
	if query.Filter = s.conditions; s.stack != nil || s.message != nil || s.messageID+s.reason != "" && o.seesMasks() {
		var ids []uuid.UUID
		ids, total, err = o.sift(ctx, s, query)
		query.Filter, query.Offset = append(query.Filter, p.Is(p.ID, ids...)), 0
	} else {
		total, err = o.total(ctx, query.Filter)
	}
	if err != nil || int64(query.Offset) >= total {
		return nil, total, err
	}
	query.Headers = true
	errs, err := o.Store.Find(ctx, query)
	if err != nil {
		return nil, 0, err
	}
	entries, err = o.entries(ctx, errs)
	return entries, total, err
}

func (o Operator) total(ctx context.Context, filter p.Filter) (int64, error) {
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: filter})
	if err != nil {
		return 0, err
	}
	return tallies[0].Count, nil
}

// sift reads every candidate, and returns the page's ids. It fails when its time is up,
// since jEAP's answer has no way to say that a total is incomplete.
func (o Operator) sift(ctx context.Context, s search, page p.Query) (ids []uuid.UUID, total int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, o.SearchTime)
	defer cancel()
	query := page
	query.Offset, query.Limit, query.Content, query.MaxBytes = 0, MaxNumberedPage, s.stack != nil || o.seesMasks(), 8<<20
	matched := map[uuid.UUID]bool{} // an error that arrives meanwhile shifts the others
	for {
		errs, err := o.Store.Find(ctx, query)
		for _, e := range errs {
			if ctx.Err() == nil && !matched[e.ID] && s.matches(o.mask(e)) {
				if len(matched) >= page.Offset && len(ids) < page.Limit {
					ids = append(ids, e.ID)
				}
				matched[e.ID] = true
			}
		}
		if ctx.Err() != nil {
			return nil, 0, Refuse(TooSlow,
				"The search did not end within %s (EHS_SEARCH_TIME). Narrow it by date, state or source, or use /api/v1/errors, which goes on where it stopped.", o.SearchTime)
		}
		if query.Offset += len(errs); err != nil || len(errs) == 0 {
			return ids, int64(len(matched)), err
		}
	}
}

func (o Operator) entries(ctx context.Context, errs []es.Error) ([]Entry, error) {
	groups, err := o.groupsByID(ctx, mapped(errs, func(e es.Error) uuid.UUID { return e.GroupID }))
	return mapped(errs, func(e es.Error) Entry {
		const header = "jeap-cert"
		entry := Entry{Error: o.mask(e), Ticket: groups[e.GroupID].Ticket, Notes: groups[e.GroupID].Notes}
		certificate, signed := e.Event.Header(header)
		if shown, _ := entry.Event.Header(header); signed && shown == certificate {
			entry.Certificate = []byte(certificate)
		}
		entry.Signed, entry.CanClose = signed, e.State.Unresolved()
		entry.CanResend = e.State.Unresolved() && !e.Event.Incomplete && !o.Sender.ObserveOnly
		entry.Event.Key, entry.Event.Value, entry.Event.Headers, entry.Edited = nil, nil, nil, nil
		return entry
	}), err
}

// EntryDetail is an Entry with its stack trace, on which CanResend and CanClose also need the permission.
type EntryDetail struct {
	Entry
	// Failures counts the errors of its message, in the services that the operator may view.
	Failures int64
	// Actions are its resends and closings by operators, newest first.
	Actions []AuditEntry
}

// Entry returns one error.
func (o Operator) Entry(ctx context.Context, id uuid.UUID) (d EntryDetail, err error) {
	e, err := o.load(ctx, id, true, access.View)
	if err != nil {
		return d, err
	}
	entries, err := o.entries(ctx, []es.Error{e})
	if err != nil {
		return d, err
	}
	d.Entry = entries[0]
	d.CanResend, d.CanClose = d.CanResend && o.May(access.Resend, e.Failure.Service), d.CanClose && o.May(access.Close, e.Failure.Service)
	same, _ := o.scope(access.View)
	if e.Event.ID != "" {
		same = append(same, p.Is(p.MessageID, e.Event.ID), p.Is(p.Topic, e.Event.Topic))
	} else {
		same = append(same, p.Any(p.Is(p.FirstID, cmp.Or(e.FirstID, e.ID)), p.Is(p.ID, e.ID)))
	}
	if d.Failures, err = o.total(ctx, same); err != nil {
		return d, err
	}
	d.Actions, err = o.trail(ctx, p.Query{OrderBy: p.CreatedAt, Descending: true, Filter: p.Filter{
		p.Is(p.ErrorID, id), p.Is(p.Action, es.ActionResend, es.ActionEditAndResend, es.ActionClose, es.ActionErase),
	}})
	return d, err
}
