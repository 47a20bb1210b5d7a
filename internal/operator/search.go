package operator

import (
	"bytes"
	"cmp"
	"context"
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
	// Unsearched counts the messages that were not searched for this page, because they could not be decoded or decompressed.
	Unsearched int `json:"unsearched,omitempty"`
	// Costly means that the search reads the texts or the content of each error, so that a page should not repeat it unasked.
	Costly bool `json:"-"`
}

func parseSort(sort string) (order p.Field, descending bool, _ error) {
	name, descending := strings.CutPrefix(strings.ToLower(cmp.Or(strings.TrimSpace(sort), "-failedAt")), "-")
	order, known := map[string]p.Field{
		"failedat": p.FailedAt, "createdat": p.CreatedAt, "service": p.Service, "code": p.Code,
		"type": p.MessageType, "topic": p.Topic, "state": p.State,
	}[name]
	if !known {
		const advice = "Use failedAt, createdAt, service, code, type, topic or state."
		return "", false, invalid("Errors cannot be sorted by %q. %s", text.Name(sort), advice)
	}
	return order, descending, nil
}

// parseSearch combines parseFilter and search.
func (o Operator) parseSearch(values url.Values, now time.Time, permissions ...access.Permission) (parsedFilter, search, error) {
	f, errFilter := o.parseFilter(values, now)
	s, err := o.search(f.Filter, permissions...)
	return f, s, cmp.Or(err, errFilter)
}

// Errors returns a page of the matching errors. A minus before sort reverses it; the default is -failedAt.
func (o Operator) Errors(ctx context.Context, values url.Values, sort string, paging Paging) (page ErrorPage, err error) {
	values, errSpelling := o.respell(ctx, values, access.View)
	f, s, errFilter := o.parseSearch(values, o.Now(), access.View)
	order, descending, errSort := parseSort(sort)
	query, errPaging := paging.query(nil, order, descending)
	err = cmp.Or(errSpelling, errFilter, errSort, errPaging)
	if err == nil && len(s.payloads) > 0 {
		err = o.audit(ctx, es.ActionSearchPayloads, es.Error{}, f.describe())
	}
	if err != nil {
		return page, err
	}
	if s.readsEach() {
		var end func()
		ctx, end = o.Memory.Scans.Begin(ctx)
		defer end()
	}
	var errs []es.Error
	sc := o.scanner()
	sc.lenient = true
	query.Brief = !o.seesMasks() // a pattern may need the whole text
	last, err := sc.scanPage(ctx, s, query, func(_, e es.Error) bool {
		e.Event.Key, e.Event.Value, e.Event.Headers, e.Edited, e.Failure.StackTrace = nil, nil, nil, nil, ""
		errs = append(errs, brief(e))
		return len(errs) < query.Limit
	})
	if err != nil {
		return page, err
	}
	errs, page.Next = cutPage(errs, query, func(e es.Error) p.Cursor { return cursorOf(e, order) })
	page.CutShort = page.Next == "" && last != (p.Cursor{})
	page.Errors, page.Total, page.TotalIsFloor = mapped(errs, summarize), len(errs), page.CutShort
	if err := o.addKeys(ctx, page.Errors); err != nil {
		return page, err
	}
	page.Unsearched, page.Costly = sc.unsearched, len(s.checks)+len(s.payloads) > 0 || slices.ContainsFunc(s.conditions, searchesText)
	if page.CutShort {
		page.Next = encodeCursor(query, last)
	} else if page.Next != "" || paging.Cursor != "" {
		page.Total, page.TotalIsFloor, err = sc.countUpToLimit(ctx, s)
		page.Total = max(page.Total, len(errs))
	}
	return page, err
}

// brief lets go of the ends of the texts, which no list shows.
func brief(e es.Error) es.Error {
	e.Failure.Message, e.Failure.Description = text.Cut(e.Failure.Message, p.BriefText), text.Cut(e.Failure.Description, p.BriefText)
	return e
}

// addKeys leaves some out if masking takes long, since a Redactor may need the whole message to mask its key.
func (o Operator) addKeys(ctx context.Context, rows []Summary) error {
	ids := mapped(rows, func(s Summary) uuid.UUID { return s.ID })
	whole := o.seesMasks()
	query := p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}, Headers: true, Content: whole, Brief: !whole, MaxBytes: maxReadBytes}
	errs, err := o.find(ctx, query)
	start := time.Now()
	for _, e := range errs {
		if !o.masked(e.Failure.Service) || time.Since(start) < time.Second {
			rows[slices.Index(ids, e.ID)].Key = excerpt(o.mask(e).Event.Key)
		}
	}
	return err
}

// excerpt returns the start of a key or a value, for a list. Text ends in an ellipsis if there is more.
func excerpt(b Bytes) Bytes {
	const limit = 200
	if len(b) > limit && b.IsText() {
		return Bytes(text.Cut(string(b), limit))
	}
	return bytes.Clone(b[:min(len(b), limit)])
}

// countUpToLimit counts up to MaxCount matches, and reports whether there may be more.
func (sc *scanner) countUpToLimit(ctx context.Context, s search) (n int, more bool, err error) {
	if s.readsEach() {
		last, err := sc.scan(ctx, s, p.Query{}, sc.SearchTime/4, func(_, _ es.Error) bool {
			n++
			return n <= MaxCount
		})
		return min(n, MaxCount), last != p.Cursor{} || sc.unsearched > 0, err
	}
	newest := p.Query{OrderBy: p.FailedAt, Descending: true}
	rest, err := sc.inStretches(ctx, s, newest, firstPageTime/4, func(stretch search) (bool, error) {
		matches, err := sc.count(ctx, p.CountQuery{Filter: stretch.conditions, Limit: MaxCount + 1 - n})
		n += int(matches)
		return n <= MaxCount, err
	})
	return min(n, MaxCount), n > MaxCount || rest != p.Cursor{}, err
}

func (b *Backend) count(ctx context.Context, query p.CountQuery) (int64, error) {
	tallies, err := b.Store.Count(ctx, query)
	if err != nil {
		return 0, err
	}
	return tallies[0].Count, nil
}

// Facets are the values to offer in filters.
type Facets struct {
	Services []string `json:"services"`
	Types    []string `json:"types"`
	Codes    []string `json:"codes"`
	Teams    []string `json:"teams"`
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
		Services: values(func(g es.Group) string { return g.Service }),
		Types:    values(func(g es.Group) string { return g.MessageType }),
		Codes:    values(func(g es.Group) string { return g.Code }),
		Teams:    o.TeamNames(),
	}, err
}

// Distinct returns, sorted, the services, codes or message types that errors have.
func (o Operator) Distinct(ctx context.Context, field p.Field) ([]string, error) {
	return o.distinct(ctx, field, access.View)
}

// DistinctInGroups is Distinct for an operator who looks at problems.
func (o Operator) DistinctInGroups(ctx context.Context, field p.Field) ([]string, error) {
	return o.distinct(ctx, field, access.ViewGroups)
}

func (o Operator) distinct(ctx context.Context, field p.Field, permission access.Permission) ([]string, error) {
	s, err := o.search(nil, permission)
	if err := cmp.Or(err, o.mayOrderBy(field)); err != nil {
		return nil, err
	}
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: s.conditions, By: []p.Field{field}})
	values := mapped(tallies, func(t p.Tally) string { return t.Values[0] })
	slices.Sort(values)
	return slices.DeleteFunc(values, func(value string) bool { return value == "" }), err
}
