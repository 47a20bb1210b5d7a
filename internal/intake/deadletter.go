package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
)

type rejection struct {
	record errorstate.Record
	// kind is the cause for logs and metrics, where the reason could quote the record.
	kind   string
	reason error
}

// sendToDeadLetterTopic writes the records to the dead letter topic. It fails only with a Stall, or if ctx ends first.
func (in *Intake) sendToDeadLetterTopic(ctx context.Context, letters []rejection, mayStall bool) error {
	if len(letters) == 0 {
		return nil
	}
	if in.Leave != nil {
		for i, letter := range letters {
			letters[i].record = in.Leave(letter.record)
			letters[i].reason = fmt.Errorf("%w. It stays on the queue %s", letter.reason, letter.record.Topic)
		}
	}
	if in.Triage.ObserveOnly || in.Leave != nil {
		return in.retry(ctx, theDatabase, func() error { return in.add(ctx, in.asErrors(letters), true) })
	}
	if mayStall {
		unsent, _ := in.sendDeadLetters(ctx, letters)
		if len(unsent) == len(letters) { // or those that were sent would be sent again
			first := slices.MinFunc(letters, func(a, b rejection) int { return cmp.Compare(a.record.Offset, b.record.Offset) })
			return cmp.Or[error](ctx.Err(), broker.Stall{Offset: first.record.Offset})
		}
		if letters = unsent; len(letters) == 0 {
			return nil
		}
	}
	return in.retry(ctx, theDeadLetterTopic, func() (err error) {
		letters, err = in.sendDeadLetters(ctx, letters)
		return err
	})
}

// asErrors shows the records among the errors, where they go to no dead letter topic.
func (in *Intake) asErrors(letters []rejection) (reports []report) {
	for _, letter := range letters {
		a := arrival{record: letter.record}
		// With an id of its own, it does not stand in the way of the report that a later reading makes of the record.
		a.ID = "unreadable " + identity.Report("", in.Triage.Cluster, letter.record).String()
		a.Format, a.Original.Record, a.Original.Cluster = "unreadable", letter.record, in.Triage.Cluster
		a.Failure = errorstate.Failure{Service: letter.record.Topic, Code: "UNREADABLE", Message: letter.reason.Error()}
		if letter.kind == "rejected" {
			a.Original.Key, a.Original.Value, a.Original.Headers, a.Original.Incomplete = nil, nil, nil, true
		}
		reports = append(reports, in.Triage.prepare(a))
	}
	return reports
}

func (in *Intake) sendDeadLetters(ctx context.Context, letters []rejection) (unsent []rejection, problem error) {
	main, records := in.Clusters[""], make([]errorstate.Record, len(letters))
	for i, letter := range letters {
		records[i] = NewDeadLetter(letter.record, in.Triage.Cluster, letter.reason.Error())
	}
	for i, result := range main.Send(ctx, in.DeadLetterTopic, records) {
		letter, err := letters[i], result.Err
		if broker.TooLarge(err) {
			reference := NewDeadLetterReference(letter.record, in.Triage.Cluster, letter.reason.Error())
			err = main.Send(ctx, in.DeadLetterTopic, []errorstate.Record{reference})[0].Err
		}
		if err != nil {
			unsent, problem = append(unsent, letter), err
			continue
		}
		in.Metrics.DeadLetter(letter.kind)
		from := letter.record
		in.Log.Warn("sent a record to the dead letter topic",
			zap.String("reason", letter.kind), zap.Bool("referenceOnly", result.Err != nil),
			zap.String("topic", from.Topic), zap.Int32("partition", from.Partition), zap.Int64("offset", from.Offset))
	}
	return unsent, problem
}
