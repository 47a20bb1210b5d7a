package operator

import (
	"slices"
	"strings"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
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

// maskText returns a text about these services, or without any about all, as the operator sees it.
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

// notByMaskedTicket keeps a search for the tickets from finding one that is masked.
func (o Operator) notByMaskedTicket(tickets ...string) p.Filter {
	plain := slices.DeleteFunc(slices.Clone(tickets), func(ticket string) bool { return o.maskText(ticket) != ticket })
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
