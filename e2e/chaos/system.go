package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/ehs/ehs/e2e/chaos/check"
	"github.com/ehs/ehs/e2e/chaos/journal"
	"github.com/ehs/ehs/e2e/servers"
)

// system is three instances and four services, with topics and a database of their own.
type system struct {
	*rig
	check.Run
	name, database string
	shape
	// originalTime is the timestamp of every original, plus a millisecond for each generation of the native topic.
	// A service recognises a resend by its later timestamp.
	originalTime time.Time
	sql          *pgxpool.Pool

	instances, services []*member
	tasks, registry     *servers.Proxy
	produced            journal.Writer[journal.Produced]
	faults              journal.Writer[journal.Fault]
	// destructiveFaults is only a target to lock. The faults that destroy data take it, since one could undo or block another.
	destructiveFaults bool
}

// shape is what differs between a small system and one that must take a million failures on two cores.
type shape struct {
	// partitions is the number that the native topic has. A service reports one failure at a time for each.
	partitions int32
	// odds is the number of messages of which 44 are not poison. A higher number makes a run cheaper.
	odds int
	// taskScopes holds each instance's EHS_TASK_SCOPE. They differ as they do during a rolling change of that setting.
	taskScopes [3]string
}

var (
	small = shape{2 * jeapShare, 200, [3]string{"group", "group", "error"}}
	large = shape{24 * jeapShare, 500, [3]string{"group", "group", "group"}}
)

const errorPartitions = 3

// The indexes in Topics of those whose services report natively and in jEAP's format.
const (
	nativeTopic = iota
	jeapTopic
)

// newSystem starts no process yet. Its instances will run the named program of the rig.
func (r *rig) newSystem(ctx context.Context, name, program string, shape shape) (*system, error) {
	s := &system{rig: r, name: name, shape: shape, originalTime: time.Now().Add(-time.Minute), Run: check.Run{
		Brokers: r.kafka.Addrs(), Topics: []string{name + "-orders", name + "-parcels"}, Journals: filepath.Join(r.dir, name),
		ErrorTopic: name + "-messageprocessing-failed", DeadLetterTopic: name + "-messageprocessing-deadletter",
	}}
	if err := errors.Join(s.createStorage(ctx), s.startStandIns()); err != nil {
		return nil, err
	}
	for i, scope := range shape.taskScopes {
		if err := s.addInstance(i, program, scope); err != nil {
			return nil, err
		}
	}
	for i := range 4 {
		s.addService(i, i%len(s.Topics))
	}
	r.onClose(func() {
		for _, m := range s.members() {
			m.process.Stop(syscall.SIGKILL)
		}
	})
	return s, nil
}

func (s *system) createStorage(ctx context.Context) (err error) {
	// Every fetch walks all the partitions of its leader, so the busy error topic has a leader of its own.
	if err := errors.Join(s.createTopic(ctx, s.ErrorTopic, errorPartitions, 0), s.createTopic(ctx, s.DeadLetterTopic, 1, 0),
		s.createTopic(ctx, s.Topics[nativeTopic], s.partitions, 1),
		s.createTopic(ctx, s.Topics[jeapTopic], s.partitions/jeapShare, 2)); err != nil {
		return err
	}
	s.database, s.DatabaseURL, err = s.postgres.NewDatabase()
	if err != nil {
		return err
	}
	s.sql, err = pgxpool.New(ctx, s.DatabaseURL+"?default_transaction_read_only=off")
	if err == nil {
		s.onClose(s.sql.Close)
	}
	return err
}

// startStandIns starts the task server, the registry and the journals.
func (s *system) startStandIns() error {
	if err := os.Mkdir(s.Journals, 0o700); err != nil {
		return err
	}
	var problems [5]error
	var events journal.Writer[journal.TaskEvent]
	events, problems[0] = journal.Create[journal.TaskEvent](s.Journals)
	s.produced, problems[1] = journal.Create[journal.Produced](s.Journals)
	s.faults, problems[2] = journal.Create[journal.Fault](s.Journals)
	s.registry, problems[3] = s.serve(srfake.NewRegistry().Handler())
	s.tasks, problems[4] = s.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event journal.TaskEvent
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		events.Add(event)
	}))
	return errors.Join(problems[:]...)
}

func (s *system) brokers(route int) string {
	var addrs []string
	for _, proxy := range s.kafka.Route(route) {
		addrs = append(addrs, proxy.Addr)
	}
	return strings.Join(addrs, ",")
}

func (s *system) addInstance(i int, program, taskScope string) error {
	addrs, errAddr := servers.FreeAddrs(1)
	database, errProxy := s.proxy(s.postgres.Addr)
	if err := errors.Join(errAddr, errProxy); err != nil {
		return err
	}
	s.instances = append(s.instances, &member{
		log:  filepath.Join(s.Journals, fmt.Sprintf("instance%d.log", i)),
		args: []string{filepath.Join(s.dir, program), "serve"}, addr: addrs[0], database: database,
		env: []string{
			"EHS_SYSTEM=" + s.name, "EHS_AUTH=none", "EHS_HTTP_ADDR=" + addrs[0], "EHS_KAFKA_BROKERS=" + s.brokers(instancesRoute),
			"EHS_DATABASE_URL=" + strings.Replace(s.DatabaseURL, s.postgres.Addr, database.Addr, 1),
			"EHS_SCHEMA_REGISTRY_URL=http://" + s.registry.Addr,
			"EHS_WEBHOOK_URL=http://" + s.tasks.Addr, "EHS_WEBHOOK_SECRET=sixteen bytes or more",
			"EHS_WEBHOOK_TIMEOUT=2s", "EHS_TASK_SCOPE=" + taskScope,
			"EHS_RESEND_DELAY=200ms", "EHS_RESEND_FACTOR=1", "EHS_SETTLE_TIME=200ms", "EHS_SERVICES=service=* group=*", "GOGC=400",
		},
	})
	return nil
}

func (s *system) addService(i, topic int) {
	args := []string{
		filepath.Join(s.dir, "service"), "-brokers", s.brokers(servicesRoute), "-topic", s.Topics[topic], "-error-topic", s.ErrorTopic,
		"-journal", s.Journals, "-resent-after", fmt.Sprint(s.originalTime.Add(30 * time.Second).UnixMilli()),
	}
	if topic == jeapTopic {
		args = append(args, "-registry", "http://"+s.registry.Addr)
	}
	s.services = append(s.services, &member{
		log: filepath.Join(s.Journals, fmt.Sprintf("service%d.log", i)), args: args, env: []string{"GOGC=400"},
	})
}

func (s *system) members() []*member { return slices.Concat(s.instances, s.services) }

func (s *system) intakeGroup() string { return s.name + "-error-handling-service" }

// groups returns the topic that each consumer group reads.
func (s *system) groups() map[string]string {
	return map[string]string{
		s.intakeGroup(): s.ErrorTopic, s.Topics[nativeTopic]: s.Topics[nativeTopic], s.Topics[jeapTopic]: s.Topics[jeapTopic],
	}
}

// start returns once every process has its partitions.
func (s *system) start(ctx context.Context) error {
	for _, m := range s.members() {
		if err := m.start(); err != nil {
			return err
		}
	}
	return await(ctx, "the consumer groups", func() (bool, error) {
		groups, err := s.admin.DescribeGroups(ctx, slices.Collect(maps.Keys(s.groups()))...)
		joined := 0
		for _, group := range groups {
			if group.State == "Stable" {
				joined += len(group.Members)
			}
		}
		return joined == len(s.members()), err
	})
}

// stopAndCheck stops the processes, and runs the checker.
func (s *system) stopAndCheck(ctx context.Context) (*check.Verdict, error) {
	var stops []func() error
	for _, m := range s.members() {
		stops = append(stops, func() error { return m.stop(syscall.SIGKILL) })
	}
	if err := all(stops...); err != nil {
		return nil, err
	}
	return check.Check(ctx, s.Run)
}
