package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/ehs/ehs/e2e/chaos/journal"
	"github.com/ehs/ehs/e2e/servers"
)

const (
	// freezeTime is past a job's lock of 15 seconds and a consumer's session of 10, and longFreezeTime past a resend's lease of 60.
	freezeTime, longFreezeTime = 17 * time.Second, 65 * time.Second
	// hangTime is past the timeouts of the webhook and the registry.
	hangTime = 6 * time.Second
	delay    = 150 * time.Millisecond
	// heartbeat is how long a new member of a consumer group can wait for its partitions.
	heartbeat = 3 * time.Second
)

// kind is a kind of fault. It returns once its victim is back.
type kind struct {
	name   string
	inject func(*fault) error
}

// kinds begins with the freezes, which take longest.
var kinds = []kind{
	{"SIGSTOP of an instance", func(f *fault) error { return f.freeze(take(f, f.instances...)) }},
	{"SIGSTOP of a service", func(f *fault) error { return f.freeze(take(f, f.services...)) }},
	{"SIGKILL of an instance", func(f *fault) error { return take(f, f.instances...).restart(syscall.SIGKILL, f.last) }},
	{"SIGKILL of a service", func(f *fault) error { return take(f, f.services...).restart(syscall.SIGKILL, f.last) }},
	{"SIGKILL of a leader broker", (*fault).killLeader},
	{"SIGKILL of PostgreSQL", (*fault).killPostgres},
	{"PostgreSQL read-only", (*fault).makeReadOnly},
	{"rebalance of the instances", func(f *fault) error { return take(f, f.instances...).restart(syscall.SIGTERM, f.last) }},
	{"rebalance of a service", func(f *fault) error { return take(f, f.services...).restart(syscall.SIGTERM, f.last) }},
	{"cut from Kafka", func(f *fault) error { return f.cut(f.kafkaRoute()...) }},
	{"cut from PostgreSQL", func(f *fault) error { return f.cut(f.databaseRoute()...) }},
	{"delay to Kafka", func(f *fault) error { return f.spoil(servers.Weather{Delay: delay}, f.last, f.kafkaRoute()...) }},
	{"delay to PostgreSQL", func(f *fault) error { return f.spoil(servers.Weather{Delay: delay}, f.last, f.databaseRoute()...) }},
	{"task server down", func(f *fault) error { return f.cut(take(f, f.tasks)) }},
	{"task server hanging", func(f *fault) error { return f.spoil(servers.Weather{Stall: true}, f.hang, take(f, f.tasks)) }},
	{"registry down", func(f *fault) error { return f.spoilRegistry(servers.Weather{Cut: true}, f.last) }},
	{"registry hanging", func(f *fault) error { return f.spoilRegistry(servers.Weather{Stall: true}, f.hang) }},
	{"restore of PostgreSQL", (*fault).restore},
	{"offset reset, forward", func(f *fault) error { return f.resetOffsets(func(_, end int64) int64 { return end }) }},
	{"offset reset, backward", func(f *fault) error { return f.resetOffsets(func(at, _ int64) int64 { return max(at-rewind, 0) }) }},
	{"business topic made anew", (*fault).recreateTopic},
	{"erasure during retries", (*fault).erase},
}

// deal returns n faults, in rounds that each have every kind.
func deal(random *rand.Rand, n int) (dealt []kind) {
	for len(dealt) < n {
		dealt = append(dealt, kinds...)
		rest := dealt[len(dealt)-len(kinds)+2:]
		random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	}
	return dealt[:n]
}

// fault is one under way. Faults overlap, but no two have the same victim.
type fault struct {
	*system
	ctx      context.Context
	random   *rand.Rand
	messages *traffic
	// long lets a freeze outlast a lease, and brief is the plan's.
	long, brief bool

	claims *sync.Map // of each victim to its *sync.Mutex
	held   []*sync.Mutex
	start  time.Time
}

func (f *fault) run(k kind) error {
	err := k.inject(f)
	for _, claim := range f.held {
		claim.Unlock()
	}
	f.faults.Add(journal.Fault{Name: k.name, Start: f.start, End: time.Now()})
	if err != nil {
		return fmt.Errorf("%s: %w", k.name, err)
	}
	return nil
}

// take waits until one of the victims is free, and returns it.
func take[Victim any](f *fault, victims ...*Victim) *Victim {
	for i := f.random.IntN(len(victims)); ; i++ {
		victim := victims[i%len(victims)]
		claim, _ := f.claims.LoadOrStore(victim, &sync.Mutex{})
		if claim.(*sync.Mutex).TryLock() {
			f.held, f.start = append(f.held, claim.(*sync.Mutex)), time.Now()
			return victim
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (f *fault) last() {
	pause(f.ctx, time.Second+time.Duration(f.random.Int64N(int64(2*time.Second))))
}

func (f *fault) hang() { pause(f.ctx, hangTime) }

func (f *fault) freeze(m *member) error {
	m.process.Signal(syscall.SIGSTOP)
	defer m.process.Signal(syscall.SIGCONT)
	if f.long {
		pause(f.ctx, longFreezeTime)
	} else {
		pause(f.ctx, freezeTime)
	}
	return nil
}

func (f *fault) killLeader() error {
	take(f, &f.kafka)
	topic, leader := []string{f.ErrorTopic, f.Topics[nativeTopic]}[f.random.IntN(2)], int32(-1)
	if err := await(f.ctx, "a leader", func() (bool, error) {
		topics, err := f.admin.ListTopics(f.ctx, topic)
		partition, found := topics[topic].Partitions[f.random.Int32N(errorPartitions)]
		leader = partition.Leader
		return found && leader >= 0, err
	}); err != nil {
		return err
	}
	f.start = time.Now()
	f.kafka[leader].Kill()
	f.last()
	return errors.Join(f.kafka[leader].Start(), f.awaitReplicas(f.ctx))
}

func (f *fault) killPostgres() error {
	take(f, f.postgres).Kill()
	f.last()
	return f.postgres.Start()
}

// makeReadOnly does as a failover does: the connections that reached the demoted server stay read-only for good.
func (f *fault) makeReadOnly() error {
	server := take(f, f.postgres)
	err := server.Exec("postgres", "ALTER DATABASE "+f.database+" SET default_transaction_read_only = on",
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '"+f.database+"'")
	f.last()
	return errors.Join(err, server.Exec("postgres", "ALTER DATABASE "+f.database+" RESET default_transaction_read_only"))
}

// someOf returns one of the proxies, or all.
func (f *fault) someOf(proxies []*servers.Proxy) []*servers.Proxy {
	if i := f.random.IntN(2 * len(proxies)); i < len(proxies) {
		return proxies[i : i+1]
	}
	return proxies
}

func (f *fault) kafkaRoute() []*servers.Proxy {
	route := f.kafka.Route(f.random.IntN(2))
	take(f, route[0])
	return f.someOf(route)
}

func (f *fault) databaseRoute() []*servers.Proxy {
	take(f, f.instances[0].database)
	return f.someOf(f.databaseProxies())
}

func (s *system) databaseProxies() (proxies []*servers.Proxy) {
	for _, m := range s.instances {
		proxies = append(proxies, m.database)
	}
	return proxies
}

func setWeather(weather servers.Weather, proxies ...*servers.Proxy) {
	for _, proxy := range proxies {
		proxy.Set(weather)
	}
}

func (f *fault) spoil(weather servers.Weather, meanwhile func(), proxies ...*servers.Proxy) error {
	setWeather(weather, proxies...)
	meanwhile()
	setWeather(servers.Weather{}, proxies...)
	return nil
}

// cut first loses the answers, so that some requests have worked and their senders cannot know.
func (f *fault) cut(proxies ...*servers.Proxy) error {
	setWeather(servers.Weather{Mute: true}, proxies...)
	pause(f.ctx, time.Second)
	return f.spoil(servers.Weather{Cut: true}, f.last, proxies...)
}

// spoilRegistry restarts an instance and a service too, since only a process with an empty cache needs the registry.
func (f *fault) spoilRegistry(weather servers.Weather, meanwhile func()) error {
	registry, instance, service := take(f, f.registry), take(f, f.instances...), take(f, f.services[jeapTopic], f.services[jeapTopic+len(f.Topics)])
	if err := all(func() error { return instance.stop(syscall.SIGTERM) }, func() error { return service.stop(syscall.SIGTERM) }); err != nil {
		return err
	}
	registry.Set(weather)
	defer registry.Set(servers.Weather{})
	err := errors.Join(instance.start(), service.start())
	pause(f.ctx, heartbeat)
	meanwhile()
	return err
}
