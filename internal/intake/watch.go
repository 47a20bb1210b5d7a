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
	surveyEvery = 3 * time.Second
	// surveyPatience is how long Kafka may be silent before that is an obstacle.
	surveyPatience = 8 * time.Second
	shareEvery     = time.Second
	// An instance's entry is dropped once it has not changed for silentRounds, which needs no common clock.
	silentRounds = 20
	// settleRounds after the join, a first fetch has had the time to fail, here or on another instance.
	settleRounds = 2
)

// Watch keeps the Obstacles up to date until ctx ends.
func (m *Monitor) Watch(ctx context.Context) error {
	var surveys sync.WaitGroup
	for cluster := range m.Topics {
		surveys.Go(func() {
			for ok := true; ok; ok = jobs.Sleep(ctx, surveyEvery) {
				m.survey(ctx, cluster)
			}
		})
	}
	o, board := m.Obstacles, board{SharedState: m.SharedState, instance: uuid.NewString()}
	var logged []Obstacle
	for settled := 0; jobs.Sleep(ctx, shareEvery); {
		elsewhere, err := board.exchange(ctx, o.holding())
		o.locked(func() {
			if err == nil {
				o.elsewhere = elsewhere
			}
			if len(o.joined) == len(m.Topics) && len(o.surveyed) == len(m.Topics) {
				settled++
			}
			o.started = settled >= settleRounds
		})
		logged = m.logNew(logged, o.All())
	}
	surveys.Wait()
	o.locked(func() { o.started, o.joined, o.surveyed, o.polls, o.elsewhere = false, nil, nil, nil, nil })
	if board.posted {
		_, _ = board.exchange(context.WithoutCancel(ctx), nil) // if this fails, the others drop the entry
	}
	return nil
}

func (m *Monitor) logNew(before, now []Obstacle) []Obstacle {
	for _, o := range now {
		known := slices.ContainsFunc(before, func(old Obstacle) bool { return old.Advice == o.Advice && old.Topic == o.Topic })
		if !known && o.Cause != Starting {
			m.Log.Warn("intake is not reading. "+o.Advice, zap.String("cluster", o.Cluster), zap.String("topic", o.Topic), zap.String("error", o.Detail))
		}
	}
	return now
}

// survey looks for what the group passes over in silence, or would take minutes to give up on.
func (m *Monitor) survey(ctx context.Context, cluster string) {
	note := func(found ...Obstacle) { m.Obstacles.locked(func() { set(&m.Obstacles.surveyed, cluster, found) }) }
	noted := make(chan struct{})
	silence := time.AfterFunc(surveyPatience, func() {
		defer close(noted)
		note(Explain(m.Clusters, cluster, "", broker.ErrSilent))
	})
	faults, err := m.Clusters[cluster].CheckTopics(ctx, m.Topics[cluster])
	if !silence.Stop() {
		<-noted
	}
	var found []Obstacle
	if err != nil {
		found = append(found, Explain(m.Clusters, cluster, "", err))
	}
	for topic, fault := range faults {
		found = append(found, Explain(m.Clusters, cluster, topic, fault))
	}
	note(found...)
}

// board is where instances tell each other what holds up their partitions.
type board struct {
	SharedState
	instance string
	posted   bool
	// heard is each other instance's last beat, and for how many rounds it has stood.
	heard map[string]heard
}

type heard struct{ beat, rounds int }

type entry struct {
	Beat      int        `json:"beat"`
	Obstacles []Obstacle `json:"obstacles"`
}

// exchange posts this instance's obstacles, and returns the others'. It writes nothing while there are none.
func (b *board) exchange(ctx context.Context, own []Obstacle) (others []Obstacle, _ error) {
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	b.posted = b.posted || len(own) > 0
	entries, err := database.ChangeDocument(ctx, b.Store, "obstacles "+b.Group, func(entries *map[string]entry) (bool, error) {
		before, beat := len(*entries), (*entries)[b.instance].Beat
		maps.DeleteFunc(*entries, func(instance string, e entry) bool {
			return instance == b.instance || b.heard[instance].beat == e.Beat && b.heard[instance].rounds >= silentRounds
		})
		if len(own) > 0 {
			set(entries, b.instance, entry{beat + 1, own})
		}
		return len(own) > 0 || len(*entries) != before, nil
	})
	if err != nil {
		return nil, err
	}
	delete(entries, b.instance)
	now := map[string]heard{}
	for instance, e := range entries {
		now[instance] = heard{beat: e.Beat}
		if last := b.heard[instance]; last.beat == e.Beat {
			now[instance] = heard{e.Beat, last.rounds + 1}
		}
		others = append(others, e.Obstacles...)
	}
	b.heard, b.posted = now, len(own) > 0
	return others, nil
}
