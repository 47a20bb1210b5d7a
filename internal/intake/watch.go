package intake

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/jobs"
)

const (
	checkEvery = 3 * time.Second
	// silenceTimeout is how long Kafka may be silent before that is an obstacle.
	silenceTimeout = 8 * time.Second
	shareEvery     = time.Second
	// An instance's entry is dropped once it has not changed for silentRounds, which needs no common clock.
	silentRounds = 20
	// startupRounds after the join, a first fetch has had the time to fail, here or on another instance.
	startupRounds = 2
)

// Watch keeps the Obstacles up to date until ctx ends.
func (m *Monitor) Watch(ctx context.Context) error {
	var checks sync.WaitGroup
	for cluster := range m.Topics {
		checks.Go(func() {
			for ok := true; ok; ok = jobs.Sleep(ctx, checkEvery) {
				m.checkTopics(ctx, cluster)
			}
		})
	}
	o, peers := m.Obstacles, obstacleExchange{SharedState: m.SharedState, instance: uuid.NewString()}
	var logged []Obstacle
	for joinedRounds := 0; jobs.Sleep(ctx, shareEvery); {
		elsewhere, err := peers.exchange(ctx, o.ownPartitions())
		o.locked(func() {
			if err == nil {
				o.elsewhere = elsewhere
			}
			if len(o.joined) == len(m.Topics) && len(o.topicFaults) == len(m.Topics) {
				joinedRounds++
			}
			o.started = joinedRounds >= startupRounds
		})
		logged = m.logNew(logged, o.All())
	}
	checks.Wait()
	o.locked(func() { o.started, o.joined, o.topicFaults, o.polls, o.elsewhere = false, nil, nil, nil, nil })
	if peers.posted {
		_, _ = peers.exchange(context.WithoutCancel(ctx), nil) // if this fails, the others drop the entry
	}
	return nil
}

func (m *Monitor) logNew(before, now []Obstacle) []Obstacle {
	for _, o := range now {
		known := slices.ContainsFunc(before, func(old Obstacle) bool { return old.Advice == o.Advice && old.Topic == o.Topic })
		if !known && o.Cause != Starting {
			m.Log.Warn("intake is not reading. "+o.Advice, zap.String("cluster", o.Cluster), zap.String("topic", o.Topic),
				zap.String("error", o.Detail))
		}
	}
	return now
}

// checkTopics looks for what the group passes over in silence, or would take minutes to give up on.
func (m *Monitor) checkTopics(ctx context.Context, cluster string) {
	note := func(found ...Obstacle) { m.Obstacles.locked(func() { set(&m.Obstacles.topicFaults, cluster, found) }) }
	noted := make(chan struct{})
	silence := time.AfterFunc(silenceTimeout, func() {
		defer close(noted)
		note(explainFault(m.Clusters, cluster, "", broker.ErrSilent))
	})
	faults, err := m.Clusters[cluster].CheckTopics(ctx, m.Topics[cluster])
	if !silence.Stop() {
		<-noted
	}
	var found []Obstacle
	if err != nil {
		found = append(found, explainFault(m.Clusters, cluster, "", err))
	}
	for topic, fault := range faults {
		found = append(found, explainFault(m.Clusters, cluster, topic, fault))
	}
	note(found...)
}

// obstacleExchange lets instances tell each other what holds up their partitions.
type obstacleExchange struct {
	SharedState
	instance string
	posted   bool
	// lastHeartbeat has each other instance's latest, and for how many rounds that has not changed.
	lastHeartbeat map[string]lastHeartbeat
}

type lastHeartbeat struct{ heartbeat, rounds int }

type entry struct {
	Heartbeat int        `json:"beat"`
	Obstacles []Obstacle `json:"obstacles"`
}

// exchange posts this instance's obstacles, and returns the others'. It writes nothing while there are none.
func (b *obstacleExchange) exchange(ctx context.Context, own []Obstacle) (others []Obstacle, _ error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	b.posted = b.posted || len(own) > 0
	entries, err := database.ChangeDocument(ctx, b.Store, "obstacles "+b.Group, func(entries *map[string]entry) (bool, error) {
		before, heartbeat := len(*entries), (*entries)[b.instance].Heartbeat
		maps.DeleteFunc(*entries, func(instance string, e entry) bool {
			return instance == b.instance || b.lastHeartbeat[instance].heartbeat == e.Heartbeat &&
				b.lastHeartbeat[instance].rounds >= silentRounds
		})
		if len(own) > 0 {
			set(entries, b.instance, entry{heartbeat + 1, own})
		}
		return len(own) > 0 || len(*entries) != before, nil
	})
	if err != nil {
		return nil, err
	}
	delete(entries, b.instance)
	now := map[string]lastHeartbeat{}
	for instance, e := range entries {
		now[instance] = lastHeartbeat{heartbeat: e.Heartbeat}
		if last := b.lastHeartbeat[instance]; last.heartbeat == e.Heartbeat {
			now[instance] = lastHeartbeat{e.Heartbeat, last.rounds + 1}
		}
		others = append(others, e.Obstacles...)
	}
	b.lastHeartbeat, b.posted = now, len(own) > 0
	return others, nil
}
