package operator

import (
	"context"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// AuditEntry is something that an operator did.
type AuditEntry struct {
	ID          uuid.UUID   `json:"id"`
	ErrorID     uuid.UUID   `json:"errorId,omitzero"`
	GroupID     uuid.UUID   `json:"groupId,omitzero"`
	OperationID uuid.UUID   `json:"operationId,omitzero"`
	Service     string      `json:"service,omitempty"`
	Action      es.Action   `json:"action"`
	User        string      `json:"user"`
	Identity    es.Identity `json:"-"`
	Detail      string      `json:"detail,omitempty"`
	At          time.Time   `json:"at"`
}

// AuditPage lists entries, newest first.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	Next    string       `json:"next,omitempty"`
}

func (o Operator) auditEntry(action es.Action, e es.Error, detail string) es.AuditEntry {
	return es.AuditEntry{
		ID: uuid.Must(uuid.NewV7()), ErrorID: e.ID, OperationID: o.operation, Service: e.Failure.Service,
		Action: action, User: text.Name(o.Name), Identity: o.Identity, Detail: text.Clean(detail), At: o.Now(),
	}
}

// audit stores one entry. Call it before content is shown, so that no view goes unrecorded.
func (o Operator) audit(ctx context.Context, action es.Action, e es.Error, detail string) error {
	_, err := o.Store.Add(ctx, p.Batch{Audit: []es.AuditEntry{o.auditEntry(action, e, detail)}})
	return err
}

// Audit returns a page of the whole trail.
func (o Operator) Audit(ctx context.Context, page Paging) (AuditPage, error) {
	scope, err := o.scope(access.View)
	if err != nil {
		return AuditPage{}, err
	}
	query, err := page.query(scope, p.ID, true)
	if err != nil {
		return AuditPage{}, err
	}
	entries, err := o.findAudit(ctx, query)
	entries, next := cutPage(entries, query, func(e AuditEntry) p.Cursor { return p.Cursor{ID: e.ID} })
	return AuditPage{entries, next}, err
}

func (o Operator) findAudit(ctx context.Context, query p.Query) ([]AuditEntry, error) {
	entries, err := o.Store.FindAudit(ctx, query)
	return mapped(entries, func(e es.AuditEntry) AuditEntry {
		e.Detail = o.maskText(e.Detail, e.Service)
		return AuditEntry(e)
	}), err
}
