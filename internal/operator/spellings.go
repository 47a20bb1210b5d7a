package operator

import (
	"context"
	"net/url"
	"slices"
	"strings"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	p "github.com/ehs/ehs/persistence"
)

// respell replaces the values of filters with their stored spellings, so that Billing finds billing.
// That keeps the Store's comparisons exact, and so within its indexes.
func (o Operator) respell(ctx context.Context, values url.Values, permission access.Permission) (url.Values, error) {
	scope, err := o.scope(permission)
	if err != nil {
		return nil, err
	}
	respelled, parameters := url.Values{}, Parameters()
	for name, typed := range values {
		i := slices.IndexFunc(parameters, func(param Parameter) bool { return strings.EqualFold(param.Name, strings.TrimSpace(name)) })
		if i < 0 || parameters[i].anyCase == "" || len(typed) > maxRespelled {
			respelled[name] = typed
			continue
		}
		for _, value := range mapped(typed, Trim) {
			known, err := o.knownValues(ctx, scope, parameters[i].anyCase, value)
			if err != nil {
				return nil, err
			}
			respelled[name] = append(respelled[name], spellingsOf(value, known)...)
		}
	}
	return respelled, nil
}

// maxRespelled bounds the look-ups for one filter. People type fewer values than this.
const maxRespelled = 20

// knownValues returns stored values of a field, which include those that equal the value in any letter case.
func (o Operator) knownValues(ctx context.Context, scope p.Filter, field p.Field, value string) ([]string, error) {
	if field == p.Topic {
		tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: scope, By: []p.Field{field}})
		return mapped(tallies, func(t p.Tally) string { return t.Values[0] }), err
	}
	exact, err := o.Store.FindGroups(ctx, p.Query{Filter: append(p.Filter{p.Is(field, value)}, scope...), Limit: 1})
	if err != nil || len(exact) > 0 {
		return []string{value}, err
	}
	groups, err := o.Store.FindGroups(ctx, p.Query{Filter: append(p.Filter{p.Contains(field, value)}, scope...), Limit: 1000})
	return mapped(groups, func(g es.Group) string {
		return map[p.Field]string{
			p.Service: g.Service, p.Code: g.Code, p.MessageType: g.MessageType, p.Ticket: o.maskText(g.Ticket, g.Service),
		}[field]
	}), err
}

// spellingsOf returns the known values that equal the typed one but for letter case. It returns the typed one if that is known, or none is.
func spellingsOf(typed string, known []string) []string {
	equal := slices.DeleteFunc(slices.Clone(known), func(s string) bool { return !strings.EqualFold(s, typed) })
	if len(equal) == 0 || slices.Contains(equal, typed) {
		return []string{typed}
	}
	slices.Sort(equal)
	return slices.Compact(equal)
}
