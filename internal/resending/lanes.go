package resending

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ehs/ehs/internal/broker"
)

const (
	// maxLanes is the most lanes of their own that a cluster's topics and services have at a time, since a report can name any.
	maxLanes = 64
	// manyTopics is how many can be due before it pays to ask which of them exist, and listTimeout how long that may delay them.
	manyTopics, listTimeout = 16, time.Second
)

// lane is what one worker sends: a service's resends from one topic, so that they wait for no others.
// A cluster has two more, which are shared: one for its missing topics, and one for all that is past maxLanes.
type lane struct {
	destination
	service           string
	missing, overflow bool
}

// lanes passes what is found due to the workers.
type lanes struct {
	mu      sync.Mutex
	latest  map[lane][]dueShare
	working map[lane]bool
}

// assign returns the lanes that have something to send.
func (ls *lanes) assign(due []dueShare, laneIfMissing map[destination]lane) []lane {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.latest = map[lane][]dueShare{}
	inCluster := map[string]int{}
	for l := range ls.working {
		if !l.missing && !l.overflow {
			inCluster[l.cluster]++
		}
	}
	for _, d := range due {
		l := lane{destination: d.from, service: d.Service}
		switch shared, missing := laneIfMissing[d.from]; {
		case ls.working[l] || ls.latest[l] != nil:
		case missing:
			l = shared
		case inCluster[l.cluster] < maxLanes:
			inCluster[l.cluster]++
		default:
			l = lane{destination: destination{cluster: l.cluster}, overflow: true}
		}
		ls.latest[l] = append(ls.latest[l], d)
	}
	return slices.Collect(maps.Keys(ls.latest))
}

// take gives a lane's worker what was last found due there, or nil if it has had that.
func (ls *lanes) take(l lane) []dueShare {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	defer delete(ls.latest, l)
	ls.working[l] = true
	return ls.latest[l]
}

func (ls *lanes) leave(l lane) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.working, l)
}

// missingTopics returns the shared lane of each topic that seems not to exist. It decides only who waits for whom: all are tried.
func (s *Sender) missingTopics(ctx context.Context, due []dueShare) map[destination]lane {
	missing, byCluster := map[destination]lane{}, map[string]map[string]bool{}
	for _, d := range due {
		switch cluster := d.from.cluster; {
		case s.Clusters[cluster] == nil:
			missing[d.from] = lane{missing: true}
		case byCluster[cluster] == nil:
			byCluster[cluster] = map[string]bool{d.from.topic: true}
		default:
			byCluster[cluster][d.from.topic] = true
		}
	}
	for cluster, topics := range byCluster {
		if len(topics) <= manyTopics {
			continue
		}
		listed := s.Preflight.topics(ctx, cluster)
		for topic := range topics {
			if len(listed) > 0 && !listed[topic] {
				missing[destination{cluster, topic}] = lane{destination: destination{cluster: cluster}, missing: true}
			}
		}
	}
	return missing
}

// topics returns none if the cluster does not list them in time.
func (f *Preflight) topics(ctx context.Context, cluster string) map[string]bool {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	listed, _ := ask(ctx, f.answers, question{cluster, "", "topics"}, func(ctx context.Context) (map[string]bool, error) {
		names, err := f.clusters[cluster].Topics(ctx, broker.Selection{Patterns: []string{"*"}})
		listed := map[string]bool{}
		for _, name := range names {
			listed[name] = true
		}
		return listed, err
	})
	return listed
}
