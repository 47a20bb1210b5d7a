// Package housekeeping deletes errors that were dealt with long ago.
package housekeeping

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// batchSize keeps each transaction short, since intake waits for it.
const batchSize = 500

// Keeper deletes final errors once they have been resolved for Retention.
type Keeper struct {
	Store     persistence.Purger
	Retention time.Duration
	Now       func() time.Time
	Log       *zap.Logger
}

// Run deletes all that has expired.
func (k Keeper) Run(ctx context.Context) error {
	expired := persistence.Query{OrderBy: persistence.ResolvedAt, Limit: batchSize, Filter: persistence.Filter{
		persistence.Is(persistence.State, errorstate.StatesWhere(errorstate.State.Final)...),
		persistence.Until(persistence.ResolvedAt, k.Now().Add(-k.Retention)),
	}}
	for total := 0; ; {
		n, err := k.Store.Purge(ctx, expired)
		if total += n; err != nil || n < batchSize {
			if total > 0 {
				k.Log.Info("deleted expired errors", zap.Int("errors", total))
			}
			return err
		}
	}
}
