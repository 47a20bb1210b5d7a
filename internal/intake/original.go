package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/kafka"
)

// originalsPatience is how long a batch waits for its originals.
const originalsPatience = 30 * time.Second

// reference is a report that only says where its original lies.
type reference struct {
	record errorstate.Record
	event  failure.MessageProcessingFailedEvent
}

// restoreAll makes reports of the references. It fails only if ctx ends first.
func (in *Intake) restoreAll(ctx context.Context, references []reference) ([]report, error) {
	patient, cancel := context.WithTimeout(ctx, cmp.Or(in.patience, originalsPatience))
	defer cancel()
	// Partitions are read side by side, so that one that is out of reach does not use up the others' time.
	type source struct {
		topic     string
		partition int32
	}
	bySource := map[source][]*failure.MessageProcessingFailedEvent{}
	for i, r := range references {
		from := source{r.event.Original.Topic, r.event.Original.Partition}
		bySource[from] = append(bySource[from], &references[i].event)
	}
	var reads sync.WaitGroup
	for _, events := range bySource {
		reads.Go(func() {
			for _, event := range events {
				in.restore(patient, event)
			}
		})
	}
	reads.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	reports := make([]report, len(references))
	for i, r := range references {
		reports[i] = in.Triage.prepare(r.record, r.event)
	}
	return reports, nil
}

// restore reads the event's original. If that cannot be had before ctx ends, the event becomes incomplete.
func (in *Intake) restore(ctx context.Context, event *failure.MessageProcessingFailedEvent) {
	var original errorstate.Record
	obstacle := cmp.Or(in.Triage.Topics.Check(event.Original.Topic), ctx.Err())
	if obstacle == nil {
		_ = in.waitOut(ctx, "the original's topic", func() error {
			original, obstacle = in.Cluster.ReadOriginal(ctx, event.Original.Record)
			if errors.Is(obstacle, kafka.ErrGone) || kafka.Refused(obstacle) {
				return nil
			}
			return obstacle
		})
	}
	if obstacle != nil {
		event.Original.Incomplete = true
		event.Warnings = append(event.Warnings, fmt.Sprintf("The report held only a reference, and the original could not be read: %v.", obstacle))
		return
	}
	event.Original.Record = original
}
