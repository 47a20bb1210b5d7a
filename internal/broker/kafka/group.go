package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/jobs"
)

// topicPoll is how often a group looks for a topic that it could not read, or that is new to a pattern.
const topicPoll = 3 * time.Second

// Group is a member of a consumer group.
type Group struct {
	Config kafkaconfig.Config
	ID     string
	// Service goes into the Stamp of each commit.
	Service string
	// Topics are names, or patterns with *. Except is a topic that no pattern matches.
	Topics  []string
	Except  string
	Handler Handler
	// Batch is the most messages that a HandleBatch gets at once. A batch also ends at 4 MiB.
	Batch int
	// Memory, if set, bounds what all partitions hold together. Without it, sarama reads ahead on each.
	Memory   jobs.Budget
	Strategy pollerror.Strategy
	// Bookmarks may be nil, which leaves the commits as the only record.
	Bookmarks broker.Bookmarks
	// Grace is the time to finish, commit and leave once the context has ended.
	Grace time.Duration
	Log   *zap.Logger
}

// Handler is what a Group reads for. Partitions call it side by side.
type Handler interface {
	// Listener is told of each poll error, a *pollerror.Error, before the strategy is.
	broker.Listener
	// Claim prepares for a partition. Its note is kept in the bookmark and the commits. It fails only if ctx ends first.
	Claim(ctx context.Context, claim broker.Claim) (_ HandleBatch, note string, _ error)
	// Report is the default pollerror.Handler for unreadable data. The id is the same whenever that data is met.
	Report(ctx context.Context, id string, err *pollerror.Error) error
	// Skip is told of a gap before the group moves past it, which it does only after nil.
	Skip(ctx context.Context, topicID string, gap pollerror.Gap) error
}

// HandleBatch handles messages, which are then marked to be committed. It may change them, and fails only if ctx ends first.
// Without Bookmarks, until it returns it may call markHandled, one call at a time, to have all before an offset marked sooner.
type HandleBatch func(ctx context.Context, messages []*sarama.ConsumerMessage, markHandled func(next int64)) error

// member is a running Group.
type member struct {
	Group
	// queries has its own connections, since a query would wait behind the group's fetches.
	queries       *Cluster
	attempts      sync.Map // of topicPartition to int
	lastPositions sync.Map // of topicPartition to lastPosition
	skipped       atomic.Int64
	// topicsAtStart is nil until the topics have been listed once.
	topicsAtStart atomic.Pointer[topicsAtStart]
}

// Run consumes until ctx ends, or until the strategy stops it with a *pollerror.Error.
func (g Group) Run(ctx context.Context) error {
	g.Log = g.Log.With(zap.String("group", g.ID))
	m := &member{Group: g, queries: NewCluster(g.Config)}
	m.queries.MaxRecord = g.Memory.MaxRecord
	defer m.queries.Close()
	for {
		err := m.runClient(ctx)
		decision, decided := errors.AsType[*decidedError](err)
		if !decided {
			if ctx.Err() != nil {
				return nil
			}
			decision = m.decide(ctx, &pollerror.Error{Position: clientPosition, Err: m.queries.explainHangUp(err)})
			m.report(ctx, decision, "")
		}
		if decision.Action == pollerror.ActionStop {
			g.Log.Error("left the group, as the poll-error strategy says", zap.Error(decision.err))
			return decision.err
		}
		if !jobs.Sleep(ctx, decision.Delay) {
			return nil
		}
	}
}

func (m *member) runClient(ctx context.Context) error {
	ctx, reconnect := context.WithCancelCause(ctx)
	defer reconnect(nil)
	life, end := jobs.WithGrace(ctx, m.Grace)
	defer end()
	// Until the group is joined there is nothing to finish.
	unjoined := context.AfterFunc(ctx, end)
	config, err := m.Config.Sarama()
	if err != nil {
		return err
	}
	if m.Memory.Intake != nil {
		config.Consumer.Fetch.MaxBytes = 1 // sarama then reads only what pull cannot, one batch at a time
	}
	client, err := connect(life, m.Config.Brokers, config)
	if err != nil {
		return err
	}
	defer client.close()
	forClaims := client.Client
	if m.Memory.Intake != nil {
		forClaims = futureEpochs{forClaims}
	}
	group, err := sarama.NewConsumerGroupFromClient(m.ID, forClaims)
	if err != nil {
		return err
	}
	consumer, err := sarama.NewConsumerFromClient(client.Client)
	if err != nil {
		return err
	}
	defer func() { _ = consumer.Close() }()
	claims := &claims{member: m, group: group, consumer: consumer, config: config, leave: reconnect}
	var background sync.WaitGroup
	defer background.Wait()
	defer func() { _ = group.Close() }()
	background.Go(func() {
		for err := range group.Errors() {
			m.Log.Warn("Kafka reports a fault", zap.Error(err))
			if connectionLost(err) {
				reconnect(err) // a new client reads the credentials again
			}
		}
	})
	for ctx.Err() == nil {
		m.recordTopicsAtStart(client)
		topics, err := m.readable(client)
		if len(topics) == 0 {
			return cmp.Or(context.Cause(ctx), err)
		}
		if err != nil {
			m.Log.Warn("cannot consume a topic; going on with the others until it is there", zap.Error(err))
		}
		unjoined()
		if err := m.runSession(ctx, client, claims, topics); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		jobs.Sleep(ctx, 100*time.Millisecond) // a claim that fails at once must not spin
	}
	return context.Cause(ctx)
}

// runSession consumes until the group rebalances or its topics change.
func (m *member) runSession(ctx context.Context, client *client, claims *claims, topics []string) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, rejoin := context.WithCancel(ctx)
	defer rejoin()
	watcher.Go(func() {
		for !slices.Equal(topics, m.Topics) && jobs.Sleep(ctx, topicPoll) {
			if now, _ := m.readable(client); len(now) > 0 && !slices.Equal(now, topics) {
				rejoin()
			}
		}
	})
	if err := claims.group.Consume(ctx, topics, claims); ctx.Err() == nil {
		return err
	}
	return nil // a join that was broken off has not failed
}

// readable leaves out the topics that would fail the whole group, and says why.
func (m *member) readable(client *client) (readable []string, problems error) {
	selection := broker.Selection{Patterns: m.Topics, Except: m.Except}
	names, _ := selection.Names()
	for _, topic := range names {
		if _, err := client.describe(client.LeastLoadedBroker(), topic); err != nil {
			problems = errors.Join(problems, err)
		} else {
			readable = append(readable, topic)
		}
	}
	matches, err := client.matching(selection)
	readable = append(readable, matches...)
	if len(readable) == 0 && problems == nil && err == nil {
		err = fmt.Errorf("%w %v yet", errNoMatch, m.Topics)
	}
	return readable, errors.Join(problems, err)
}
