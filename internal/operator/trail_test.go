package operator

import (
	"fmt"
	"testing"
	"time"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
)

// trail returns the user and the action of each matching entry, from all pages.
func (f *fixture) trail(o Operator, q AuditQuery) []string {
	f.Helper()
	all := []string{}
	for paging, more := (Paging{Limit: "2"}), true; more; more = paging.Cursor != "" {
		page, err := o.Audit(f.Context(), q, paging)
		f.ok(err)
		all = append(all, mapped(page.Entries, func(e AuditEntry) string { return e.User + " " + string(e.Action) })...)
		paging.Cursor = page.Next
	}
	return all
}

func TestTheAuditTrailFoldsOperationsAndFilters(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	mail := f.add(ofService("mail"), func(e *es.Error) { e.Event.Key = []byte("secret-1") })
	f.ok(errOf(f.named("Bob Meier").Act(ctx, es.ActionResend, mail.ID, "")))
	f.now = f.now.Add(time.Hour)
	f.add(func(e *es.Error) { e.Event.Key = []byte("order-7") })
	f.add()
	op := f.run(f.draft(f.admin, es.ActionClose, ""), "start", Terms{Reason: "obsolete"})
	const resent, started, closed = "Bob Meier resend", "anna start-operation", "anna close"
	for q, want := range map[AuditQuery][]string{
		{}:                               {closed, closed, started, resent},
		{Fold: true}:                     {started, resent},
		{Fold: true, User: " bob "}:      {resent},
		{Fold: true, Action: "Close"}:    {started},
		{Fold: true, Action: "resend"}:   {resent},
		{Action: "close"}:                {closed, closed},
		{Fold: true, Service: "Billing"}: {started},
		{Service: "mail"}:                {resent},
		{Service: "ail"}:                 {},
		{Fold: true, Message: "order-7"}: {closed},
		{Message: mail.ID.String()}:      {resent},
		{Message: "secret-1"}:            {resent},
		{Fold: true, From: "30m"}:        {started},
		{To: "2026-03-01 12:00Z"}:        {resent},
		{Operation: op.ID.String()}:      {closed, closed, started},
	} {
		f.equal(fmt.Sprintf("%+v", q), f.trail(f.admin, q), want)
	}
	f.equal("by a masked key", f.trail(f.asAllBut(access.Unmask), AuditQuery{Message: "secret-1"}), []string{})
	for _, q := range []AuditQuery{{Action: "delete"}, {From: "soon"}, {Operation: "7"}} {
		f.refused(fmt.Sprintf("%+v", q), errOf(f.admin.Audit(ctx, q, Paging{})), Invalid)
	}
	f.says("a stale action", errOf(f.admin.Act(ctx, es.ActionClose, mail.ID, "late")), "Bob Meier resent it 60 minutes ago.")
}

func TestAFoldedOperationIsFoundAtAnyTimeThatItRan(t *testing.T) {
	testReplay(t, billing(12), func(r *replay) {
		r.now = r.now.Add(time.Hour)
		r.consumeAll()
		r.now = r.now.Add(time.Hour)
		during := AuditQuery{Fold: true, Action: "resend", From: "90m", To: "30m"}
		r.equal("while it ran", r.trail(r.admin, during), []string{"anna start-operation"})
		r.equal("afterwards", r.trail(r.admin, AuditQuery{Fold: true, From: "30m"}), []string{})
	})
}
