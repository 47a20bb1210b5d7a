package deletion

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// batchSize keeps each transaction short, since intake waits for it.
const batchSize = 500

// Housekeeper deletes final errors once they have been resolved for Retention, unless their resend is still waiting.
type Housekeeper struct {
	Store     p.Purger
	Retention time.Duration
	Now       func() time.Time
	Log       *zap.Logger
}

// Run deletes all that has expired.
func (k Housekeeper) Run(ctx context.Context) error {
	expiry := k.Now().Add(-k.Retention)
	operations := func(before time.Time, states ...errorstate.OperationState) error {
		expired := p.Filter{p.Is(p.State, states...), p.Until(p.UpdatedAt, before)}
		return k.purge(ctx, "operations", k.Store.PurgeOperations, p.Query{Limit: 1, Filter: expired})
	}
	return errors.Join(
		k.purge(ctx, "errors", k.Store.Purge, p.Query{OrderBy: p.ResolvedAt, Limit: batchSize, Filter: p.Filter{
			p.Is(p.State, errorstate.StatesWhere(errorstate.State.Final)...), p.Until(p.ResolvedAt, expiry),
			{Field: p.Outcome, Comparison: p.OtherThan, Values: []any{errorstate.OutcomeWaiting}},
		}}),
		k.purge(ctx, "audit entries", k.Store.PurgeAudit, p.Query{Limit: batchSize, Filter: p.Filter{
			p.Is(p.ErrorID, uuid.Nil), p.Until(p.CreatedAt, expiry),
		}}),
		operations(expiry, errorstate.OperationFinished, errorstate.OperationCancelled, errorstate.OperationProposed),
		operations(k.Now().Add(-time.Hour), errorstate.OperationUnconfirmed),
	)
}

func (k Housekeeper) purge(ctx context.Context, what string, purge func(context.Context, p.Query) (int, error), expired p.Query) error {
	for total := 0; ; {
		n, err := purge(ctx, expired)
		total += n
		if err != nil || n < expired.Limit {
			if total > 0 {
				k.Log.Info("deleted expired "+what, zap.Int("count", total))
			}
			return err
		}
	}
}
