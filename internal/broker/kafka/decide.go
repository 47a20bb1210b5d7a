package kafka

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/jobs"
)

// shortestDelay keeps any strategy from spinning.
const shortestDelay = 100 * time.Millisecond

var clientPosition = pollerror.Position{Partition: -1, Offset: -1}

type topicPartition struct {
	topic     string
	partition int32
}

// decidedError is a poll error with the strategy's decision. It is also the cause with which a client is given up.
type decidedError struct {
	pollerror.Decision
	err *pollerror.Error
}

func (d *decidedError) Error() string { return d.err.Error() }

// decide asks the strategy.
func (m *member) decide(ctx context.Context, err *pollerror.Error) *decidedError {
	at := topicPartition{err.Topic, err.Partition}
	before, _ := m.attempts.LoadOrStore(at, 0)
	err.Attempt = before.(int) + 1
	m.attempts.Store(at, err.Attempt)
	m.Log.Warn("cannot consume", zap.Strings("topics", m.Topics), zap.Int("attempt", err.Attempt), zap.Error(err))
	m.Handler.FetchFailed(ctx, err.Topic, err.Partition, err.Unreadable, err)
	decision := &decidedError{pollerror.Retry{}.Decide(ctx, err), err}
	// It gets a copy, so that nothing it does can move what is skipped.
	_ = jobs.Guard(m.Log, "poll-error strategy", func() { decision.Decision = m.Strategy.Decide(ctx, new(*err)) })
	decision.Delay = max(decision.Delay, shortestDelay)
	return decision
}

// recovered tells the handler and the strategy, if they were told of an error there.
func (m *member) recovered(at pollerror.Position) {
	if _, failed := m.attempts.LoadAndDelete(topicPartition{at.Topic, at.Partition}); failed {
		m.Handler.FetchRecovered(at.Topic, at.Partition)
		_ = jobs.Guard(m.Log, "poll-error strategy", func() { m.Strategy.Reset(at) })
	}
}

// report hands the error on if the decision says so, and reports false if that failed.
func (m *member) report(ctx context.Context, decision *decidedError, topicID string) bool {
	var err error
	switch e := decision.err; {
	case !decision.Report:
	case decision.Handler != nil:
		if panicked := jobs.Guard(m.Log, "poll-error handler", func() { err = decision.Handler(ctx, new(*e)) }); panicked != nil {
			err = panicked
		}
	case e.Unreadable:
		err = m.Handler.Report(ctx, fmt.Sprintln(m.ID, e.Topic, topicID, e.Partition, e.Offset, e.End), e)
	}
	if err != nil && ctx.Err() == nil {
		m.Log.Error("the poll-error handler failed, so nothing is skipped", zap.Error(err))
	}
	return err == nil
}
