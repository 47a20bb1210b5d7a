package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/e2e/chaos/check"
	"github.com/ehs/ehs/e2e/chaos/journal"
	"github.com/ehs/ehs/e2e/servers"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheCheckerSharesNoCodeWithTheProduct(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "./check").Output()
	ok(t, err)
	const module = "github.com/ehs/ehs"
	foreign := slices.DeleteFunc(strings.Fields(string(output)), func(path string) bool {
		return !strings.HasPrefix(path, module) && !strings.Contains(path, "sarama") && !strings.Contains(path, "gorm")
	})
	if want := []string{module + "/e2e/chaos/journal", module + "/e2e/chaos/check"}; !slices.Equal(foreign, want) {
		t.Errorf("it is built from %v", foreign)
	}
}

// TestShort is the suite's short form. Its three systems share the servers, so the one with faults comes last.
func TestShort(t *testing.T) {
	dir, err := os.MkdirTemp("", "ehs-chaos")
	ok(t, err)
	defer func() {
		if t.Failed() {
			t.Log("the logs, journals and data are kept in", dir)
		} else {
			ok(t, os.RemoveAll(dir))
		}
	}()
	ctx := t.Context()
	r, err := startRig(ctx, dir)
	defer r.close()
	ok(t, err)
	short := func(failures, faults int) plan {
		return plan{seed: 1, failures: failures, faults: faults, gap: 700 * time.Millisecond, short: true, logf: t.Logf}
	}
	faultless, errFaultless := r.newSystem(ctx, "faultless", "ehs", small)
	broken, errBroken := r.newSystem(ctx, "broken", "broken-ehs", small)
	faulty, errFaulty := r.newSystem(ctx, "faulty", "ehs", small)
	ok(t, errors.Join(errFaultless, errBroken, errFaulty))

	var faultlessVerdict, brokenVerdict, faultyVerdict *check.Verdict
	ok(t, all(func() (err error) {
		if err = faultless.start(ctx); err == nil {
			faultlessVerdict, err = faultless.run(ctx, short(600, 0))
		}
		return err
	}, func() error { return killWithBatchInFlight(ctx, broken) }, func() error { return faulty.start(ctx) }))
	t.Run("without faults, nothing is repeated", func(t *testing.T) { passed(t, faultlessVerdict, 600) })
	t.Run("the checker sees each kind of damage", func(t *testing.T) { damage(t, faultless) })

	ok(t, all(func() (err error) {
		// A resend counts as consumed only once intake's bookmarks are up to date, and the broken build stores none.
		p := short(0, 0)
		p.ignoreOutcomes = true
		brokenVerdict, err = broken.finish(ctx, p)
		return err
	}, func() (err error) {
		faultyVerdict, err = faulty.run(ctx, short(4000, len(kinds)))
		return err
	}))
	t.Run("a commit before the store loses messages", func(t *testing.T) {
		t.Log("\n", brokenVerdict)
		if brokenVerdict.Violations[check.Lost] == 0 {
			t.Error("the checker has seen no loss")
		}
	})
	t.Run("with every kind of fault, nothing is lost", func(t *testing.T) {
		passed(t, faultyVerdict, 4000)
		if len(faultyVerdict.Faults) != len(kinds) {
			t.Error("a kind of fault is missing")
		}
		if faultyVerdict.Redone == 0 || faultyVerdict.Erased != erasures {
			t.Error("a restore, a reset or an erasure had no effect")
		}
	})
}

func passed(t *testing.T, v *check.Verdict, failures int) {
	t.Log("\n", v)
	if len(v.Violations) > 0 {
		t.Error("a guarantee was broken")
	}
	if v.Failures < failures || v.DeadLetters == 0 || v.Tasks == 0 || len(v.States) != 4 {
		t.Error("the run lacks failures, dead letters, tasks or one of the final states")
	}
}

// buildBroken builds an instance that marks a batch's offset before it stores the batch, and trusts that commit.
// No file of the product changes.
func buildBroken(ctx context.Context, r *rig) error {
	replacements := map[string]string{}
	for file, change := range map[string][2]string{
		"broker/kafka/reader.go": {"r.addAnchors(batch)\n", "r.addAnchors(batch)\nr.moveTo(end)\n"},
		"broker/kafka/source.go": {"s.Bookmarks = s.Progress\n", ""},
	} {
		source, errPath := filepath.Abs("../../internal/" + file)
		code, errRead := os.ReadFile(source)
		if err := errors.Join(errPath, errRead); err != nil {
			return err
		}
		if strings.Count(string(code), change[0]) != 1 {
			return fmt.Errorf("%s has changed: update the lines that buildBroken patches", file)
		}
		replacements[source] = filepath.Join(r.dir, filepath.Base(file))
		if err := os.WriteFile(replacements[source], []byte(strings.Replace(string(code), change[0], change[1], 1)), 0o600); err != nil {
			return err
		}
	}
	overlay := filepath.Join(r.dir, "overlay.json")
	content, _ := json.Marshal(map[string]any{"Replace": replacements})
	return errors.Join(os.WriteFile(overlay, content, 0o600), r.build(ctx, "broken-ehs", "../..", "-overlay", overlay, "./cmd/ehs"))
}

// killWithBatchInFlight kills the broken instances once they have committed what they cannot store.
func killWithBatchInFlight(ctx context.Context, s *system) error {
	if err := errors.Join(buildBroken(ctx, s.rig), s.start(ctx)); err != nil {
		return err
	}
	messages := s.traffic(1)
	produceAndAwaitCommits := func(failures int, enough func(unread, total int64) bool) error {
		messages.produce(ctx, failures)
		return errors.Join(messages.flush(ctx), await(ctx, "intake's commits", func() (bool, error) {
			unread, total, err := s.unread(ctx, s.intakeGroup(), s.ErrorTopic)
			return enough(unread, total), err
		}))
	}
	var before int64
	if err := produceAndAwaitCommits(20, func(unread, total int64) bool {
		before = total
		return unread == 0 && total >= 20
	}); err != nil {
		return err
	}
	disturb(servers.Disturbance{Cut: true}, s.databaseProxies()...)
	defer disturb(servers.Disturbance{}, s.databaseProxies()...)
	if err := produceAndAwaitCommits(100, func(unread, total int64) bool { return total-unread > before }); err != nil {
		return err
	}
	for _, m := range s.instances {
		if err := m.stop(syscall.SIGKILL); err != nil {
			return err
		}
	}
	return errors.Join(s.instances[0].start(), s.instances[1].start(), s.instances[2].start())
}

// damage corrupts the data of a clean run in one way after another. The checker must find each.
func damage(t *testing.T, s *system) {
	ctx := t.Context()
	const one = "(SELECT id FROM ehs_errors WHERE state = 'PERMANENT' ORDER BY id OFFSET %d LIMIT 1)"
	sql := func(offset int, statements string) func() error {
		return func() error {
			_, err := s.sql.Exec(ctx, strings.ReplaceAll(statements, "ONE", fmt.Sprintf(one, offset)))
			return err
		}
	}
	before := map[check.Violation]int{}
	for _, corruption := range []struct {
		want check.Violation
		do   func() error
	}{
		{check.Altered, sql(0, "UPDATE ehs_contents SET record_value = coalesce(record_value, '') || 'x'::bytea WHERE error_id = ONE")},
		{check.Altered, sql(1, "UPDATE ehs_contents SET headers = headers || '\\x0100'::bytea WHERE error_id = ONE")},
		{check.Stuck, sql(2, "UPDATE ehs_errors SET state = 'SEND_TO_MANUALTASK' WHERE id = ONE")},
		{check.Lost, sql(3, "DELETE FROM ehs_errors WHERE id = ONE")},
		{check.Lost, sql(4, "UPDATE ehs_errors SET state = 'PERMANENT_RETRIED' WHERE id = ONE")},
		{check.StoredTwice, sql(5, `CREATE TEMPORARY TABLE twin AS SELECT * FROM ehs_errors WHERE id = ONE;
			UPDATE twin SET id = gen_random_uuid(), report_key = NULL, original_key = NULL; INSERT INTO ehs_errors SELECT * FROM twin`)},
		{check.Untrue, sql(6, "UPDATE ehs_errors SET previous_id = "+fmt.Sprintf(one, 7)+" WHERE id = ONE")},
		{check.Untrue, sql(8, "UPDATE ehs_errors SET state = 'PERMANENT_RETRIED', outcome = 'consumed' WHERE id = ONE")},
		{check.Lost, sql(9, "UPDATE ehs_errors SET erased = true, state = 'DELETED' WHERE id = ONE")},
		{check.NotErased, sql(10, "UPDATE ehs_contents SET record_key = '"+journal.Private+"' WHERE error_id = ONE")},
		{check.NotErased, func() error { return eraseBeforeAResend(ctx, s) }},
		{check.DuplicateTask, func() error {
			events, err := journal.Create[journal.TaskEvent](s.Journals)
			event := journal.TaskEvent{Type: "task.opened"}
			event.Data.TaskID = "another"
			events.Add(event)
			return errors.Join(err, events.Close())
		}},
		{check.NeedlessRepeat, func() error { return repeatAResend(ctx, s) }},
	} {
		ok(t, corruption.do())
		verdict, err := check.Check(ctx, s.Run)
		ok(t, err)
		if verdict.Violations[corruption.want] <= before[corruption.want] {
			t.Errorf("it has not found more %s:\n%s", corruption.want, verdict)
		}
		before = verdict.Violations
	}
}

// eraseBeforeAResend claims that a message was erased before the first of its resends.
func eraseBeforeAResend(ctx context.Context, s *system) error {
	records, err := check.Archive(ctx, s.Brokers, s.Topics[nativeTopic], 0)
	if err != nil {
		return err
	}
	resend := records[slices.IndexFunc(records, func(r journal.Record) bool { return r.ResendID != "" })]
	return journal.Write(s.Journals, journal.Erasure{Number: resend.Number, At: resend.At.Add(-time.Millisecond)})
}

func repeatAResend(ctx context.Context, s *system) error {
	var at journal.Position
	if err := s.sql.QueryRow(ctx,
		"SELECT resend_topic, resend_partition, resend_offset FROM ehs_errors WHERE state = 'TEMPORARY_RETRIED' LIMIT 1").
		Scan(&at.Topic, &at.Partition, &at.Offset); err != nil {
		return err
	}
	reader, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{at.Topic: {at.Partition: kgo.NewOffset().At(at.Offset)}}))
	if err != nil {
		return err
	}
	defer reader.Close()
	fetched := reader.PollRecords(ctx, 1)
	return errors.Join(fetched.Err(), s.client.ProduceSync(ctx, fetched.Records()...).FirstErr())
}
