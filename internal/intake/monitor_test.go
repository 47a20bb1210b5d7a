package intake

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/testkit/fakebroker"
)

func TestAPartitionWithoutALeaderStallsAndHidesNoOther(t *testing.T) {
	server, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "failed"))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	cluster := kafka.NewCluster(kafkaconfig.Config{Brokers: server.ListenAddrs()})
	defer cluster.Close()
	if err := cluster.Send(t.Context(), "failed", []errorstate.Record{{}})[0].Err; err != nil {
		t.Fatal(err)
	}
	server.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.ListOffsets}, Topic: "failed", Partitions: []int32{1}, Err: kerr.LeaderNotAvailable, Count: -1,
	})
	m := Monitor{
		SharedState: SharedState{Store: documents{}, Group: "ehs", Now: time.Now}, Clusters: broker.Clusters{"home": cluster},
		Topics: map[string]broker.Selection{"home": {Patterns: []string{"failed"}}},
	}
	measured, err := m.Measure(t.Context())
	stalls, _ := m.Stalls(t.Context())
	if !errors.Is(err, broker.ErrNoLeader) || len(measured) != 1 || len(stalls) != 2 || stalls[0].Unread != 1 ||
		!strings.Contains(stalls[1].Reason, "no leader") {
		t.Errorf("got %+v, %+v and %v", measured, stalls, err)
	}
}

// frozenCluster takes requests and answers none.
type frozenCluster struct{ broker.Cluster }

func (frozenCluster) Positions(ctx context.Context, _ string, _ ...string) (map[string]broker.GroupPosition, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestTheLastLagDoesNotOutlastAMeasurementThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fakebroker.New("failed")
		m := Monitor{
			SharedState: SharedState{Store: documents{}, Group: "ehs", Now: time.Now}, Clusters: broker.Clusters{"home": cluster},
			Topics: map[string]broker.Selection{"home": {Patterns: []string{"failed"}}},
		}
		if _, err := m.Measure(t.Context()); err != nil || m.Lag() == nil {
			t.Fatalf("the lag is %v: %v", m.Lag(), err)
		}
		m.Clusters["home"] = frozenCluster{cluster}
		time.AfterFunc(lagPatience+time.Second, func() {
			if lag := m.Lag(); lag != nil {
				t.Errorf("the lag is still %d", *lag)
			}
		})
		if _, err := m.Measure(t.Context()); err == nil {
			t.Error("the measurement did not fail")
		}
	})
}
