package resending

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

const (
	outcomeBatchSize = 500
	// watchTimeout is how long one look waits for a cluster.
	watchTimeout = 10 * time.Second
	// askers is how many groups of a cluster are asked about at a time.
	askers = 8
	// checkpoints is about how many are kept for one settle time, and mostCheckpoints how many while intake is behind.
	checkpoints, mostCheckpoints = 10, 30
)

// WatcherStore is what watching needs of a persistence.Store.
type WatcherStore interface {
	deletion.Store
	p.Documents
}

// Watcher settles the outcomes of waiting resends. A failure is intake's to note.
type Watcher struct {
	Store    WatcherStore
	Clusters broker.Clusters
	Router   Router
	// Intake knows how far the ErrorTopics, which are by cluster, are stored.
	Intake      intake.SharedState
	ErrorTopics map[string]broker.Selection
	Now         func() time.Time
	Metrics     *metrics.Metrics
}

// Run takes one look at every group that a resend waits for.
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
		problems = errors.Join(w.look(ctx, next.Consumers), w.settle(ctx, &next))
		changed := !reflect.DeepEqual(*watch, next)
		*watch = next
		return changed, nil
	})
	return errors.Join(err, problems)
}

// look updates the consumers, with one request for each group's offsets.
func (w *Watcher) look(ctx context.Context, consumers []ConsumerStatus) error {
	byCluster := map[string]map[string][]*ConsumerStatus{}
	for i, c := range consumers {
		if byCluster[c.Cluster] == nil {
			byCluster[c.Cluster] = map[string][]*ConsumerStatus{}
		}
		byCluster[c.Cluster][c.Group] = append(byCluster[c.Cluster][c.Group], &consumers[i])
	}
	var looks sync.WaitGroup
	problems := make(chan error, len(byCluster))
	for name, byGroup := range byCluster {
		looks.Go(func() { problems <- w.lookAt(ctx, name, byGroup) })
	}
	looks.Wait()
	var all error
	for range byCluster {
		all = errors.Join(all, <-problems)
	}
	return all
}

func (w *Watcher) lookAt(ctx context.Context, name string, byGroup map[string][]*ConsumerStatus) error {
	asking, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	cluster, unconfigured := w.Clusters.Named(name)
	var listed map[string]broker.GroupInfo
	if unconfigured == nil {
		listed, _ = cluster.Groups(asking) // only the reasons need it
	}
	lookAtGroup := func(group string) (problems error) {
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
				problems = errors.Join(problems, w.conclude(ctx, c.waiting(), errorstate.OutcomeUnknown, ShareGroup))
			case unconfigured != nil || broker.Forbidden(err) || broker.Refused(err):
				problems = errors.Join(problems, w.conclude(ctx, c.waiting(), errorstate.OutcomeUnknown, text.Clean(fmt.Sprint("Its consumer cannot be watched: ", err))))
			case err != nil:
				c.Trouble = text.Title(err.Error())
			default:
				problems = errors.Join(problems, w.update(ctx, c, positions[c.Topic]))
				c.Down = listed != nil && !listed[group].Running
			}
		}
		return problems
	}
	var looks sync.WaitGroup
	groups, problems, turns := slices.Collect(maps.Keys(byGroup)), make([]error, len(byGroup)), make(chan struct{}, askers)
	for i, group := range groups {
		turns <- struct{}{}
		looks.Go(func() {
			problems[i] = lookAtGroup(group)
			<-turns
		})
	}
	looks.Wait()
	return errors.Join(problems...)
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
	if c.Trouble, c.Lag, c.Committed = "", position.Lag(), position.Committed; len(c.Committed) == 0 {
		c.Committed = nil
		return
	}
	point, n := checkpoint{now.Round(0).UTC(), c.Committed, c.otherNames(position)}, len(c.Checkpoints)
	switch {
	case n > 0 && maps.Equal(c.Checkpoints[n-1].Committed, point.Committed):
	case n > 0 && !maps.Equal(c.Checkpoints[n-1].OtherNames, point.OtherNames):
		c.Checkpoints = append(slices.Clip(c.Checkpoints), point)
	case n >= mostCheckpoints || n > 1 && c.Checkpoints[n-1].At.Sub(c.Checkpoints[n-2].At) < settle/checkpoints:
		c.Checkpoints = append(slices.Clone(c.Checkpoints[:n-1]), point)
	default:
		c.Checkpoints = append(slices.Clip(c.Checkpoints), point)
	}
}

// ripe counts the checkpoints whose settle time had passed by then.
func (c *ConsumerStatus) ripe(by time.Time, settle time.Duration) (n int) {
	for n < len(c.Checkpoints) && !c.Checkpoints[n].At.Add(settle).After(by) {
		n++
	}
	return n
}

// settle marks as consumed what lies behind a checkpoint that was ripe when the barrier was raised, once intake has reached that.
func (w *Watcher) settle(ctx context.Context, watch *WatchState) error {
	for i := range watch.Consumers {
		watch.Consumers[i].Intake = ""
	}
	if !slices.ContainsFunc(watch.Consumers, func(c ConsumerStatus) bool { return c.ripe(w.Now(), w.Router.SettleTimeOf(c.Service)) > 0 }) {
		watch.Barrier = barrier{}
		return nil
	}
	asking, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	reached, silent := w.cross(asking, &watch.Barrier)
	for i := range watch.Consumers {
		c := &watch.Consumers[i]
		n := c.ripe(watch.Barrier.At, w.Router.SettleTimeOf(c.Service))
		switch err := silent[c.Cluster]; {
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
		c.Checkpoints = c.Checkpoints[n:]
	}
	if reached {
		watch.Barrier = barrier{}
	}
	return errors.Join(slices.Collect(maps.Values(silent))...)
}

func (w *Watcher) conclude(ctx context.Context, which p.Filter, outcome errorstate.Outcome, note string) error {
	return w.concludeEach(ctx, which, func(errorstate.Error) (errorstate.Outcome, string) { return outcome, note })
}

// concludeEach gives the resends the outcome and the note that judge returns. One that changes meanwhile is read again.
func (w *Watcher) concludeEach(ctx context.Context, which p.Filter, judge func(errorstate.Error) (errorstate.Outcome, string)) error {
	for query := (p.Query{Filter: which, OrderBy: p.ResendOffset, Limit: outcomeBatchSize}); ; {
		errs, err := w.Store.Find(ctx, query)
		if err != nil || len(errs) == 0 {
			return err
		}
		byOutcome := map[errorstate.Outcome][]errorstate.Error{}
		for _, e := range errs {
			e.Resend.Outcome, e.Resend.Note = judge(e)
			byOutcome[e.Resend.Outcome] = append(byOutcome[e.Resend.Outcome], e)
		}
		delete(byOutcome, errorstate.OutcomeWaiting)
		progress := false
		for outcome, concluded := range byOutcome {
			updated, err := w.Store.Update(ctx, p.Batch{Errors: concluded})
			if err != nil {
				return err
			}
			w.Metrics.Concluded(outcome, len(updated))
			progress = progress || len(updated) > 0
		}
		if !progress {
			last := errs[len(errs)-1]
			query.After = p.Cursor{Value: last.Resend.Offset, ID: last.ID}
		}
	}
}
