package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// spans are runs of offsets on the dead letter topic, in order. To is the first offset after a run.
type spans []span

type span struct {
	Partition int32
	From, To  int64
}

func (s spans) count() (n int64) {
	for _, span := range s {
		n += span.To - span.From
	}
	return n
}

// settledLetters returns the dead letters that were reactivated or dismissed.
func (d *Desk) settledLetters(ctx context.Context) (p.Document, spans, error) {
	var settled spans
	document, err := d.Store.Document(ctx, "dead-letters "+d.DeadLetterTopic)
	if err == nil && document.Version > 0 {
		err = json.Unmarshal(document.Value, &settled)
	}
	return document, settled, err
}

func (d *Desk) waitingLetters(ctx context.Context) (waiting spans, err error) {
	_, settled, err := d.settledLetters(ctx)
	if err != nil {
		return nil, err
	}
	bounds, err := d.Cluster.Bounds(ctx, d.DeadLetterTopic)
	if err != nil {
		return nil, kafkaProblem(err)
	}
	for i, b := range bounds {
		rest := span{int32(i), b.Oldest, b.End}
		for _, gap := range settled {
			// A run past the end stems from before the topic was made anew.
			if gap.Partition == rest.Partition && gap.To > rest.From && gap.To <= rest.To {
				waiting, rest.From = append(waiting, span{rest.Partition, rest.From, max(gap.From, rest.From)}), gap.To
			}
		}
		waiting = append(waiting, rest)
	}
	return waiting, nil
}

func (d *Desk) markLetter(ctx context.Context, letter es.Record) error {
	for {
		document, settled, err := d.settledLetters(ctx)
		if err != nil {
			return err
		}
		settled = append(settled, span{letter.Partition, letter.Offset, letter.Offset + 1})
		slices.SortFunc(settled, func(a, b span) int { return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.From, b.From)) })
		merged := settled[:1]
		for _, next := range settled[1:] {
			if last := &merged[len(merged)-1]; last.Partition == next.Partition && last.To >= next.From {
				last.To = max(last.To, next.To)
			} else {
				merged = append(merged, next)
			}
		}
		if document.Value, err = json.Marshal(merged); err != nil {
			return err
		}
		if saved, err := d.Store.SaveDocument(ctx, document); saved || err != nil {
			return err
		}
	}
}
