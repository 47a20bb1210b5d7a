package resending

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

const (
	outcomeBatchSize = 500
	// watchTimeout is how long one run waits for a cluster.
	watchTimeout = 10 * time.Second
	// maxCommitGap is how long a consumer that is no member may lag without a commit, before it counts as down.
	maxCommitGap = 5 * time.Minute
	// parallelGroupLookups is how many groups of a cluster are asked about at a time.
	parallelGroupLookups = 8
	// parallelPartitions is how many of a consumer's partitions get their outcomes stored at a time.
	parallelPartitions = 3
	// checkpoints is about how many are kept for one settle time, and maxCheckpoints how many while intake is behind.
	checkpoints, maxCheckpoints = 10, 30
)

// Watcher finds the outcomes of waiting resends. Intake records those that fail again.
type Watcher struct {
	Store    Store
	Clusters broker.Clusters
	Router   Router
	// Intake knows how far the ErrorTopics, which are by cluster, are stored.
	Intake      intake.SharedState
	ErrorTopics map[string]broker.Selection
	// Concluded, if set, is told of the errors whose resend has got its outcome. It must be safe for concurrent use.
	Concluded func(context.Context, []errorstate.Error)
	Now       func() time.Time
	Metrics   *metrics.Metrics
}

// Run checks the commits of every group that a resend waits for.
func (w *Watcher) Run(ctx context.Context) (problems error) {
	_, err := database.ChangeDocument(ctx, w.Store, watchDocument, func(watch *WatchState) (bool, error) {
		waiting, err := w.Store.Count(ctx, p.CountQuery{Filter: p.Filter{p.Is(p.Outcome, errorstate.OutcomeWaiting)}, By: ConsumerFields})
		if err != nil {
			return false, err
		}
		next := WatchState{Barrier: watch.Barrier}
		for _, tally := range waiting {
			next.Consumers = append(next.Consumers, watch.Consumer(ConsumerKeyOf(tally)))
		}
		problems = errors.Join(w.updateConsumers(ctx, next.Consumers), w.markConsumed(ctx, &next))
		changed := !reflect.DeepEqual(*watch, next)
		*watch = next
		return changed, nil
	})
	return errors.Join(err, problems)
}

// updateConsumers updates the consumers, with one request for each group's offsets.
func (w *Watcher) updateConsumers(ctx context.Context, consumers []ConsumerStatus) error {
	byCluster := map[string]map[string][]*ConsumerStatus{}
	for i, c := range consumers {
		if byCluster[c.Cluster] == nil {
			byCluster[c.Cluster] = map[string][]*ConsumerStatus{}
		}
		byCluster[c.Cluster][c.Group] = append(byCluster[c.Cluster][c.Group], &consumers[i])
	}
	var updates errgroup.Group
	for name, byGroup := range byCluster {
		updates.Go(func() error { return w.updateCluster(ctx, name, byGroup) })
	}
	return updates.Wait()
}

func (w *Watcher) updateCluster(ctx context.Context, name string, byGroup map[string][]*ConsumerStatus) error {
	asking, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	cluster, unconfigured := w.Clusters.Named(name)
	var listed map[string]broker.GroupInfo
	if unconfigured == nil {
		listed, _ = cluster.Groups(asking) // only the reasons need it
	}
	updateGroup := func(group string) (problems error) {
		if queues, is := cluster.(broker.Queues); is {
			for _, c := range byGroup[group] {
				problems = errors.Join(problems, w.updateQueue(ctx, asking, queues, c))
			}
			return problems
		}
		var positions map[string]broker.GroupPosition
		err := cmp.Or(unconfigured, asking.Err())
		if err == nil {
			var read []string
			for _, c := range byGroup[group] {
				read = append(read, c.Topic)
			}
			positions, err = cluster.Positions(asking, group, slices.Compact(slices.Sorted(slices.Values(read)))...)
		}
		for _, c := range byGroup[group] {
			switch err := errors.Join(err, positions[c.Topic].Err); {
			case listed[group].Share:
				problems = errors.Join(problems, w.concludeUnknown(ctx, c.waiting(), ShareGroup))
			case unconfigured != nil || broker.Forbidden(err) || broker.Refused(err):
				note := text.Clean(fmt.Sprint("Its consumer cannot be watched: ", err))
				problems = errors.Join(problems, w.concludeUnknown(ctx, c.waiting(), note))
			case err != nil:
				c.Trouble = text.Title(err.Error())
			default:
				before := *c
				problems = errors.Join(problems, w.update(ctx, c, positions[c.Topic]))
				if listed == nil || listed[group].Running {
					c.Down, c.LoneCommits, c.ActiveAt = false, 0, time.Time{}
				} else {
					c.noteNoMembers(before, listed[group].SelfAssigned, w.Now())
				}
			}
		}
		return problems
	}
	var updates errgroup.Group
	updates.SetLimit(parallelGroupLookups)
	for group := range byGroup {
		updates.Go(func() error { return updateGroup(group) })
	}
	return updates.Wait()
}

// update notes the group's commits, once it has dealt with the resends that those pass without having consumed them.
func (w *Watcher) update(ctx context.Context, c *ConsumerStatus, position broker.GroupPosition) error {
	position.Committed = maps.Clone(position.Committed)
	for partition, stamp := range position.Stamps {
		if otherTopic(stamp.TopicID, position.TopicID) {
			delete(position.Committed, partition)
		}
	}
	if err := w.concludeRemoved(ctx, c, position); err != nil {
		return err
	}
	if err := w.concludeExpired(ctx, c, position); err != nil {
		return err
	}
	c.note(position, w.Now(), w.Router.SettleTimeOf(c.Service))
	return nil
}

func (c *ConsumerStatus) note(position broker.GroupPosition, now time.Time, settle time.Duration) {
	for partition, offset := range c.Committed {
		if position.Committed[partition] < offset { // the group was set back
			c.Checkpoints = nil
		}
	}
	c.Trouble, c.Lag, c.Committed = "", position.Lag(), position.Committed
	if len(c.Committed) == 0 {
		c.Committed = nil
		return
	}
	point, n := checkpoint{now.Round(0).UTC(), c.Committed, c.otherNames(position)}, len(c.Checkpoints)
	switch {
	case n > 0 && maps.Equal(c.Checkpoints[n-1].Committed, point.Committed):
	case n > 0 && !maps.Equal(c.Checkpoints[n-1].OtherNames, point.OtherNames):
		c.Checkpoints = append(slices.Clip(c.Checkpoints), point)
	case n >= maxCheckpoints || n > 1 && c.Checkpoints[n-1].At.Sub(c.Checkpoints[n-2].At) < settle/checkpoints:
		c.Checkpoints = append(slices.Clone(c.Checkpoints[:n-1]), point)
	default:
		c.Checkpoints = append(slices.Clip(c.Checkpoints), point)
	}
}

// noteNoMembers decides whether a group without members is down. Flink, for one, never joins its group, and shows only by its commits.
func (c *ConsumerStatus) noteNoMembers(before ConsumerStatus, selfAssigned bool, now time.Time) {
	moved := !maps.Equal(before.Committed, c.Committed)
	if moved && before.Down {
		c.LoneCommits++
	}
	// One such commit can be that of a member which came and went between two checks.
	if (selfAssigned || c.LoneCommits > 1) && (moved || before.Lag == 0) {
		c.ActiveAt = now.Round(0).UTC()
	}
	c.Down = now.Sub(c.ActiveAt) > maxCommitGap
}

// expiredCheckpoints counts the checkpoints whose settle time had passed by then.
func (c *ConsumerStatus) expiredCheckpoints(by time.Time, settle time.Duration) (n int) {
	for n < len(c.Checkpoints) && !c.Checkpoints[n].At.Add(settle).After(by) {
		n++
	}
	return n
}

// markConsumed concludes the resends before each checkpoint whose settle time had passed when the barrier was set.
// It waits until intake has reached the barrier, since a failure may still be on an error topic.
func (w *Watcher) markConsumed(ctx context.Context, watch *WatchState) error {
	for i := range watch.Consumers {
		watch.Consumers[i].Intake = ""
	}
	if !slices.ContainsFunc(watch.Consumers, func(c ConsumerStatus) bool {
		return c.expiredCheckpoints(w.Now(), w.Router.SettleTimeOf(c.Service)) > 0
	}) {
		watch.Barrier = barrier{}
		return nil
	}
	asking, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	reached, unanswered := w.checkBarrier(asking, &watch.Barrier)
	for i := range watch.Consumers {
		c := &watch.Consumers[i]
		n := c.expiredCheckpoints(watch.Barrier.At, w.Router.SettleTimeOf(c.Service))
		switch err := unanswered[c.Cluster]; {
		case n == 0:
			continue
		case err != nil:
			c.Intake = "Kafka does not say whether failures wait on the error topics: " + text.Title(err.Error())
			continue
		case !reached:
			c.Intake = fmt.Sprintf("Intake has not read all that was reported by the end of group %s's settle time.", c.Group)
			continue
		}
		for j, point := range c.Checkpoints[:n] {
			if j+1 < n && maps.Equal(point.OtherNames, c.Checkpoints[j+1].OtherNames) {
				continue // the next covers it
			}
			if err := w.concludePassed(ctx, c, point); err != nil {
				return err
			}
		}
		if err := w.concludeLate(ctx, c); err != nil {
			return err
		}
		c.Checkpoints = c.Checkpoints[n:]
	}
	if reached {
		watch.Barrier = barrier{}
	}
	return errors.Join(slices.Collect(maps.Values(unanswered))...)
}

func (w *Watcher) concludeUnknown(ctx context.Context, which p.Filter, note string) error {
	return w.concludeEach(ctx, which, func(errorstate.Error) (errorstate.Outcome, string) { return errorstate.OutcomeUnknown, note })
}

// concludeEach gives the resends the outcome and the note that decide returns. One that changes meanwhile is read again.
func (w *Watcher) concludeEach(ctx context.Context, which p.Filter, decide func(errorstate.Error) (errorstate.Outcome, string)) error {
	for query := (p.Query{Filter: which, OrderBy: p.ResendOffset, Limit: outcomeBatchSize}); ; {
		errs, err := w.Store.Find(ctx, query)
		if err != nil || len(errs) == 0 {
			return err
		}
		last := p.Cursor{Value: errs[len(errs)-1].Resend.Offset, ID: errs[len(errs)-1].ID}
		for i, e := range errs {
			errs[i].Resend.Outcome, errs[i].Resend.Note = decide(e)
		}
		waits := func(e errorstate.Error) bool { return e.Resend.Outcome == errorstate.OutcomeWaiting }
		n, err := w.store(ctx, slices.DeleteFunc(errs, waits))
		if err != nil {
			return err
		}
		if n == 0 {
			query.After = last
		}
	}
}

// store returns how many of the outcomes it could store.
func (w *Watcher) store(ctx context.Context, concluded []errorstate.Error) (int, error) {
	if len(concluded) == 0 {
		return 0, nil
	}
	updated, err := w.Store.Update(ctx, p.Batch{Errors: concluded})
	if err != nil {
		return 0, err
	}
	outcomes := make(map[uuid.UUID]errorstate.Outcome, len(concluded))
	for i := range concluded {
		outcomes[concluded[i].ID] = concluded[i].Resend.Outcome
	}
	for _, id := range updated {
		w.Metrics.Concluded(outcomes[id], 1)
	}
	if w.Concluded != nil {
		w.Concluded(ctx, concluded)
	}
	return len(updated), nil
}
