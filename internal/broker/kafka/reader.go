package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/jobs"
)

// claims gives each partition that the group assigns a reader.
type claims struct {
	*member
	group    sarama.ConsumerGroup
	consumer sarama.Consumer
	config   *sarama.Config
	// leaders is the running session's, if the group has a memory budget.
	leaders *leaders
	// leave gives the client up.
	leave context.CancelCauseFunc
	// An answer on a topic lists all its partitions, so their readers share the questions, and when each topic's id was last seen to hold.
	asking  singleflight.Group
	checked sync.Map
}

func (c *claims) Setup(session sarama.ConsumerGroupSession) error {
	if c.leaders = nil; c.Memory.Intake != nil {
		client, err := c.connectToFetch(session.Context())
		if err != nil {
			return err
		}
		c.leaders = &leaders{client: client, ctx: session.Context()}
	}
	c.recovered(clientPosition)
	c.Handler.Assigned(session.Claims())
	return nil
}

func (c *claims) Cleanup(sarama.ConsumerGroupSession) error {
	if c.leaders != nil {
		c.leaders.close()
	}
	return nil
}

// ConsumeClaim does not read from the claim, which cannot seek and whose errors are mixed with all others.
func (c *claims) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	c.group.Pause(map[string][]int32{claim.Topic(): {claim.Partition()}})
	go func() {
		for range claim.Messages() { // lets go of a fetch that came before the pause; sarama closes the channel
		}
	}()
	at := pollerror.Position{Topic: claim.Topic(), Partition: claim.Partition(), Offset: -1}
	r := &reader{claims: c, Position: at, marker: NewMarker(session, claim, c.Service)}
	r.run(session.Context(), claim)
	return nil
}

// reader reads one partition for one session.
type reader struct {
	*claims
	pollerror.Position
	marker      *Marker
	handleBatch HandleBatch
	// topic is the topic's id. It and the next three go into the bookmark.
	topic, note string
	first       int64
	anchors     anchors
	// handled and firstCommit are the bookmark's offset and the commit that the reader began with.
	handled, firstCommit int64
	// delivered is when the last batch was handled, or zero after a fault or a change of leader.
	delivered time.Time
	// density is the last fetch's size, as a share of what it inflated to.
	density float64
}

// run streams for as long as that works, and inspects the partition whenever it does not.
// Only what an inspection confirms is a poll error, since one partition's damage fails a whole fetch.
func (r *reader) run(ctx context.Context, claim sarama.ConsumerGroupClaim) {
	if !r.retryAsDecided(ctx, func() error { return r.start(ctx, claim) }) {
		return
	}
	r.delivered = time.Now()
	defer func() {
		r.lastPositions.Store(topicPartition{r.Topic, r.Partition}, lastPosition{r.bookmark(r.Offset), r.firstCommit})
	}()
	read := r.stream
	if r.leaders != nil {
		read = r.pull
	}
	for {
		err := read(ctx)
		if ctx.Err() != nil || mustRejoin(err) {
			return
		}
		r.delivered = time.Time{}
		if connectionLost(err) {
			r.leave(err) // an inspection would pass with new credentials, and the stream keep the old
			return
		} else if err != nil {
			r.Log.Warn("Kafka reports a fault", zap.String("topic", r.Topic), zap.Int32("partition", r.Partition), zap.Error(err))
		}
		if !r.retryAsDecided(ctx, func() error { return r.inspect(ctx) }) || !jobs.Sleep(ctx, shortestDelay) {
			return
		}
	}
}

// retryAsDecided repeats try as the poll-error strategy decides, and reports false if the session has to end.
func (r *reader) retryAsDecided(ctx context.Context, try func() error) bool {
	for {
		err := try()
		switch {
		case ctx.Err() != nil || mustRejoin(err):
			return false
		case err == nil:
			return true
		case isAny(err, sarama.ErrNotLeaderForPartition, sarama.ErrLeaderNotAvailable, sarama.ErrReplicaNotAvailable,
			sarama.ErrOffsetNotAvailable):
			r.Log.Warn("waiting for a partition's leader", zap.String("topic", r.Topic), zap.Int32("partition", r.Partition),
				zap.Error(err))
			jobs.Sleep(ctx, r.config.Consumer.Retry.Backoff)
		case !r.applyDecision(ctx, err):
			return false
		}
	}
}

// applyDecision does what the strategy says about an error, and reports whether to try again.
func (r *reader) applyDecision(ctx context.Context, err error) bool {
	decision := r.decide(ctx, &pollerror.Error{Position: r.Position, Unreadable: damaged(err), Err: err})
	skip := decision.err.Unreadable && decision.Action == pollerror.ActionSkip
	if skip || decision.err.Unreadable && decision.Report {
		decision.err.End, err = r.findDamageEnd(ctx)
		if err != nil || decision.err.End == r.Offset {
			skip, decision.Report = false, false // the next inspection shows what has changed
		}
	}
	if r.report(ctx, decision, r.topic) && skip {
		if r.skip(ctx, pollerror.Unreadable, decision.err.End) != nil {
			return false
		}
		r.recovered(r.Position)
		return true
	}
	// A new client also reads the credentials again.
	if decision.Action == pollerror.ActionStop || decision.Action == pollerror.ActionReconnect || decision.err.Authentication() {
		r.leave(decision)
		return false
	}
	return jobs.Sleep(ctx, decision.Delay)
}

// skip moves past a gap, once the handler has taken note of it.
func (r *reader) skip(ctx context.Context, cause pollerror.Cause, to int64) error {
	gap := pollerror.Gap{Cause: cause, Topic: r.Topic, Partition: r.Partition, From: r.Offset, To: to}
	if err := r.Handler.Skip(ctx, r.topic, gap); err != nil {
		return err
	}
	// The offsets are in the message, so that a log which thins out repeats keeps every line.
	r.Log.Error(fmt.Sprintf("skipped offsets %d to %d of topic %s, partition %d", r.Offset, to-1, r.Topic, r.Partition),
		zap.String("cause", string(cause)), zap.Int64("count", to-r.Offset), zap.Int64("total", r.skipped.Add(to-r.Offset)))
	return r.passTo(ctx, to)
}

// stream delivers until a fetch fails, or until nothing comes although there is more.
func (r *reader) stream(ctx context.Context) error {
	partition, err := r.consumer.ConsumePartition(r.Topic, r.Partition, r.Offset)
	if err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	defer partition.AsyncClose()
	gathering, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	faults, batches := make(chan error, 1), make(chan []*sarama.ConsumerMessage)
	background.Go(func() { // sarama would hold up other partitions for an error that nobody takes
		for err := range partition.Errors() {
			select {
			case faults <- err.Err:
			default:
			}
		}
	})
	g := &batcher{partition: partition, faults: faults, limit: r.Batch, maxBytes: gatherBytes, linger: r.config.Consumer.MaxWaitTime}
	background.Go(func() { stop(g.run(gathering, batches)) })
	period := 20 * r.config.Consumer.MaxWaitTime
	for atLastTick, tick := r.Offset, time.After(period); err == nil; {
		select {
		case <-gathering.Done():
			return context.Cause(gathering)
		case batch := <-batches:
			err = r.deliver(ctx, batch)
		case <-tick:
			if r.Offset == atLastTick {
				if behind, err := r.behind(ctx); behind || err != nil {
					return err
				}
				r.recovered(r.Position)
			}
			atLastTick, tick = r.Offset, time.After(period)
		}
	}
	return r.deliverIfStalled(ctx, err)
}

func (r *reader) deliver(ctx context.Context, batch []*sarama.ConsumerMessage) error {
	// What slips through between two checks is committed under the old topic's id, and so is read again.
	if err := r.checkTopicIfDue(ctx); err != nil {
		return err
	}
	if err := cmp.Or(r.checkLogAfterPause(ctx), ctx.Err()); err != nil {
		return err
	}
	from, end, anchors := r.Offset, batch[len(batch)-1].Offset+1, r.anchors
	r.addAnchors(batch)
	reported := false
	markHandled := func(next int64) {
		r.moveTo(next)
		if next > from && !reported {
			reported = true
			r.recovered(r.Position)
		}
	}
	var rest error
	if err := r.advance(ctx, func(ctx context.Context) (int64, error) {
		err := r.handleBatch(ctx, batch, markHandled)
		if stall, stalls := errors.AsType[broker.Stall](err); stalls {
			i := slices.IndexFunc(batch, func(m *sarama.ConsumerMessage) bool { return m.Offset == stall.Offset })
			if r.anchors, rest = anchors, (stalled{stall, batch[i]}); i > 0 {
				r.addAnchors(batch[:i]) // the last that is handled needs one, or a cut just before it would go unnoticed
			}
			return stall.Offset, nil
		}
		return end, err
	}); err != nil {
		return err
	}
	if !reported {
		r.recovered(r.Position)
	}
	r.delivered = time.Now()
	return rest
}

// stalled is a Stall with its message, which the reader has moved to.
type stalled struct {
	broker.Stall
	message *sarama.ConsumerMessage
}

// deliverIfStalled delivers a stalled message alone, and returns any other error. Its caller must let go of all that follows the message.
func (r *reader) deliverIfStalled(ctx context.Context, err error) error {
	s, stalls := errors.AsType[stalled](err)
	if !stalls {
		return err
	}
	jobs.Keep(ctx, memoryFor(0, Record(s.message).Size()))
	return r.deliver(ctx, []*sarama.ConsumerMessage{s.message})
}

// checkLogAfterPause fails if the log was cut back and has grown past the reader again, which sarama does not notice.
// That takes a change of leader, and so a pause or a fault. It costs a fetch, so only a group with Bookmarks does it.
func (r *reader) checkLogAfterPause(ctx context.Context) error {
	if r.Bookmarks == nil || time.Since(r.delivered) <= 4*r.config.Consumer.MaxWaitTime {
		return nil
	}
	holds, err := r.holdsNewest(ctx, r.anchors.before(r.Offset))
	if err == nil && !holds {
		return errStartOver
	}
	return err
}

// behind reports whether there is more to read. sarama says nothing when it
// fetches a batch that overstates its count over and over, nor of transaction markers.
func (r *reader) behind(ctx context.Context) (bool, error) {
	if err := r.checkTopicIfDue(ctx); err != nil {
		return false, err
	}
	if r.Bookmarks != nil { // a restore must be noticed even if no record comes
		if err := r.extendBookmark(ctx, r.Offset); err != nil {
			return false, err
		}
	}
	stable, err := r.queries.offset(ctx, r.Topic, r.Partition, sarama.OffsetNewest)
	return stable > r.Offset, err
}
