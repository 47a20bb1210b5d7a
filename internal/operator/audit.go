package operator

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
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
	// Operation is set for a command in the list of the whole trail.
	Operation *OperationSummary `json:"operation,omitempty"`
}

// OperationSummary says what an operation does, and to how many errors.
type OperationSummary struct {
	Action es.Action `json:"action"`
	Total  int       `json:"total"`
}

// AuditPage lists entries, newest first.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	Next    string       `json:"next,omitempty"`
}

func (o Operator) auditEntry(action es.Action, e es.Error, detail string) es.AuditEntry {
	if o.operation.ApprovedBy != "" {
		detail = strings.TrimSpace(detail + " (approved by " + o.operation.ApprovedBy + ")")
	}
	return es.AuditEntry{
		ID: uuid.Must(uuid.NewV7()), ErrorID: e.ID, OperationID: o.operation.ID, Service: e.Failure.Service,
		Action: action, User: text.Name(o.Name), Identity: o.Identity, Detail: text.Clean(detail), At: o.Now(),
	}
}

// audit stores one entry. Call it before content is shown, so that no view goes unrecorded.
func (o Operator) audit(ctx context.Context, action es.Action, e es.Error, detail string) error {
	_, err := o.Store.Add(ctx, p.Batch{Audit: []es.AuditEntry{o.auditEntry(action, e, detail)}})
	return err
}

func (o Operator) findAudit(ctx context.Context, query p.Query) ([]AuditEntry, error) {
	entries, err := o.Store.FindAudit(ctx, query)
	return mapped(entries, func(e es.AuditEntry) AuditEntry {
		return AuditEntry{
			ID: e.ID, ErrorID: e.ErrorID, GroupID: e.GroupID, OperationID: e.OperationID, Service: e.Service,
			Action: e.Action, User: e.User, Identity: e.Identity, Detail: o.maskText(e.Detail, e.Service), At: e.At,
		}
	}), err
}

// whoLastActed returns a sentence for the end of a refusal, about the latest entry that meets the conditions. It is empty if none is found.
func (o Operator) whoLastActed(ctx context.Context, conditions ...p.Condition) string {
	entries, _ := o.Store.FindAudit(ctx, p.Query{Filter: conditions, Descending: true, Limit: 1})
	if len(entries) == 0 {
		return ""
	}
	e := entries[0]
	did := strings.Replace(PastTense(e.Action), "a dead letter", "it", 1)
	if e.ErrorID != uuid.Nil {
		did += " it"
	}
	return fmt.Sprintf(" %s %s %s.", e.User, did, ago(o.Now().Sub(e.At)))
}

// ago needs no time zone, which only the browser knows.
func ago(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return "just now"
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f minutes ago", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f hours ago", d.Hours())
	}
	return fmt.Sprintf("%.0f days ago", d.Hours()/24)
}

// AuditedActions returns all that the trail records, each with the words that follow its user's name.
func AuditedActions() map[es.Action]string {
	all := map[es.Action]string{
		es.ActionEditAndResend:        "edited and resent",
		es.ActionViewMessage:          "viewed the message",
		es.ActionSearchPayloads:       "searched payloads",
		es.ActionExport:               "exported",
		es.ActionEditGroup:            "edited the problem",
		es.ActionCreateTicket:         "created the ticket",
		es.ActionStartOperation:       "started the operation",
		es.ActionPauseOperation:       "paused the operation",
		es.ActionResumeOperation:      "resumed the operation",
		es.ActionCancelOperation:      "cancelled the operation",
		es.ActionHaltOperation:        "halted the operation",
		es.ActionPropose:              "proposed",
		es.ActionApprove:              "approved",
		es.ActionReject:               "rejected",
		es.ActionCreateRule:           "made a rule",
		es.ActionEndRule:              "ended a rule",
		es.ActionMerge:                "merged in",
		es.ActionUnmerge:              "unmerged",
		es.ActionEndHold:              "ended a hold",
		es.ActionPauseResends:         "paused automatic resends",
		es.ActionEndPause:             "ended a pause",
		es.ActionViewDeadLetter:       "viewed a dead letter",
		es.ActionReactivateDeadLetter: "reactivated a dead letter",
		es.ActionDismissDeadLetter:    "dismissed a dead letter",
		es.ActionAcknowledgeLoss:      "acknowledged a loss",
	}
	for _, a := range Actions() {
		all[a.Name] = a.Past
	}
	return all
}

// PastTense returns the words for an entry's action.
func PastTense(name es.Action) string { return cmp.Or(AuditedActions()[name], string(name)) }
