package operator

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// MaxCount is where a list stops counting.
const MaxCount = 10_000

// ErrorPage is a page of the errors that match a filter.
type ErrorPage struct {
	Errors []Summary `json:"errors"`
	// Total counts the matches on all pages. With TotalIsFloor there may be more.
	Total        int  `json:"total"`
	TotalIsFloor bool `json:"totalIsFloor"`
	// CutShort means that the search ran out of time before the page was full. Next goes on from there.
	CutShort bool   `json:"cutShort"`
	Next     string `json:"next,omitempty"`
	// Unsearched counts the messages whose decoded text was not searched for this page, because a schema registry failed.
	Unsearched int `json:"unsearched,omitempty"`
}

var sortFields = map[string]p.Field{
	"failedat": p.FailedAt, "createdat": p.CreatedAt, "service": p.Service, "code": p.Code, "type": p.MessageType, "topic": p.Topic, "state": p.State,
}

func place(e es.Error, order p.Field) p.Cursor {
	return p.Cursor{ID: e.ID, Value: map[p.Field]any{
		p.FailedAt: e.Failure.FailedAt, p.CreatedAt: e.CreatedAt, p.Service: e.Failure.Service, p.Code: e.Failure.Code,
		p.MessageType: e.Event.Type, p.Topic: e.Event.Topic, p.State: e.State,
	}[order]}
}

// filter parses a filter, and keeps it to the services for which the operator has the permissions.
func (o Operator) filter(values url.Values, now time.Time, permissions ...access.Permission) (filter, error) {
	scope, err := o.scope(permissions...)
	if err != nil {
		return filter{}, err
	}
	f, err := o.parseFilter(values, now)
	f.conditions = slices.Concat(f.conditions, scope, o.notByMaskedTicket(f.tickets...))
	return f, err
}

// reads reports whether the Store's answer must be checked against each message.
func (o Operator) reads(f filter) bool {
	return f.stack != nil || f.payload != "" || f.identifier+f.q+f.reason != "" && o.seesMasks()
}

// scan visits the matches in the query's order, masked, until visit returns false or the time for reading messages is up.
// It returns the place of the last error that it looked at, or a zero one if none is left.
func (o Operator) scan(ctx context.Context, f filter, query p.Query, budget time.Duration, visit func(es.Error) bool) (p.Cursor, error) {
	return o.reading().scan(ctx, f, query, budget, func(_, shown es.Error) bool { return visit(shown) })
}

func (r *reading) scan(ctx context.Context, f filter, query p.Query, budget time.Duration, visit func(stored, shown es.Error) bool) (p.Cursor, error) {
	start, reads := time.Now(), r.reads(f)
	query.Filter, query.MaxBytes = f.conditions, 8<<20
	if reads {
		query.Content, query.Limit = true, MaxPage
	}
	for {
		errs, err := r.find(ctx, query)
		if err != nil || len(errs) == 0 {
			return p.Cursor{}, err
		}
		for _, e := range errs {
			shown := r.mask(e)
			if query.After = place(e, query.OrderBy); reads && !f.matchesShown(shown) {
				continue // the Store matched a masked value, which stopping here would give away
			}
			matches, err := r.matches(ctx, f, e, shown)
			if err != nil {
				return p.Cursor{}, err
			}
			if matches && !visit(e, shown) || reads && budget > 0 && time.Since(start) > budget {
				return query.After, nil
			}
		}
	}
}

// Errors returns a page of the matching errors. A minus before sort reverses it; the default is -failedAt.
func (o Operator) Errors(ctx context.Context, values url.Values, sort string, paging Paging) (page ErrorPage, err error) {
	f, err := o.filter(values, o.Now(), access.View)
	if err != nil {
		return page, err
	}
	name, descending := strings.CutPrefix(strings.ToLower(cmp.Or(strings.TrimSpace(sort), "-failedAt")), "-")
	order, known := sortFields[name]
	if !known {
		return page, invalid("Errors cannot be sorted by %q. Use failedAt, createdAt, service, code, type, topic or state.", text.Name(sort))
	}
	query, err := paging.query(nil, order, descending)
	if err == nil && f.payload != "" {
		err = o.note(ctx, es.ActionSearchPayloads, es.Error{}, f.describe())
	}
	if err != nil {
		return page, err
	}
	var errs []es.Error
	r := o.reading()
	r.lenient = true
	last, err := r.scan(ctx, f, query, o.SearchTime, func(_, e es.Error) bool {
		e.Event.Key, e.Event.Value, e.Event.Headers, e.Failure.StackTrace = nil, nil, nil, ""
		errs = append(errs, e)
		return len(errs) < query.Limit
	})
	if err != nil {
		return page, err
	}
	errs, page.Next = cutPage(errs, query, func(e es.Error) p.Cursor { return place(e, order) })
	if page.CutShort = page.Next == "" && last != (p.Cursor{}); page.CutShort {
		page.Next = encodeCursor(query, last)
	}
	page.Errors, page.Total, page.TotalIsFloor, page.Unsearched = mapped(errs, summarize), len(errs), page.CutShort, r.unsearched
	if !page.CutShort && (page.Next != "" || paging.Cursor != "") {
		page.Total, page.TotalIsFloor, err = r.count(ctx, f)
		page.Total = max(page.Total, len(errs))
	}
	return page, err
}

func (r *reading) count(ctx context.Context, f filter) (n int, more bool, err error) {
	if r.reads(f) {
		last, err := r.scan(ctx, f, p.Query{}, r.SearchTime/4, func(_, _ es.Error) bool {
			n++
			return n <= MaxCount
		})
		return min(n, MaxCount), last != p.Cursor{} || r.unsearched > 0, err
	}
	tallies, err := r.Store.Count(ctx, p.CountQuery{Filter: f.conditions, Limit: MaxCount + 1})
	if err != nil {
		return 0, false, err
	}
	return min(int(tallies[0].Count), MaxCount), tallies[0].Count > MaxCount, nil
}

// Exported is an error with its stack trace and its message.
type Exported struct {
	Summary
	StackTrace string `json:"stackTrace"`
	Content    Record `json:"content"`
	// Incomplete means that the error holds no message, so that a null value is no tombstone.
	Incomplete bool `json:"incomplete,omitempty"`
	Decoding
}

// Export passes each matching error to write, oldest first, with no time limit.
func (o Operator) Export(ctx context.Context, values url.Values, write func(Exported) error) error {
	f, err := o.filter(values, o.Now(), access.View)
	if err == nil {
		err = o.note(ctx, es.ActionExport, es.Error{}, f.describe())
	}
	if err != nil {
		return err
	}
	var unwritten error
	r := o.reading()
	_, err = r.scan(ctx, f, p.Query{Content: true, Limit: MaxPage}, 0, func(stored, e es.Error) bool {
		decoding, _ := o.decode(ctx, r.session, stored, payload.Style{})
		exported := Exported{summarize(e), e.Failure.StackTrace, recordOf(e.Event.Record), e.Event.Incomplete, decoding}
		exported.Message = e.Failure.Message
		unwritten = write(exported)
		return unwritten == nil
	})
	return cmp.Or(err, unwritten)
}

// Facets are the values to offer in filters.
type Facets struct {
	Services []string `json:"services"`
	Types    []string `json:"types"`
	Codes    []string `json:"codes"`
}

// Facets returns the values of up to a thousand groups.
func (o Operator) Facets(ctx context.Context) (Facets, error) {
	scope, err := o.scope(access.View)
	if err != nil {
		return Facets{}, err
	}
	groups, err := o.Store.FindGroups(ctx, p.Query{Filter: scope, OrderBy: p.CreatedAt, Descending: true, Limit: 1000})
	values := func(of func(es.Group) string) []string {
		all := mapped(groups, of)
		slices.Sort(all)
		return slices.DeleteFunc(slices.Compact(all), func(s string) bool { return s == "" })
	}
	return Facets{
		values(func(g es.Group) string { return g.Service }), values(func(g es.Group) string { return g.MessageType }), values(func(g es.Group) string { return g.Code }),
	}, err
}
