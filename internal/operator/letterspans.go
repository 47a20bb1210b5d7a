package operator

import (
	"cmp"
	"context"
	"slices"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/database"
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

func (s spans) has(letter es.Record) bool {
	return slices.ContainsFunc(s, func(s span) bool {
		return s.Partition == letter.Partition && s.From <= letter.Offset && letter.Offset < s.To
	})
}

// handledLettersDocument names the document with the dead letters that were reactivated or dismissed.
// The name holds the topic's id, since a recreated topic starts its offsets again.
func (b *Backend) handledLettersDocument(ctx context.Context) (string, error) {
	id, err := b.Cluster.TopicID(ctx, b.DeadLetterTopic)
	if err != nil {
		return "", brokerRefusal(err)
	}
	return "dead-letters " + b.DeadLetterTopic + " " + id, nil
}

func (b *Backend) waitingLetters(ctx context.Context) (waiting spans, err error) {
	bounds, err := b.Cluster.Bounds(ctx, b.DeadLetterTopic)
	if err != nil {
		return nil, brokerRefusal(err)
	}
	name, err := b.handledLettersDocument(ctx)
	if err != nil {
		return nil, err
	}
	handled, err := database.LoadDocument[spans](ctx, b.Store, name)
	if err != nil {
		return nil, err
	}
	for i, partition := range bounds {
		rest := span{int32(i), partition.Oldest, partition.End}
		for _, gap := range handled {
			// A run past the end stems from before the topic was recreated, on a Kafka too old for topic ids.
			if gap.Partition == rest.Partition && gap.To > rest.From && gap.To <= rest.To {
				waiting = append(waiting, span{rest.Partition, rest.From, max(gap.From, rest.From)})
				rest.From = gap.To
			}
		}
		waiting = append(waiting, rest)
	}
	return waiting, nil
}

func (b *Backend) markHandled(ctx context.Context, letters ...es.Record) error {
	name, err := b.handledLettersDocument(ctx)
	if err != nil {
		return err
	}
	_, err = database.ChangeDocument(ctx, b.Store, name, func(handled *spans) (bool, error) {
		all := slices.Concat(*handled, mapped(letters, func(r es.Record) span { return span{r.Partition, r.Offset, r.Offset + 1} }))
		slices.SortFunc(all, func(a, b span) int { return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.From, b.From)) })
		var merged spans
		for _, next := range all {
			if last := len(merged) - 1; last >= 0 && merged[last].Partition == next.Partition && merged[last].To >= next.From {
				merged[last].To = max(merged[last].To, next.To)
			} else {
				merged = append(merged, next)
			}
		}
		*handled = merged
		return len(letters) > 0, nil
	})
	return err
}
