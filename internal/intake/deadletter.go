package intake

import (
	"context"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/deadletter"
	"github.com/ehs/ehs/internal/kafka"
)

type deadLetter struct {
	record errorstate.Record
	// kind is the cause for logs and metrics, where the reason could quote the record.
	kind   string
	reason error
}

// bury writes the records to the dead letter topic. It fails only if ctx ends first.
func (in *Intake) bury(ctx context.Context, letters []deadLetter) error {
	if len(letters) == 0 {
		return nil
	}
	return in.waitOut(ctx, "the dead letter topic", func() (err error) {
		letters, err = in.sendDeadLetters(ctx, letters)
		return err
	})
}

func (in *Intake) sendDeadLetters(ctx context.Context, letters []deadLetter) (unsent []deadLetter, problem error) {
	records := make([]errorstate.Record, len(letters))
	for i, letter := range letters {
		records[i] = deadletter.Whole(letter.record, letter.reason.Error())
	}
	for i, result := range in.Cluster.Send(ctx, in.DeadLetterTopic, records) {
		letter, err := letters[i], result.Err
		if kafka.TooLarge(err) {
			reference := deadletter.Reference(letter.record, letter.reason.Error())
			err = in.Cluster.Send(ctx, in.DeadLetterTopic, []errorstate.Record{reference})[0].Err
		}
		if err != nil {
			unsent, problem = append(unsent, letter), err
			continue
		}
		in.Metrics.DeadLetter(letter.kind)
		in.Log.Warn("sent a record to the dead letter topic", zap.String("reason", letter.kind), zap.Bool("referenceOnly", result.Err != nil),
			zap.String("topic", letter.record.Topic), zap.Int32("partition", letter.record.Partition), zap.Int64("offset", letter.record.Offset))
	}
	return unsent, problem
}
