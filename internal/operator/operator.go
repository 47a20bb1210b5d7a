// Package operator holds what an operator can see and do. The API and the UI
// are thin layers over it, so permissions, masking and auditing are all here.
package operator

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Store is what operators need of a persistence.Store.
type Store interface {
	resending.Store
	p.Adder
	p.Operations
	p.Erasures
}

// Backend is what all operators share.
type Backend struct {
	Store  Store
	Sender *resending.Sender
	// Cluster is the main one, which has the dead letter topic.
	Cluster  broker.Cluster
	Masker   payload.Masker
	Payloads *payload.Renderer
	Tickets  Tickets
	Approval Approval
	Teams    Teams
	Grouper  grouping.Grouper
	Memory   jobs.Budget

	// Intakes are the clusters' error topics, the main cluster's first.
	Intakes         []ClusterIntake
	DeadLetterTopic string
	// LogURL and TicketURL are templates with {traceId} and {ticket}.
	LogURL, TicketURL string
	// SearchTime bounds a search that has to read messages.
	SearchTime time.Duration
	// OverdueTime is how long a resend may wait for its outcome before it is flagged.
	OverdueTime     time.Duration
	IntakeLag       func() *int64
	IntakeObstacles func() []intake.Obstacle
	Now             func() time.Time
	Log             *zap.Logger

	regressions sync.Map // of a group's id to its regression
	stretch     int      // in place of errorsPerStretch, if set
}

// Operator offers the use cases to one principal, within their permissions.
type Operator struct {
	*Backend
	access.Principal
	// operation is the bulk action that is being carried out, if any.
	operation es.Operation
	// recording, if set, lets a resend return before it is recorded. Whoever sets it waits for it.
	recording *errgroup.Group
}

// As returns the Operator for a principal.
func (b *Backend) As(principal access.Principal) Operator {
	return Operator{Backend: b, Principal: principal}
}

// Require fails unless the operator has each permission for some service.
func (o Operator) Require(permissions ...access.Permission) error {
	for _, permission := range permissions {
		if !o.Has(permission) {
			return Refuse(Forbidden, "This needs the permission %q, which %s lacks.", permission, o.Name)
		}
	}
	return nil
}

// scope returns the conditions that keep a query to the services for which the operator has the permissions.
func (o Operator) scope(permissions ...access.Permission) (filter p.Filter, err error) {
	for _, permission := range permissions {
		if services, all := o.Scope(permission); !all {
			filter = append(filter, p.Is(p.Service, services...))
		}
	}
	return filter, o.Require(permissions...)
}

// load returns one error, unmasked, if the operator has the permissions for it.
func (o Operator) load(ctx context.Context, id uuid.UUID, content bool, permissions ...access.Permission) (es.Error, error) {
	scope, err := o.scope(permissions...)
	if err != nil {
		return es.Error{}, err
	}
	errs, err := o.find(ctx, p.Query{Filter: append(scope, p.Is(p.ID, id)), Content: content})
	return one(errs, err, "error")
}

// find is how errors are read for an operator. It corrects the copies that v0.1.0 stored, as a resend does.
func (b *Backend) find(ctx context.Context, query p.Query) ([]es.Error, error) {
	errs, err := b.Store.Find(ctx, query)
	if err != nil || !query.Content {
		return errs, err
	}
	needed := 0
	for i, e := range errs {
		errs[i], needed = identity.CorrectStoredCopy(e), max(needed, payload.Memory(e.Event.Record))
	}
	if err := jobs.Hold(ctx, needed); err != nil { // they are decoded one at a time
		return nil, err
	}
	return errs, nil
}

func one[T any](found []T, err error, what string) (first T, _ error) {
	if err == nil && len(found) == 0 {
		err = notFound(what)
	}
	if err != nil {
		return first, err
	}
	return found[0], nil
}

// The limits on what operators type, in characters.
const (
	MaxReason = 1000
	MaxNotes  = grouping.MaxNotes
	MaxSearch = 1000
)

// These bound one read of errors from the Store: their number, and the size of their content.
const (
	batchSize    = 500
	maxReadBytes = 8 << 20
	scanBytes    = 1 << 20
)

// Trim returns what an operator typed without the spaces around it, and without bytes that are not text.
func Trim(s string) string { return strings.TrimSpace(text.Clean(s)) }

// CheckLength refuses a value with more characters than the limit.
func CheckLength(name, value string, limit int) error {
	if n := len([]rune(value)); n > limit {
		return invalid("The %s has %d characters; the limit is %d.", name, n, limit)
	}
	return nil
}

func mapped[From, To any](items []From, f func(From) To) []To {
	to := make([]To, len(items))
	for i, item := range items {
		to[i] = f(item)
	}
	return to
}

func idsOf(errs []es.Error) []uuid.UUID {
	return mapped(errs, func(e es.Error) uuid.UUID { return e.ID })
}
