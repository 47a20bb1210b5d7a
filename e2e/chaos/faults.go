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
	// freezeTime outlasts a job's lock (15 seconds) and a consumer's session (10). longFreezeTime outlasts a resend's lease (60).
	freezeTime, longFreezeTime = 17 * time.Second, 65 * time.Second
	// hangTime outlasts the timeouts of the webhook and the registry.
	hangTime = 6 * time.Second
	delay    = 150 * time.Millisecond
	// heartbeat is how long a new member of a consumer group can wait for its partitions.
	heartbeat = 3 * time.Second
)

// kind is a kind of fault. Its function returns once the target works again.
type kind struct {
	name   string
	inject func(*fault) error
}

// kinds begins with the freezes, which take longest.
var kinds = []kind{
	{"SIGSTOP of an instance", func(f *fault) error { return f.freeze(lockTarget(f, f.instances...)) }},
	{"SIGSTOP of a service", func(f *fault) error { return f.freeze(lockTarget(f, f.services...)) }},
	{"SIGKILL of an instance", func(f *fault) error { return lockTarget(f, f.instances...).restart(syscall.SIGKILL, f.waitBriefly) }},
	{"SIGKILL of a service", func(f *fault) error { return lockTarget(f, f.services...).restart(syscall.SIGKILL, f.waitBriefly) }},
	{"SIGKILL of a leader broker", (*fault).killLeader},
	{"SIGKILL of PostgreSQL", (*fault).killPostgres},
	{"PostgreSQL read-only", (*fault).makeReadOnly},
	{"rebalance of the instances", func(f *fault) error { return lockTarget(f, f.instances...).restart(syscall.SIGTERM, f.waitBriefly) }},
	{"rebalance of a service", func(f *fault) error { return lockTarget(f, f.services...).restart(syscall.SIGTERM, f.waitBriefly) }},
	{"cut from Kafka", func(f *fault) error { return f.cut(f.kafkaRoute()...) }},
	{"cut from PostgreSQL", func(f *fault) error { return f.cut(f.databaseRoute()...) }},
	{"delay to Kafka", func(f *fault) error {
		return f.disturbWhile(servers.Disturbance{Delay: delay}, f.waitBriefly, f.kafkaRoute()...)
	}},
	{
		"delay to PostgreSQL", func(f *fault) error {
			return f.disturbWhile(servers.Disturbance{Delay: delay}, f.waitBriefly, f.databaseRoute()...)
		},
	},
	{"task server down", func(f *fault) error { return f.cut(lockTarget(f, f.tasks)) }},
	{
		"task server hanging", func(f *fault) error {
			return f.disturbWhile(servers.Disturbance{Stall: true}, f.hang, lockTarget(f, f.tasks))
		},
	},
	{"registry down", func(f *fault) error { return f.disturbRegistry(servers.Disturbance{Cut: true}, f.waitBriefly) }},
	{"registry hanging", func(f *fault) error { return f.disturbRegistry(servers.Disturbance{Stall: true}, f.hang) }},
	{"restore of PostgreSQL", (*fault).restore},
	{"offset reset, forward", func(f *fault) error { return f.resetOffsets(func(_, end int64) int64 { return end }) }},
	{"offset reset, backward", func(f *fault) error { return f.resetOffsets(func(at, _ int64) int64 { return max(at-rewind, 0) }) }},
	{"business topic recreated", (*fault).recreateTopic},
	{"erasure during retries", (*fault).erase},
}

// chooseFaults returns n faults, in rounds that each have every kind.
func chooseFaults(random *rand.Rand, n int) (chosen []kind) {
	for len(chosen) < n {
		chosen = append(chosen, kinds...)
		rest := chosen[len(chosen)-len(kinds)+2:]
		random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	}
	return chosen[:n]
}

// fault is a fault that is being injected. Faults overlap, but never on the same target.
type fault struct {
	*system
	ctx      context.Context
	random   *rand.Rand
	messages *traffic
	// long makes a freeze outlast a lease. short is copied from the plan.
	long, short bool

	claims *sync.Map // from each target to its *sync.Mutex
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

// lockTarget waits until no other fault uses one of the targets, and locks it until this fault ends.
func lockTarget[Target any](f *fault, targets ...*Target) *Target {
	for i := f.random.IntN(len(targets)); ; i++ {
		target := targets[i%len(targets)]
		claim, _ := f.claims.LoadOrStore(target, &sync.Mutex{})
		if claim.(*sync.Mutex).TryLock() {
			f.held, f.start = append(f.held, claim.(*sync.Mutex)), time.Now()
			return target
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (f *fault) waitBriefly() {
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
	lockTarget(f, &f.kafka)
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
	f.waitBriefly()
	return errors.Join(f.kafka[leader].Start(), f.awaitReplicas(f.ctx))
}

func (f *fault) killPostgres() error {
	lockTarget(f, f.postgres).Kill()
	f.waitBriefly()
	return f.postgres.Start()
}

// makeReadOnly imitates a failover: the connections that reached the demoted server stay read-only for good.
func (f *fault) makeReadOnly() error {
	server := lockTarget(f, f.postgres)
	err := server.Exec("postgres", "ALTER DATABASE "+f.database+" SET default_transaction_read_only = on",
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '"+f.database+"'")
	f.waitBriefly()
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
	lockTarget(f, route[0])
	return f.someOf(route)
}

func (f *fault) databaseRoute() []*servers.Proxy {
	lockTarget(f, f.instances[0].database)
	return f.someOf(f.databaseProxies())
}

func (s *system) databaseProxies() (proxies []*servers.Proxy) {
	for _, m := range s.instances {
		proxies = append(proxies, m.database)
	}
	return proxies
}

func disturb(disturbance servers.Disturbance, proxies ...*servers.Proxy) {
	for _, proxy := range proxies {
		proxy.Set(disturbance)
	}
}

func (f *fault) disturbWhile(disturbance servers.Disturbance, meanwhile func(), proxies ...*servers.Proxy) error {
	disturb(disturbance, proxies...)
	meanwhile()
	disturb(servers.Disturbance{}, proxies...)
	return nil
}

// cut first drops only the answers, so that some requests succeed without their senders knowing.
func (f *fault) cut(proxies ...*servers.Proxy) error {
	disturb(servers.Disturbance{Mute: true}, proxies...)
	pause(f.ctx, time.Second)
	return f.disturbWhile(servers.Disturbance{Cut: true}, f.waitBriefly, proxies...)
}

// disturbRegistry restarts an instance and a service too, since only a process with an empty cache needs the registry.
func (f *fault) disturbRegistry(disturbance servers.Disturbance, meanwhile func()) error {
	registry, instance := lockTarget(f, f.registry), lockTarget(f, f.instances...)
	service := lockTarget(f, f.services[jeapTopic], f.services[jeapTopic+len(f.Topics)])
	if err := all(func() error { return instance.stop(syscall.SIGTERM) },
		func() error { return service.stop(syscall.SIGTERM) }); err != nil {
		return err
	}
	registry.Set(disturbance)
	defer registry.Set(servers.Disturbance{})
	err := errors.Join(instance.start(), service.start())
	pause(f.ctx, heartbeat)
	meanwhile()
	return err
}
