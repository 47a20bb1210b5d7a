package check

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/e2e/chaos/journal"
)

// evidence is all that a run has left behind.
type evidence struct {
	produced    map[journal.Position]journal.Produced
	calls       map[journal.Position][]journal.Handled
	tasks       []journal.TaskEvent
	faults      []journal.Fault
	restores    []journal.Restore
	resets      []journal.Reset
	recreations []journal.Recreation
	// erased is when each message was erased, and private counts the rows that still hold one, by table.
	erased  map[int]time.Time
	private map[string]int
	// records are those of the business topics, in all their generations, and the dead letter topic.
	records    map[journal.Position]journal.Record
	rows       []row
	operations []string // the ids of those that have not finished
}

// row is a stored error.
type row struct {
	id, state, failure, task, outcome, closingReason string
	first, previous                                  string
	at, resentTo                                     journal.Position
	resendBegan, resentAt                            time.Time
	digest                                           uint64
	leased, erased                                   bool
}

func gather(ctx context.Context, run Run) (*evidence, error) {
	e := &evidence{
		produced: map[journal.Position]journal.Produced{}, calls: map[journal.Position][]journal.Handled{},
		records: map[journal.Position]journal.Record{}, erased: map[int]time.Time{}, private: map[string]int{},
	}
	stored := make(chan error)
	go func() { stored <- e.readDatabase(ctx, run.DatabaseURL) }()
	err := errors.Join(
		journal.Read(run.Journals, func(r journal.Recreation) { e.recreations = append(e.recreations, r) }),
		journal.Read(run.Journals, func(p journal.Produced) { e.produced[p.Position] = p }),
		journal.Read(run.Journals, func(h journal.Handled) {
			h.Generation = e.generation(h.Topic, h.At)
			e.calls[h.Position] = append(e.calls[h.Position], h)
		}),
		journal.Read(run.Journals, func(t journal.TaskEvent) { e.tasks = append(e.tasks, t) }),
		journal.Read(run.Journals, func(f journal.Fault) { e.faults = append(e.faults, f) }),
		journal.Read(run.Journals, func(r journal.Restore) { e.restores = append(e.restores, r) }),
		journal.Read(run.Journals, func(r journal.Reset) { e.resets = append(e.resets, r) }),
		journal.Read(run.Journals, func(erasure journal.Erasure) { e.erased[erasure.Number] = erasure.At }),
		journal.Read(run.Journals, func(r journal.Record) { e.records[r.Position] = r }),
		readKafka(ctx, run.Brokers, slices.Concat(run.Topics, []string{run.DeadLetterTopic}), func(r journal.Record) {
			r.Generation = e.generation(r.Topic, time.Now())
			e.records[r.Position] = r
		}), <-stored)
	e.findGenerations()
	return e, err
}

func (e *evidence) failedAt(at journal.Position, failure string) bool {
	return slices.ContainsFunc(e.calls[at], func(call journal.Handled) bool { return call.Failure == failure })
}

// readKafka visits the records that the topics hold now.
func readKafka(ctx context.Context, brokers, topics []string, visit func(journal.Record)) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topics...), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topics...)
	if err := errors.Join(err, ends.Error()); err != nil {
		return fmt.Errorf("list the ends of %v: %w", topics, err)
	}
	left := 0
	ends.Each(func(end kadm.ListedOffset) { left += int(end.Offset) }) // nothing is compacted, expired or transactional
	for left > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %v: %w", topics, err)
		}
		for r := range fetches.RecordsAll() {
			visit(recordOf(r))
			if end, _ := ends.Lookup(r.Topic, r.Partition); r.Offset < end.Offset {
				left--
			}
		}
	}
	return nil
}

func recordOf(r *kgo.Record) journal.Record {
	found := journal.Record{
		Position: journal.Position{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset}, Number: -1, At: r.Timestamp,
	}
	parts := [][]byte{r.Key, r.Value}
	for _, h := range r.Headers {
		switch h.Key {
		case "ehs-resend-id":
			found.ResendID = string(h.Value)
		case "number":
			_, _ = fmt.Sscan(string(h.Value), &found.Number)
		}
		if !slices.Contains(resendHeaders, h.Key) && !strings.HasPrefix(h.Key, "ehs-dead-letter-") {
			parts = append(parts, []byte(h.Key), h.Value)
		}
	}
	found.Digest = journal.Digest(parts...)
	return found
}

var resendHeaders = []string{
	"jeap_eh_target_service", "jeap_eh_error_handling_service", "ehs-resend-id", "ehs-resend-topic",
	"ehs-resend-original-offset", "ehs-resend-original-timestamp",
}

const errorsQuery = `SELECT id::text, state, message, coalesce(task_id::text, ''), coalesce(outcome, ''), closing_reason,
	EXISTS (SELECT FROM ehs_leases l WHERE l.error_id = id AND l.error_version = version),
	topic, record_partition, record_offset, resend_topic, resend_partition, resend_offset, record_key, record_value, headers,
	erased, coalesce(first_id::text, ''), coalesce(previous_id::text, ''),
	to_timestamp(coalesce(resend_record_time, resent_at, 0) / 1e6), to_timestamp(coalesce(resent_at, 0) / 1e6)
	FROM ehs_errors LEFT JOIN ehs_contents ON error_id = id`

func (e *evidence) readDatabase(ctx context.Context, url string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	var r row
	var key, value, headers []byte
	rows, _ := conn.Query(ctx, errorsQuery)
	if _, err := pgx.ForEachRow(rows, []any{
		&r.id, &r.state, &r.failure, &r.task, &r.outcome, &r.closingReason, &r.leased,
		&r.at.Topic, &r.at.Partition, &r.at.Offset, &r.resentTo.Topic, &r.resentTo.Partition, &r.resentTo.Offset, &key, &value, &headers,
		&r.erased, &r.first, &r.previous, &r.resendBegan, &r.resentAt,
	}, func() error {
		r.digest = journal.Digest(append([][]byte{key, value}, unpack(headers)...)...)
		e.rows = append(e.rows, r)
		return nil
	}); err != nil {
		return fmt.Errorf("read the errors: %w", err)
	}
	rows, _ = conn.Query(ctx, "SELECT id::text FROM ehs_operations WHERE state <> 'finished'")
	e.operations, err = pgx.CollectRows(rows, pgx.RowTo[string])
	return errors.Join(err, e.findPrivate(ctx, conn))
}

// unpack reads the column of headers: each key and value follows its length plus one, and 0 stands for null.
func unpack(packed []byte) (parts [][]byte) {
	for len(packed) > 0 {
		length, n := binary.Uvarint(packed)
		switch {
		case n <= 0 || length > uint64(len(packed)-n+1):
			return append(parts, packed) // damaged, which the digest will show
		case length == 0:
			parts, packed = append(parts, nil), packed[n:]
		default:
			end := n + int(length) - 1
			parts, packed = append(parts, packed[n:end]), packed[end:]
		}
	}
	return parts
}
