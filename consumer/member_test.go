package consumer_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/consumer/pollerror"
)

func TestStopReturnsAnErrorOfTheWholeClient(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	config := consumer.Config{
		Kafka: consumer.Kafka{Brokers: broker.ListenAddrs()}, Group: "billing", Topics: []string{"missing"}, ErrorTopic: "failed",
		Logger: zap.NewNop(), PollErrors: pollerror.Stop{},
	}
	handler := func(context.Context, *sarama.ConsumerMessage) error { return nil }
	err = consumer.Run(t.Context(), config, handler)
	stopped, _ := errors.AsType[*pollerror.Error](err)
	if !errors.Is(err, sarama.ErrUnknownTopicOrPartition) || stopped.Topic != "" || stopped.Attempt != 1 {
		t.Errorf("Run returned %#v", err)
	}
	if _, err := consumer.Wrap(config, handler); err == nil || !strings.Contains(err.Error(), "Config.PollErrors") {
		t.Errorf("Wrap, which cannot follow a strategy, returned %v", err)
	}
}
