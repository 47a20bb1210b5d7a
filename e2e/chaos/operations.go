package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ehs/ehs/e2e/chaos/check"
	"github.com/ehs/ehs/e2e/chaos/journal"
)

const (
	// burst is how many extra failures these faults produce, since the regular traffic may end while they wait for their targets.
	burst = 200
	// rewind is how far a backward reset moves each partition.
	rewind = 500
	// erasures is how many messages one fault erases.
	erasures = 20
)

// restore takes the database back to a copy, under the running instances.
func (f *fault) restore() error {
	lockTarget(f, &f.destructiveFaults)
	server, name := lockTarget(f, f.postgres), f.database
	exec := func(statements ...string) error {
		return await(f.ctx, statements[len(statements)-1], func() (bool, error) { return true, server.Exec("postgres", statements...) })
	}
	execWithoutClients := func(statement string) error {
		return exec("ALTER DATABASE "+name+" CONNECTION LIMIT 0",
			"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '"+name+"'", statement)
	}
	if err := errors.Join(execWithoutClients(fmt.Sprintf("CREATE DATABASE %[1]s_copy TEMPLATE %[1]s OWNER %[1]s STRATEGY FILE_COPY", name)),
		exec("ALTER DATABASE "+name+" CONNECTION LIMIT -1")); err != nil {
		return err
	}
	if err := f.workPastCopy(); err != nil {
		return err
	}
	f.waitBriefly()
	swap := fmt.Sprintf("ALTER DATABASE %[1]s RENAME TO %[1]s_undone; ALTER DATABASE %[1]s_copy RENAME TO %[1]s", name)
	if err := execWithoutClients(swap); err != nil {
		return err
	}
	restore := journal.Restore{Start: f.start, End: time.Now()}
	undone, errUndone := f.taskIDs(name + "_undone")
	kept, errKept := f.taskIDs(name)
	restore.ForgottenTasks = slices.DeleteFunc(undone, func(id string) bool {
		_, found := slices.BinarySearch(kept, id)
		return found
	})
	return errors.Join(errUndone, errKept, journal.Write(f.Journals, restore), exec("DROP DATABASE "+name+"_undone WITH (FORCE)"))
}

// workPastCopy returns once errors were stored and a dead letter was written, so that the restore has both to undo.
func (f *fault) workPastCopy() error {
	copied, lettersBefore := time.Now(), int64(-1)
	f.messages.produceMore(f.ctx, burst)
	return await(f.ctx, "work that the copy lacks", func() (stored bool, _ error) {
		_, letters, err := f.unread(f.ctx, f.intakeGroup(), f.DeadLetterTopic)
		if err != nil {
			return false, err
		}
		if lettersBefore < 0 {
			lettersBefore = letters
			f.messages.produceJunk(f.ctx)
		}
		err = f.sql.QueryRow(f.ctx, "SELECT EXISTS (SELECT FROM ehs_errors WHERE created_at > $1)", copied.UnixMicro()).Scan(&stored)
		return stored && letters > lettersBefore, err
	})
}

// taskIDs returns the sorted ids of the tasks in a database.
func (f *fault) taskIDs(database string) ([]string, error) {
	conn, err := pgx.Connect(f.ctx, fmt.Sprintf("postgres://postgres@%s/%s", f.postgres.Addr, database))
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(f.ctx) }()
	rows, _ := conn.Query(f.ctx, "SELECT task_id::text FROM ehs_errors WHERE task_id IS NOT NULL GROUP BY task_id ORDER BY task_id")
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// whileStopped stops the members, and starts them again after the work.
func (f *fault) whileStopped(members []*member, work func() error) error {
	var stops []func() error
	for _, m := range members {
		lockTarget(f, m)
		stops = append(stops, func() error { return m.stop(syscall.SIGTERM) })
	}
	if err := all(stops...); err != nil {
		return err
	}
	err := work()
	for _, m := range members {
		err = errors.Join(err, m.start())
	}
	return err
}

// resetOffsets moves intake's group, as Kafka's tool does. That needs the group to be empty.
func (f *fault) resetOffsets(to func(committed, end int64) int64) error {
	return f.whileStopped(f.instances, func() error {
		f.messages.produceMore(f.ctx, burst)
		if err := await(f.ctx, "unread reports", func() (bool, error) {
			unread, _, err := f.unread(f.ctx, f.intakeGroup(), f.ErrorTopic)
			return unread > 0, err
		}); err != nil {
			return err
		}
		reset, offsets := journal.Reset{To: map[int32]int64{}}, kadm.Offsets{}
		if err := await(f.ctx, "the offsets", func() (bool, error) {
			committed, errCommitted := f.admin.FetchOffsets(f.ctx, f.intakeGroup())
			ends, errEnds := f.admin.ListEndOffsets(f.ctx, f.ErrorTopic)
			ends.Each(func(end kadm.ListedOffset) {
				at, _ := committed.Lookup(f.ErrorTopic, end.Partition)
				reset.To[end.Partition] = to(at.At, end.Offset)
			})
			return len(reset.To) == errorPartitions, errors.Join(errCommitted, errEnds, committed.Error(), ends.Error())
		}); err != nil {
			return err
		}
		for partition, offset := range reset.To {
			offsets.AddOffset(f.ErrorTopic, partition, offset, -1)
		}
		err := await(f.ctx, "the reset", func() (bool, error) { return true, f.admin.CommitAllOffsets(f.ctx, f.intakeGroup(), offsets) })
		reset.At = time.Now()
		return errors.Join(err, journal.Write(f.Journals, reset))
	})
}

// recreateTopic deletes the native topic while resends wait on it for the stopped services, and fills the new one past their offsets.
func (f *fault) recreateTopic() error {
	lockTarget(f, &f.destructiveFaults)
	lockTarget(f, &f.kafka)
	topic := f.Topics[nativeTopic]
	f.messages.produceMore(f.ctx, burst)
	return f.whileStopped([]*member{f.services[nativeTopic], f.services[nativeTopic+len(f.Topics)]}, func() error {
		f.waitBriefly()
		var held int
		if err := f.messages.nextGeneration(f.ctx, func(generation int) (err error) {
			held, err = f.replaceTopic(topic, generation)
			return err
		}); err != nil {
			return err
		}
		f.messages.produceMore(f.ctx, min(held*5/4, 10*burst))
		return nil
	})
}

// replaceTopic returns how many records the old one held.
func (f *fault) replaceTopic(topic string, generation int) (int, error) {
	recreation := journal.Recreation{Topic: topic, Start: time.Now()}
	records, err := check.Archive(f.ctx, f.Brokers, topic, generation)
	if err != nil {
		return 0, err
	}
	if err := await(f.ctx, "the deletion of "+topic, func() (bool, error) {
		_, _ = f.admin.DeleteTopics(f.ctx, topic)
		topics, err := f.admin.ListTopics(f.ctx)
		return !topics.Has(topic), err
	}); err != nil {
		return 0, err
	}
	recreation.End = time.Now()
	f.client.PurgeTopicsFromClient(topic)
	return len(records), errors.Join(journal.Write(f.Journals, records...), journal.Write(f.Journals, recreation),
		f.createTopic(f.ctx, topic, f.partitions, 1))
}

// erase sends messages that fail on every try, and erases one error of each, with a pause for the retries to get going.
func (f *fault) erase() error {
	lockTarget(f, &f.destructiveFaults)
	// asked holds the messages that are left, and whether a request has gone out for them.
	asked := map[int]bool{}
	for _, number := range f.messages.producePrivate(f.ctx, erasures) {
		asked[number] = false
	}
	f.waitBriefly()
	return await(f.ctx, "the erasures", func() (bool, error) {
		if f.short && time.Since(f.start) > freezeTime+heartbeat {
			f.endLeases(f.ctx)
		}
		ids, err := f.privateErrors(f.ctx)
		if err != nil {
			return false, err
		}
		for _, number := range slices.Sorted(maps.Keys(asked)) {
			id, stored := ids[string(privateValue(number))]
			done := asked[number] && !stored // an answer was lost
			if stored {
				asked[number], done = true, f.post(f.ctx, "errors/"+id+"/erase", `{"reason": "on request"}`)
			}
			if done {
				delete(asked, number)
				err = errors.Join(err, journal.Write(f.Journals, journal.Erasure{Number: number, At: time.Now()}))
			}
		}
		return len(asked) == 0, err
	})
}

// privateErrors returns the id of an error for each message, by the message's value.
func (s *system) privateErrors(ctx context.Context) (map[string]string, error) {
	rows, _ := s.sql.Query(ctx, `SELECT record_value, id::text FROM ehs_errors JOIN ehs_contents ON error_id = id
		WHERE group_id = ANY (ARRAY(SELECT id FROM ehs_groups WHERE code = $1))`, private)
	var value []byte
	var id string
	ids := map[string]string{}
	_, err := pgx.ForEachRow(rows, []any{&value, &id}, func() error {
		ids[string(value)] = id
		return nil
	})
	return ids, err
}
