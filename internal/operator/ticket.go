package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

const (
	trackerTimeout = 45 * time.Second
	// claimTime outlasts a call, and then the time that a tracker's search needs to see a new ticket.
	claimTime = 2 * time.Minute
)

// Tickets is what creating a group's ticket needs.
type Tickets struct {
	// Tracker is nil if there is none.
	Tracker tasks.Tracker
	Factory tasks.Factory
}

// ticketClaim lets one request at a time ask the tracker for a group's ticket.
type ticketClaim struct {
	// ID identifies the next ticket to the tracker. It is zero for the first, which uses the group's id.
	ID    uuid.UUID `json:"id,omitzero"`
	Until time.Time `json:"until,omitzero"`

	stored p.Document
}

var errClaimed = conflict("This problem's ticket is being created, or the last try got no answer. Look again in two minutes.")

// CreateTicket has the tracker create the group's ticket, and stores its number.
func (o Operator) CreateTicket(ctx context.Context, id uuid.UUID) error {
	g, claim, err := o.claimTicket(ctx, id)
	if err != nil {
		return err
	}
	// A double click makes the browser drop its first request, whose ticket must still be recorded.
	ctx = context.WithoutCancel(ctx)
	ticket, err := o.describeTicket(ctx, g)
	if err != nil {
		o.release(ctx, claim)
		return err
	}
	ticket.ID = cmp.Or(claim.ID, g.ID)
	number, err := o.askTracker(ctx, ticket)
	if err != nil {
		o.Log.Warn("the tracker failed", zap.Stringer("group", g.ID), zap.Error(err))
		reason := strings.TrimSuffix(text.Cut(o.maskText(err.Error(), g.Service), 1000), ".")
		if _, refused := errors.AsType[*tasks.Refusal](err); !refused {
			const advice = "Try again in two minutes; if it exists by then, it is linked."
			return Refuse(TrackerFailed, "The ticket was not confirmed: %s. %s", reason, advice)
		}
		o.release(ctx, claim)
		return Refuse(TrackerFailed, "No ticket was created: %s.", reason)
	}
	kept, err := o.recordTicket(ctx, g, number)
	if err != nil {
		return err
	}
	claim.ID = uuid.New()
	o.release(ctx, claim)
	if kept != number {
		return conflict("The ticket %s was created, but someone has given this problem the ticket %s meanwhile.",
			o.maskText(number, g.Service), o.maskText(kept, g.Service))
	}
	return nil
}

func (o Operator) claimTicket(ctx context.Context, id uuid.UUID) (g es.Group, claim ticketClaim, err error) {
	// The claim is read first, so that a ticket which is recorded after our look at the group makes our claim fail.
	claim.stored, err = o.Store.Document(ctx, "ticket/"+id.String())
	if err == nil && claim.stored.Version > 0 {
		err = json.Unmarshal(claim.stored.Value, &claim)
	}
	if err == nil {
		g, err = o.loadGroup(ctx, id, access.EditGroups)
	}
	switch {
	case err != nil:
	case g.ID != id:
		return o.claimTicket(ctx, g.ID)
	case o.Tickets.Tracker == nil:
		err = Refuse(NotConfigured, "No tracker is set up. Set EHS_JIRA_URL, or enter a ticket's number by hand.")
	case g.Ticket != "":
		err = conflict("This problem has the ticket %s already.", o.maskGroup(g).Ticket)
	case claim.Until.After(o.Now()):
		err = errClaimed
	default:
		claim.Until = o.Now().Add(claimTime)
		err = o.saveClaim(ctx, claim)
		claim.stored.Version++
	}
	return g, claim, err
}

func (o Operator) saveClaim(ctx context.Context, claim ticketClaim) error {
	claim.stored.Value, _ = json.Marshal(claim)
	saved, err := o.Store.SaveDocument(ctx, claim.stored)
	if err == nil && !saved {
		return errClaimed
	}
	return err
}

// release ignores a failure, since a claim expires anyway.
func (o Operator) release(ctx context.Context, claim ticketClaim) {
	claim.Until = time.Time{}
	_ = o.saveClaim(ctx, claim)
}

// describeTicket masks the texts even for an operator who may see them, since others will read the ticket.
func (o Operator) describeTicket(ctx context.Context, g es.Group) (tasks.Ticket, error) {
	inGroup := p.Filter{p.Is(p.GroupID, g.ID)}
	first, err := o.Store.Find(ctx, p.Query{Filter: inGroup, OrderBy: p.FailedAt, Limit: 1, Content: true})
	tallies, errCount := o.Store.Count(ctx, p.CountQuery{Filter: inGroup})
	if err := cmp.Or(err, errCount); err != nil {
		return tasks.Ticket{}, err
	}
	ticket := o.Tickets.Factory.Ticket(g)
	ticket.Errors, ticket.Message = tallies[0].Count, o.As(access.Principal{}).maskGroup(g).Title
	for _, e := range first {
		failure := o.Masker.Error(e).Failure
		ticket.Message = text.Cut(cmp.Or(failure.Message, failure.Description), 2000)
	}
	return ticket, nil
}

func (o Operator) askTracker(ctx context.Context, ticket tasks.Ticket) (number string, err error) {
	ctx, cancel := context.WithTimeout(ctx, trackerTimeout)
	defer cancel()
	panicked := jobs.Guard(o.Log, "tracker", func() { number, err = o.Tickets.Tracker.CreateTicket(ctx, ticket) })
	number = Trim(number)
	if err = cmp.Or(panicked, err); err == nil && number == "" {
		err = errors.New("the tracker named no ticket")
	}
	return text.Cut(number, maxTicket), err
}

// recordTicket returns the group's ticket, which is another if an operator has entered one meanwhile.
func (o Operator) recordTicket(ctx context.Context, g es.Group, number string) (string, error) {
	entry := o.auditEntry(es.ActionCreateTicket, es.Error{}, number)
	entry.GroupID, entry.Service = g.ID, g.Service
	for {
		g.Ticket, g.EditedVersion = cmp.Or(g.Ticket, number), g.Version+1
		updated, err := o.Store.Update(ctx, p.Batch{Groups: []es.Group{g}, Audit: []es.AuditEntry{entry}})
		if err != nil || len(updated) > 0 {
			return g.Ticket, err
		}
		g, err = o.loadGroup(ctx, g.ID, access.EditGroups)
		if err != nil {
			return "", err
		}
	}
}
