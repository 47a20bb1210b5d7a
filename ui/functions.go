package ui

import (
	"cmp"
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
)

func (p *pages) functions() template.FuncMap {
	return template.FuncMap{
		"base": func() string { return p.Public.Path },
		"link": func(route string, query url.Values, changes ...any) string {
			return p.Public.Path + route + "?" + changed(query, changes...).Encode()
		},
		"query":       func(pairs ...any) url.Values { return changed(nil, pairs...) },
		"changed":     changed,
		"list":        func(items ...any) []any { return items },
		"sum":         func(a, b int) int { return a + b },
		"kind":        operator.StateKind,
		"actions":     operator.Actions,
		"filters":     operator.Parameters,
		"set":         func(id uuid.UUID) bool { return id != uuid.Nil },
		"above":       func(limit int64, n *int64) bool { return n == nil || *n > limit }, // an unknown number gets a warning too
		"title":       text.Title,
		"capital":     capital,
		"number":      number,
		"plural":      plural,
		"bars":        bars,
		"viewOf":      viewOf,
		"inline":      inline,
		"verb":        verb,
		"changes":     changes,
		"repairRows":  repairRows,
		"repairKinds": repairKinds,
		"pastTense":   operator.PastTense,
		"auditRows":   auditRows,
		"audited":     operator.AuditedActions,
		"contains":    slices.Contains[[]string],
		"iso":         func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"sentChanges": sentChanges,
		"verbatim":    verbatim,
	}
}

// changed returns the query with names set to values, and without those set to "".
func changed(query url.Values, changes ...any) url.Values {
	result := url.Values{}
	maps.Copy(result, query)
	for pair := range slices.Chunk(changes, 2) {
		if name, value := fmt.Sprint(pair[0]), fmt.Sprint(pair[1]); value == "" {
			result.Del(name)
		} else {
			result.Set(name, value)
		}
	}
	return result
}

// Has reports whether the operator has the permission for some service.
func (v *visit) Has(permission access.Permission) bool { return v.Operator.Has(permission) }

// HasEverywhere reports whether the operator has the permission for all services.
func (v *visit) HasEverywhere(permission access.Permission) bool {
	_, all := v.Operator.Scope(permission)
	return all
}

// ActionsFor returns the actions that the operator may apply to the error.
func (v *visit) ActionsFor(e operator.Detail) []operator.Action {
	return slices.DeleteFunc(operator.Actions(), func(a operator.Action) bool {
		return !a.AppliesTo(e.State) || !v.Operator.May(a.Permission, e.Service)
	})
}

// CanSignOut reports whether there is a session to end.
func (v *visit) CanSignOut() bool { return v.oidc != nil && v.Operator.Name != "" }

// Route is the page's path.
func (v *visit) Route() string { return v.c.Request().URL.Path }

// Section is the first part of the page's path.
func (v *visit) Section() string {
	section, _, _ := strings.Cut(v.Route()[1:], "/")
	return section
}

// Restart returns the page's query with changes, and without its place in a list.
func (v *visit) Restart(changes ...any) url.Values {
	return changed(changed(v.Query, "cursor", "", "found", "", "found-all", ""), changes...)
}

// Now is the service's time, which the script goes by in case the browser's clock is wrong.
func (v *visit) Now() int64 { return v.Backend.Now().UnixMilli() }

// Window is the time that charts cover.
func (v *visit) Window() string { return cmp.Or(v.Query.Get("window"), "24h") }

func capital(word any) string {
	s := fmt.Sprint(word)
	return strings.ToUpper(s[:min(1, len(s))]) + s[min(1, len(s)):]
}

func number(n any) string {
	if pointer, ok := n.(*int64); ok {
		n = *pointer
	}
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func plural(n any, noun string) string {
	if number(n) != "1" {
		noun += "s"
	}
	return number(n) + " " + noun
}

// chart is a series laid out in a box 100 high, with 10 across for each bar.
type chart struct {
	Bars        []bar
	Peak, Total int64
	Ticks       []time.Time
}

type bar struct {
	X, Y, Height int64
	Count        int64
	From, To     time.Time
}

func bars(s operator.Series) chart {
	c, step := chart{Peak: slices.Max(s.Counts)}, time.Duration(s.StepSeconds)*time.Second
	for i, count := range s.Counts {
		from := s.Start.Add(time.Duration(i) * step)
		if i%12 == 0 {
			c.Ticks = append(c.Ticks, from)
		}
		c.Total += count
		if count > 0 {
			height := max(100*count/c.Peak, 4) // a single failure stays visible beside a high peak
			c.Bars = append(c.Bars, bar{int64(10*i + 1), 100 - height, height, count, from, from.Add(step)})
		}
	}
	return c
}
