package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
)

// reportAll reports each value as a permanent failure of the group, which is its service's name too.
func (s *system) reportAll(group string, values ...string) []errorstate.Error {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: s.errorTopic, Value: []byte(value), Headers: []kgo.RecordHeader{
			{Key: "ehs-topic", Value: []byte(s.orders)}, {Key: "ehs-service", Value: []byte(group)},
			{Key: "ehs-group", Value: []byte(group)},
		}})
	}
	ok(s, franz(s.T, kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(s.Context(), records...).FirstErr())
	return s.awaitState(len(values), errorstate.Permanent)
}

func (in instance) awaitOutcome(t *testing.T, e errorstate.Error, outcome errorstate.Outcome, reason string) {
	t.Helper()
	await(t, fmt.Sprintf("the outcome %s, %q", outcome, reason), func() bool {
		var detail operator.Detail
		in.call(t, http.MethodGet, "/errors/"+e.ID.String(), &detail)
		return detail.Resend != nil && detail.Resend.Outcome == outcome && strings.Contains(detail.Resend.Reason, reason)
	})
}

func (in instance) preflight(t *testing.T, e errorstate.Error) operator.Destination {
	var preflight operator.Preflight
	in.call(t, http.MethodGet, "/errors/"+e.ID.String()+"/preflight", &preflight)
	return preflight.Destinations[0]
}

func TestOutcomesOnTheNewGroupProtocol(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	group, in := s.name+"-billing", s.serve("EHS_SETTLE_TIME=0", "EHS_SCHEDULE_OUTCOMES=200ms")
	errs := s.reportAll(group, "good", "bad", "later")
	java := s.newProtocolConsumer(group, s.orders)
	await(t, "the group to run", func() bool { return in.preflight(t, errs[0]).GroupState == "running" })
	if described, err := s.admin.DescribeConsumerGroups([]string{group}); err == nil && described[0].State == "Stable" {
		t.Error("the usual call sees the group, so this tests nothing new")
	}
	for i, outcome := range []errorstate.Outcome{errorstate.OutcomeConsumed, errorstate.OutcomeFailedAgain} {
		in.call(t, http.MethodPost, "/errors/"+errs[i].ID.String()+"/resend", nil)
		in.awaitOutcome(t, errs[i], outcome, "")
	}
	java.Stop(syscall.SIGTERM)
	in.call(t, http.MethodPost, "/errors/"+errs[2].ID.String()+"/resend", nil)
	in.awaitOutcome(t, errs[2], errorstate.OutcomeWaiting, "is down")
}

func TestAReplayOutlivesTheInstanceThatIsKilled(t *testing.T) {
	t.Parallel()
	const n = 10_000
	s := newSystem(t)
	group, settings := s.name+"-billing", []string{"EHS_SETTLE_TIME=0", "EHS_SCHEDULE_OUTCOMES=200ms"}
	first := s.serve(settings...)
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprint(i)
	}
	s.reportAll(group, values...)

	var mu sync.Mutex
	var running sync.WaitGroup
	received, deliveries, midway := map[string]bool{}, 0, make(chan struct{})
	t.Cleanup(running.Wait)
	running.Go(func() {
		config := consumer.Config{
			Kafka: consumer.Kafka{Brokers: []string{kafka.Addr}}, Group: group,
			Topics: []string{s.orders}, ErrorTopic: s.errorTopic, Logger: zap.NewNop(),
		}
		_ = consumer.Run(t.Context(), config, func(_ context.Context, m *sarama.ConsumerMessage) error {
			mu.Lock()
			defer mu.Unlock()
			received[string(m.Value)], deliveries = true, deliveries+1
			if deliveries == n/5 {
				close(midway)
			}
			return nil
		})
	})
	first.send(t, http.MethodPost, "/operations?all=true", `{"action": "resend", "rate": 0}`, nil)
	await(t, "the middle of a wave", func() bool {
		select {
		case <-midway:
			return true
		default:
			return false
		}
	})
	first.Stop(syscall.SIGKILL)

	second := s.serve(settings...)
	var page operator.OperationPage
	second.call(t, http.MethodGet, "/operations", &page)
	if page.Operations[0].Done == n {
		t.Fatal("the instance was killed too late")
	}
	// What it had leased waits for the lease's end.
	for done := 0; done < n; done = page.Operations[0].Outcomes.Consumed {
		await(t, "progress", func() bool {
			second.call(t, http.MethodGet, "/operations", &page)
			return page.Operations[0].Outcomes.Consumed > done
		})
	}
	await(t, "the operation's job to see the last outcomes", func() bool {
		second.call(t, http.MethodGet, "/operations", &page)
		return page.Operations[0].State != errorstate.OperationRunning
	})
	mu.Lock()
	defer mu.Unlock()
	if op := page.Operations[0]; op.State != errorstate.OperationFinished || op.Done != n || len(received) != n || deliveries > n+500 {
		t.Errorf("%d messages in %d deliveries, after %+v", len(received), deliveries, op)
	}
	t.Logf("%d deliveries of %d messages", deliveries, n)
}
