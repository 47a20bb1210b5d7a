package intake

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// Obstacle is a reason why intake does not read an error topic, or any.
type Obstacle struct {
	Cluster string `json:"cluster,omitempty"`
	// Topic is a name or a pattern. It is empty if the whole cluster is affected, or if intake waits for something else.
	Topic string `json:"topic,omitempty"`
	// Cause is one word for programs, and Advice tells people what is wrong and what to change.
	Cause  string `json:"cause"`
	Advice string `json:"advice"`
	// Detail is the error's own text.
	Detail string `json:"detail,omitempty"`
}

// Obstacles are those that one instance knows of. The zero value has not been seen to read yet.
type Obstacles struct {
	mu sync.Mutex
	// topicFaults are what the Monitor has found, by cluster.
	topicFaults map[string][]Obstacle
	// polls are the poll errors that persist. Partition is -1 for the client as a whole.
	polls map[TopicPartition]Obstacle
	waits map[*Obstacle]bool
	// elsewhere hold up other instances' partitions.
	elsewhere []Obstacle
	// joined are the clusters on which the group was joined.
	joined  map[string]bool
	started bool
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (o *Obstacles) locked(f func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f()
}

// Wait notes an obstacle until done is called.
func (o *Obstacles) Wait(obstacle Obstacle) (done func()) {
	o.locked(func() { set(&o.waits, &obstacle, true) })
	return func() { o.locked(func() { delete(o.waits, &obstacle) }) }
}

// ownPartitions returns the obstacles on this instance's partitions, which no other instance can see for itself.
func (o *Obstacles) ownPartitions() (found []Obstacle) {
	o.locked(func() {
		for p, obstacle := range o.polls {
			if p.Topic != "" {
				found = append(found, obstacle)
			}
		}
		for obstacle := range o.waits {
			found = append(found, *obstacle)
		}
	})
	return distinct(found)
}

// All is empty only while intake is known to read every error topic.
func (o *Obstacles) All() []Obstacle {
	found := o.ownPartitions()
	o.locked(func() {
		found = slices.Concat(slices.Concat(slices.Collect(maps.Values(o.topicFaults))...), found, o.elsewhere)
		for p, obstacle := range o.polls {
			explained := slices.ContainsFunc(o.topicFaults[p.Cluster],
				func(s Obstacle) bool { return s.Topic == "" || s.Cause == obstacle.Cause })
			if p.Topic == "" && !explained {
				found = append(found, obstacle)
			}
		}
		if len(found) == 0 && !o.started {
			found = append(found, starting)
		}
	})
	return distinct(found)
}

// distinct keeps one for each cause on a topic, however many partitions it affects.
func distinct(all []Obstacle) []Obstacle {
	order := func(a, b Obstacle) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Cause, b.Cause))
	}
	slices.SortFunc(all, func(a, b Obstacle) int { return cmp.Or(order(a, b), cmp.Compare(a.Detail, b.Detail)) })
	return append([]Obstacle{}, slices.CompactFunc(all, func(a, b Obstacle) bool { return order(a, b) == 0 })...)
}
