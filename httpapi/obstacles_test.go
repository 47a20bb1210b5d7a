package httpapi_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/operator"
)

func TestALimitedPrincipalLearnsWhyIntakeIsNotReadingButNotWhere(t *testing.T) {
	t.Parallel()
	gone, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	far := ehs.Cluster{Name: "far", Kafka: ehs.Kafka{Brokers: gone.ListenAddrs()}}
	gone.Close()
	anna := start(t, ehs.WithCluster(far)).as("anna", grant("billing", access.View))
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); jobs.Sleep(t.Context(), 25*time.Millisecond) {
		overview := read[operator.Overview](anna, "GET /overview", "")
		if overview.IntakeReading {
			t.Fatalf("intake is said to read: %+v", overview)
		}
		if o := overview.IntakeObstacles[0]; o.Cause == "unreachable" {
			if o.Advice == "" || o.Cluster+o.Topic+o.Detail != "" {
				t.Errorf("got %+v", o)
			}
			return
		}
	}
	t.Error("the obstacle does not show")
}
