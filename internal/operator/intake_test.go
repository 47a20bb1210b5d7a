package operator

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/ehs/ehs/internal/broker"
)

// frozenCluster takes requests and answers none.
type frozenCluster struct{ broker.Cluster }

func (frozenCluster) Bounds(ctx context.Context, _ string) ([]broker.Bounds, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestTheLagIsUnknownAsSoonAsKafkaIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.backend.IntakeLag = func() *int64 { return new(int64(0)) }
		for cluster, want := range map[broker.Cluster][]any{
			f.broker: {new(int64(0)), false}, frozenCluster{f.broker}: {(*int64)(nil), true},
		} {
			f.backend.Cluster = cluster
			overview, err := f.admin.Overview(t.Context(), "", "")
			f.ok(err)
			status, err := f.admin.IntakeStatus(t.Context())
			f.ok(err)
			f.equal("the overview", []any{overview.IntakeLag, overview.KafkaSilent}, want)
			f.equal("intake", []any{status.Lag, status.KafkaSilent}, want)
		}
	})
}
