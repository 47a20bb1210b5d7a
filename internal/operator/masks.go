package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/identity"
	p "github.com/ehs/ehs/persistence"
)

// masked reports whether a service's content is masked for the operator. An empty service stands for any.
func (o Operator) masked(service string) bool {
	return o.Masker.Redactor != nil && !o.May(access.Unmask, service)
}

// seesMasks reports whether any error that the operator may view is masked for them.
func (o Operator) seesMasks() bool {
	services, all := o.Scope(access.View)
	return all && o.masked("") || slices.ContainsFunc(services, o.masked)
}

func (o Operator) mask(e es.Error) es.Error {
	if o.masked(e.Failure.Service) {
		return o.Masker.Error(e)
	}
	return e
}

// maskBrief masks errors whose texts may be cut. It reads such a text whole, since a pattern may not match its start.
func (o Operator) maskBrief(ctx context.Context, errs []es.Error) ([]es.Error, error) {
	shown := make([]es.Error, len(errs))
	for i, e := range errs {
		if !o.masked(e.Failure.Service) || max(len(e.Failure.Message), len(e.Failure.Description)) < p.BriefText {
			shown[i] = o.mask(e)
			continue
		}
		whole, err := o.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, e.ID)}, MaxBytes: maxReadBytes})
		if err != nil {
			return nil, err
		}
		e.Failure.Message, e.Failure.Description = "", ""
		for _, stored := range whole {
			e.Failure.Message, e.Failure.Description = stored.Failure.Message, stored.Failure.Description
		}
		shown[i] = brief(o.mask(e))
	}
	return shown, nil
}

// maskText returns a text about the services as the operator sees it. Without services, the text can be about any.
func (o Operator) maskText(s string, services ...string) string {
	if len(services) == 0 {
		services = []string{""}
	}
	for _, service := range services {
		if s != "" && o.masked(service) {
			o.Masker.Record(service, es.Record{}, &s)
		}
	}
	return s
}

func (o Operator) maskGroup(g es.Group) es.Group {
	if whole, cut := strings.CutSuffix(g.Title, "…"); cut && o.masked(g.Service) {
		g.Title = whole[:strings.LastIndex(whole, " ")+1] + "…" // half a word would slip past a pattern
	}
	g.Title, g.Ticket, g.Notes = o.maskText(g.Title, g.Service), o.maskText(g.Ticket, g.Service), o.maskText(g.Notes, g.Service)
	return g
}

// Explain returns the Refusal's text as the operator sees it.
func (o Operator) Explain(refusal *Refusal) string {
	if refusal.quotesError {
		return o.maskText(refusal.Detail)
	}
	return refusal.Detail
}

// canBeMasked reports whether a Redactor can change the field's value, so that searching or sorting by it could give that away.
func canBeMasked(field p.Field) bool {
	return slices.Contains([]p.Field{p.RecordKey, p.MessageID, p.Message, p.Description, p.ClosingReason, p.Ticket}, field)
}

func (o Operator) mayOrderBy(field p.Field) error {
	if canBeMasked(field) && o.seesMasks() {
		return Refuse(Forbidden, "This order would give masked text away, so it needs the permission %q.", access.Unmask)
	}
	return nil
}

func onMaskedField(c p.Condition) bool {
	return canBeMasked(c.Field) || slices.ContainsFunc(c.Conditions, onMaskedField)
}

// meets repeats one of the Store's conditions on a masked error. A field or a comparison that it does not know is not met.
func meets(shown es.Error, c p.Condition) bool {
	var value any
	switch c.Field {
	case p.RecordKey:
		value = identity.RecordKey(shown.Event.Key)
	case p.MessageID:
		value = shown.Event.ID
	case p.Message:
		value = shown.Failure.Message
	case p.Description:
		value = shown.Failure.Description
	case p.ClosingReason:
		value = shown.ClosingReason
	case p.TraceID:
		value = shown.Failure.TraceID
	default:
		value = cursorOf(shown, c.Field).Value
	}
	s, isText := value.(string)
	switch c.Comparison {
	case p.AnyOf:
		return slices.ContainsFunc(c.Conditions, func(c p.Condition) bool { return meets(shown, c) })
	case p.OneOf:
		return slices.Contains(c.Values, value)
	case p.Containing:
		return isText && containsFold(s, fmt.Sprint(c.Values[0]))
	case p.ContainingExactly:
		return isText && strings.Contains(s, fmt.Sprint(c.Values[0]))
	}
	return false
}

// notByMaskedTicket keeps a search for the tickets from finding one that is masked.
func (o Operator) notByMaskedTicket(tickets []any) p.Filter {
	plain := slices.DeleteFunc(slices.Clone(tickets), func(ticket any) bool { return o.maskText(fmt.Sprint(ticket)) != fmt.Sprint(ticket) })
	if len(plain) == len(tickets) {
		return nil
	}
	unmasked, _ := o.Scope(access.Unmask)
	return p.Filter{p.Any(p.Is(p.Ticket, plain...), p.Is(p.Service, unmasked...))}
}

// holdsMask reports whether an edit of the shown text still has a mask in place of something that is stored.
func holdsMask(edited, shown, stored string) bool {
	// A custom Redactor's masks are known only as the words that it has put in.
	return shown != stored && (strings.Contains(edited, redact.Mask) || slices.ContainsFunc(strings.Fields(shown), func(word string) bool {
		return strings.Contains(edited, word) && !strings.Contains(stored, word)
	}))
}
