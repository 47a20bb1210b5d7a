package sending

import (
	"context"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/persistence"
)

// SendDue resends until nothing is due, with a worker for each topic.
func (s *Sender) SendDue(ctx context.Context) error {
	return jobs.Drain(ctx, func() (topics []string, err error) {
		due, err := s.Store.Count(ctx, persistence.CountQuery{Filter: s.due(), By: []persistence.Field{persistence.Topic}})
		for _, tally := range due {
			topics = append(topics, tally.Values[0])
		}
		return topics, err
	}, func(topic string) { s.drain(ctx, topic) })
}

func (s *Sender) due() persistence.Filter {
	return persistence.Filter{persistence.Is(persistence.State, errorstate.TemporaryRetryPending), persistence.Until(persistence.DueAt, s.Now())}
}

func (s *Sender) drain(ctx context.Context, topic string) {
	for ctx.Err() == nil {
		query := persistence.Query{Filter: append(s.due(), persistence.Is(persistence.Topic, topic)), OrderBy: persistence.DueAt, Limit: 500}
		outcomes, err := s.Send(ctx, Request{Query: query})
		if err != nil {
			s.Log.Warn("cannot send due resends", zap.String("topic", topic), zap.Error(err))
		}
		if err != nil || len(outcomes) == 0 {
			return
		}
	}
}
