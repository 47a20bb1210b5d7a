package operator

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// Approval says what a second user must approve.
type Approval struct {
	// Of has any of edit, erase and bulk. The last covers operations on more than BulkSize errors.
	Of       []string
	BulkSize int
}

// Covers reports whether an action on this many errors needs approval.
func (a Approval) Covers(action es.Action, errors int) bool {
	of := func(what string) bool { return slices.Contains(a.Of, what) }
	return of("edit") && action == es.ActionEditAndResend || of("erase") && action == es.ActionErase || of("bulk") && errors > a.BulkSize
}

// Proposed is the error of an action that was not carried out, but has become an operation that waits for approval.
// It is an error so that no caller can take the action for done.
type Proposed struct{ Operation }

func (p *Proposed) Error() string { return fmt.Sprintf("proposal %s waits for approval", p.ID) }

// proposeOne proposes an action on one error. It has no waves and no rate, as the action itself would not.
func (o Operator) proposeOne(ctx context.Context, e es.Error, r OperationRequest) error {
	r.Filter, r.Confirmed = url.Values{"id": {e.ID.String()}, "state": {"all"}}, true
	r.Rate, r.Guarded, r.IncludeOvertaken = new(0), new(false), new(true)
	op, err := o.Prepare(ctx, r)
	if err != nil {
		return err
	}
	return &Proposed{op}
}

// CheckListSize refuses a list of errors that would need approval as an operation.
func (o Operator) CheckListSize(errors int) error {
	if o.Approval.Covers("", errors) {
		return Refuse(Forbidden, "More than %d errors at once need a second user's approval. Use /api/v1/operations.", o.Approval.BulkSize)
	}
	return nil
}

// identities returns all that the operator is known by, since two ways of signing in can give one person two names.
func (o Operator) identities() []string {
	all := []string{"name " + strings.ToLower(strings.TrimSpace(text.Name(o.Name)))}
	if o.Identity.Subject != "" {
		all = append(all, "subject "+o.Identity.Subject)
	}
	if o.Identity.ExtID != "" {
		all = append(all, "name "+strings.ToLower(o.Identity.ExtID))
	}
	return all
}

func (o Operator) isAuthor(op es.Operation) bool {
	isOwn := func(identity string) bool { return slices.Contains(op.Authors, identity) }
	return slices.ContainsFunc(o.identities(), isOwn) || strings.EqualFold(op.User, text.Name(o.Name))
}

// runOrPropose lets an operation run, or else makes it a proposal. before is what it was until this command.
// An approval holds only for the terms that it was given for.
func (o Operator) runOrPropose(op *es.Operation, before es.Operation, command es.Action) es.AuditEntry {
	sameTerms := op.Reason == before.Reason && op.Rate == before.Rate &&
		op.Guard.Tolerance == before.Guard.Tolerance && op.IncludeOvertaken == before.IncludeOvertaken
	o.operation.ID, op.State = op.ID, es.OperationRunning
	if op.Total > 0 && o.Approval.Covers(op.Action, op.Total-op.Retries) && (op.ApprovedBy == "" || !sameTerms) {
		op.State, op.ApprovedBy, op.Authors = es.OperationProposed, "", union(slices.Clone(op.Authors), o.identities())
		entry := o.commandEntry(command, *op)
		entry.Action = es.ActionPropose
		return entry
	}
	return o.commandEntry(command, *op)
}
