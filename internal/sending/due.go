package sending

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// A topic's batches start small and grow to fit these limits, since a message's size is known only once it is loaded.
const (
	firstBatch   = 16
	batchRecords = 500
	batchBytes   = 8 << 20
)

// SendDue resends until nothing is due. Each topic has a worker of its own, and
// topics that fall due meanwhile get one too, so one that hangs delays no other.
func (s *Sender) SendDue(ctx context.Context) error {
	working, finished := map[string]bool{}, make(chan string)
	look := time.NewTicker(time.Second)
	defer look.Stop()
	for {
		due, err := s.Store.Count(ctx, persistence.CountQuery{Filter: s.due(), By: []persistence.Field{persistence.Topic}})
		for _, tally := range due {
			if topic := tally.Values[0]; !working[topic] {
				working[topic] = true
				go func() {
					s.drain(ctx, topic)
					finished <- topic
				}()
			}
		}
		for waiting := true; waiting; {
			if len(working) == 0 {
				return err
			}
			select {
			case topic := <-finished:
				delete(working, topic)
			case <-look.C:
				waiting = ctx.Err() != nil
			}
		}
	}
}

func (s *Sender) due() persistence.Filter {
	return persistence.Filter{persistence.Is(persistence.State, errorstate.TemporaryRetryPending), persistence.Until(persistence.DueAt, s.Now())}
}

func (s *Sender) drain(ctx context.Context, topic string) {
	for limit := firstBatch; ctx.Err() == nil; {
		query := persistence.Query{Filter: append(s.due(), persistence.Is(persistence.Topic, topic)), OrderBy: persistence.DueAt, Limit: limit}
		outcomes, err := s.Send(ctx, query, nil)
		if err != nil {
			s.Log.Warn("cannot send due resends", zap.String("topic", topic), zap.Error(err))
		}
		if err != nil || len(outcomes) < limit {
			return
		}
		largest := 1
		for _, o := range outcomes {
			largest = max(largest, o.Error.Event.Size()+len(o.Error.Failure.StackTrace))
		}
		limit = max(1, min(4*limit, batchRecords, batchBytes/largest))
	}
}
