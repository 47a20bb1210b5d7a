package resending

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// A commit can pass a resend's offset although the group never processed it. These are the ways that show.

const topicReplaced = "Its topic was deleted and recreated, or replaced by a mirror, before the resend was known to be consumed."

func otherTopic(id, other string) bool { return id != "" && other != "" && id != other }

func (c *ConsumerStatus) between(partition int32, from, to int64) p.Filter {
	return append(c.waiting(), p.Is(p.ResendPartition, partition), p.From(p.ResendOffset, from), p.Until(p.ResendOffset, to-1))
}

// concludeRemoved gives up on resends whose offsets now belong to other records: the topic is a new one, or a partition was cut back.
func (w *Watcher) concludeRemoved(ctx context.Context, c *ConsumerStatus, position broker.GroupPosition) error {
	if c.TopicID == "" && position.TopicID != "" {
		// If the earliest went to this topic, so did the rest, which can be many. concludeLate finds the exceptions.
		earliest, err := w.earliestTopic(ctx, c)
		if err != nil {
			return err
		}
		if earliest == position.TopicID {
			c.TopicID = position.TopicID
		}
	}
	if position.TopicID != c.TopicID {
		replaced := otherTopic(c.TopicID, position.TopicID)
		if err := w.concludeOnOtherTopics(ctx, c, position.TopicID, replaced); err != nil {
			return err
		}
		if replaced {
			*c = ConsumerStatus{ConsumerKey: c.ConsumerKey}
		}
	}
	for partition, end := range position.Ends {
		if before := c.Ends[partition]; end < before {
			const note = "Its partition was cut back to before it, or recreated."
			if err := w.concludeUnknown(ctx, c.between(partition, end, before), note); err != nil {
				return err
			}
		}
	}
	c.TopicID, c.Ends = position.TopicID, position.Ends
	return nil
}

// earliestTopic returns the id of the topic that the earliest waiting resend went to, or "".
func (w *Watcher) earliestTopic(ctx context.Context, c *ConsumerStatus) (string, error) {
	earliest, err := w.Store.Find(ctx, p.Query{Filter: c.waiting(), OrderBy: p.ResentAt, Limit: 1})
	if len(earliest) == 0 {
		return "", err
	}
	return earliest[0].Resend.TopicID, err
}

func (w *Watcher) concludeOnOtherTopics(ctx context.Context, c *ConsumerStatus, topicID string, alsoWithoutID bool) error {
	return w.concludeEach(ctx, c.waiting(), func(e es.Error) (es.Outcome, string) {
		if otherTopic(e.Resend.TopicID, topicID) || e.Resend.TopicID == "" && alsoWithoutID {
			return es.OutcomeUnknown, topicReplaced
		}
		return es.OutcomeWaiting, ""
	})
}

// concludeLate gives up on resends to a replaced topic that were recorded only after the new one was seen.
// No commit need ever reach their offsets, so in time one of them is the earliest.
func (w *Watcher) concludeLate(ctx context.Context, c *ConsumerStatus) error {
	earliest, err := w.earliestTopic(ctx, c)
	if err != nil || !otherTopic(earliest, c.TopicID) {
		return err
	}
	return w.concludeOnOtherTopics(ctx, c, c.TopicID, false)
}

// concludeExpired gives up on what retention took before the group got there.
func (w *Watcher) concludeExpired(ctx context.Context, c *ConsumerStatus, position broker.GroupPosition) error {
	skipped := maps.Clone(position.Oldest)
	maps.DeleteFunc(skipped, func(partition int32, oldest int64) bool { return oldest <= position.Committed[partition] })
	for partition, oldest := range skipped {
		if oldest == c.Skipped[partition] {
			continue
		}
		const note = "It left its topic before the group had committed past it."
		if err := w.concludeUnknown(ctx, c.between(partition, position.Committed[partition], oldest), note); err != nil {
			return err
		}
	}
	c.Skipped = skipped
	if len(skipped) == 0 {
		c.Skipped = nil
	}
	return nil
}

// concludePassed concludes the resends that are before a checkpoint. Those that the group
// passed under another service's name go to an operator, since it skips them then.
func (w *Watcher) concludePassed(ctx context.Context, c *ConsumerStatus, point checkpoint) error {
	var partitions errgroup.Group
	partitions.SetLimit(parallelPartitions)
	for partition, offset := range point.Committed {
		passed, skipped := c.between(partition, 0, offset), ""
		if name := point.OtherNames[partition]; name != "" {
			skipped = fmt.Sprintf("The resend was addressed to %s, but group %s now has the service name %s, under which it skips that.",
				c.Service, c.Group, name)
			if err := w.reopenUnder(ctx, passed, name, skipped); err != nil {
				return errors.Join(err, partitions.Wait())
			}
		}
		partitions.Go(func() error {
			return w.concludeEach(ctx, passed, func(e es.Error) (es.Outcome, string) {
				switch {
				case skipped != "" && e.Targeted:
					return es.OutcomeUnknown, skipped
				case otherTopic(e.Resend.TopicID, c.TopicID): // it was recorded after the topic was seen to be new
					return es.OutcomeUnknown, topicReplaced
				}
				return es.OutcomeConsumed, ""
			})
		})
	}
	return partitions.Wait()
}

// otherNames returns, by partition, the service names in the group's commits that are not the consumer's.
func (c *ConsumerStatus) otherNames(position broker.GroupPosition) (names map[int32]string) {
	for partition, stamp := range position.Stamps {
		if name := text.Name(stamp.Service); name != "" && c.Service != "" && name != c.Service {
			if names == nil {
				names = map[int32]string{}
			}
			names[partition] = name
		}
	}
	return names
}

// reopenUnder adds an open error under the service's new name, so that the next resend reaches it.
func (w *Watcher) reopenUnder(ctx context.Context, resent p.Filter, service, why string) error {
	for query := (p.Query{Filter: resent, Content: true, Limit: outcomeBatchSize, MaxBytes: 8 << 20}); ; {
		errs, err := w.Store.Find(ctx, query)
		if err != nil || len(errs) == 0 {
			return err
		}
		query.After.ID = errs[len(errs)-1].ID
		var batch p.Batch
		groups := map[uuid.UUID]es.Group{}
		for _, old := range errs {
			if !old.Targeted {
				continue
			}
			group, known := groups[old.GroupID]
			if !known {
				group, err = w.groupUnder(ctx, old.GroupID, service)
				if err != nil {
					return err
				}
				groups[old.GroupID] = group
			}
			e := intake.Reopened(old, why, w.Now())
			// Its attempts start afresh, since those who may see one name need not see the other.
			e.Failure.Service, e.GroupID, e.MergedFrom, e.FirstID = service, group.ID, uuid.Nil, e.ID
			e.Keys = identity.Keys(e, old.ID.String())
			e.Keys.Report = identity.Reopened(old.ID)
			batch.Errors, batch.Groups = append(batch.Errors, e), append(batch.Groups, group)
		}
		if _, err := (deletion.Eraser{Store: w.Store, Name: w.Intake.Group, Now: w.Now}).Add(ctx, batch, nil); err != nil {
			return err
		}
	}
}

func (w *Watcher) groupUnder(ctx context.Context, id uuid.UUID, service string) (es.Group, error) {
	groups, err := w.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
	g := es.Group{Service: service, CreatedAt: w.Now()}
	for _, old := range groups {
		g.MessageType, g.Code, g.Fingerprint, g.Title = old.MessageType, old.Code, old.Fingerprint, old.Title
	}
	g.ID = identity.Group(g)
	stored, errStored := w.Store.FindGroups(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, g.ID)}})
	if err := cmp.Or(err, errStored); err != nil || len(stored) == 0 {
		return g, err
	}
	return grouping.Root(ctx, w.Store, stored[0])
}
