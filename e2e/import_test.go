package e2e

import (
	"context"
	"crypto/md5"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/uuid"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/e2e/servers"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/failure/registry"
	p "github.com/ehs/ehs/persistence"
)

const jeapFirstVersion = `
CREATE TABLE causing_event (id uuid PRIMARY KEY, message_payload bytea NOT NULL, message_key bytea, message_topic varchar NOT NULL,
	message_partition integer NOT NULL, message_offset integer NOT NULL, metadata_id varchar NOT NULL,
	metadata_idempotence_id varchar NOT NULL,
	metadata_type_name varchar NOT NULL, metadata_type_version varchar NOT NULL, metadata_publisher_service varchar NOT NULL,
	metadata_publisher_system varchar NOT NULL, metadata_created timestamptz NOT NULL);
CREATE TABLE error (id uuid PRIMARY KEY, state varchar NOT NULL, error_event_data_code varchar NOT NULL,
	error_event_data_temporality varchar NOT NULL,
	error_event_data_message varchar, error_event_data_description varchar, error_event_data_stack_trace varchar,
	error_event_metadata_id varchar NOT NULL, error_event_metadata_idempotence_id varchar NOT NULL,
	error_event_metadata_type_name varchar NOT NULL,
	error_event_metadata_type_version varchar NOT NULL, error_event_metadata_publisher_service varchar NOT NULL,
	error_event_metadata_publisher_system varchar NOT NULL, error_event_metadata_created timestamptz NOT NULL,
	causing_event_id uuid REFERENCES causing_event, created timestamptz NOT NULL, modified timestamptz,
	manual_task_id uuid, version integer);
CREATE TABLE scheduled_resend (id uuid PRIMARY KEY, error_id uuid REFERENCES error, resend_at timestamptz,
	resent_at timestamptz, cancelled boolean, version integer);`

const jeapLaterVersions = `
CREATE TABLE message_header (id bigint PRIMARY KEY, causing_event_id uuid REFERENCES causing_event,
	header_name varchar NOT NULL, header_value bytea NOT NULL);
CREATE TABLE audit_log (id uuid PRIMARY KEY, user_auth_context varchar NOT NULL, user_subject varchar NOT NULL, user_ext_id varchar,
	user_given_name varchar, user_family_name varchar, error_id uuid REFERENCES error, action varchar, created timestamptz NOT NULL);
CREATE TABLE error_group (id uuid PRIMARY KEY, error_code varchar NOT NULL, event_name varchar NOT NULL, error_publisher varchar NOT NULL,
	error_message varchar NOT NULL, error_stack_trace_hash varchar, ticket_number varchar, free_text varchar, created timestamptz NOT NULL,
	modified timestamptz, UNIQUE (error_publisher, event_name, error_code, error_stack_trace_hash));
ALTER TABLE causing_event ADD message_cluster_name varchar, ADD UNIQUE (metadata_id);
ALTER TABLE error ADD closing_reason varchar(1000), ADD error_event_data_stack_trace_hash varchar,
	ADD error_group_id uuid REFERENCES error_group,
	ADD original_trace_context_trace_id bigint, ADD original_trace_context_span_id bigint, ADD original_trace_context_parent_span_id bigint,
	ADD original_trace_context_trace_id_string varchar, ADD original_trace_context_trace_id_high bigint,
	ADD original_trace_context_sampled boolean;`

// jeapShorthands make ids of names, and add failures of billing in the order of the calls. A message's name is its id and its value.
const jeapShorthands = `
CREATE SEQUENCE minutes;
CREATE FUNCTION id(name text) RETURNS uuid LANGUAGE sql AS 'SELECT md5(name)::uuid';
CREATE FUNCTION fail(name text, state text, message text) RETURNS void LANGUAGE sql AS $$
	INSERT INTO causing_event VALUES (id(message), message::bytea, 'k', '%s', 1, 7, message, message,
		'OrderPlaced', '1', 'checkout', 'shop', '2020-01-01Z')
		ON CONFLICT DO NOTHING;
	INSERT INTO error VALUES (id(name), state, 'BANK', 'TEMPORARY', 'down', NULL, 'trace', name, 'report-' || name,
		'MessageProcessingFailedEvent', '1',
		'billing', 'shop', '2020-01-02Z', id(message), now() - interval '30 days' + nextval('minutes') * interval '1 minute');
$$;`

// legacy is a system that comes from jEAP, whose tables are in the schema data.
type legacy struct {
	*system
	database string
}

func newLegacy(t *testing.T, versions ...string) legacy {
	l := legacy{system: newSystem(t)}
	l.database, _ = newDatabase(t)
	l.sql("CREATE SCHEMA data", strings.Join(versions, ""), fmt.Sprintf(jeapShorthands, l.orders),
		fmt.Sprintf(`CREATE USER reader_%s PASSWORD '%s';
		GRANT USAGE ON SCHEMA data TO reader_%[1]s; GRANT SELECT ON ALL TABLES IN SCHEMA data TO reader_%[1]s`, l.database,
			servers.DatabasePassword))
	return l
}

func (l legacy) sql(statements ...string) {
	l.Helper()
	ok(l, pg.Exec(l.database, append([]string{"SET search_path = data"}, statements...)...))
}

func (l legacy) url() string {
	return fmt.Sprintf("jdbc:postgresql://%s/%s?reWriteBatchedInserts=true&user=reader_%[2]s", pg.Addr, l.database)
}

// imports runs the command as a user who may only read, and checks that it says all these things.
func (l legacy) imports(succeeds bool, args string, says ...string) {
	l.Helper()
	cmd := l.command("import-jeap")
	cmd.Args = append(append(cmd.Args, l.url()), strings.Fields(args)...)
	cmd.Env = []string{"EHS_DATABASE_URL=" + l.databaseURL, "JEAP_DATABASE_PASSWORD=" + servers.DatabasePassword}
	output, err := cmd.CombinedOutput()
	words := strings.Join(strings.Fields(string(output)), " ")
	if succeeds != (err == nil) || slices.ContainsFunc(says, func(s string) bool { return !strings.Contains(words, s) }) {
		l.Fatalf("%v, and it should say %q:\n%s", err, says, output)
	}
}

func jeapID(name string) uuid.UUID { return uuid.UUID(md5.Sum([]byte(name))) }

func (l legacy) errorsWhere(filter ...p.Condition) []es.Error {
	l.Helper()
	errs, err := l.store.Find(l.Context(), p.Query{Filter: filter, Content: true, OrderBy: p.CreatedAt})
	ok(l, err)
	return errs
}

func (l legacy) stored(name string) es.Error {
	l.Helper()
	errs := l.errorsWhere(p.Is(p.ID, jeapID(name)))
	if len(errs) != 1 {
		l.Fatalf("the error %s is missing", name)
	}
	return errs[0]
}

func (l legacy) group(id uuid.UUID) es.Group {
	l.Helper()
	groups, err := l.store.FindGroups(l.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
	if err != nil || len(groups) != 1 {
		l.Fatalf("the group %s is missing: %v", id, err)
	}
	return groups[0]
}

func (l legacy) same(what string, got, want []any) {
	l.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		l.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestImportCopiesEverything(t *testing.T) {
	t.Parallel()
	l := newLegacy(t, jeapFirstVersion, jeapLaterVersions)
	for _, state := range es.States() {
		l.sql(fmt.Sprintf("SELECT fail('%s', '%[1]s', 'm-%[1]s')", state))
	}
	l.sql(`SELECT fail('first', 'TEMPORARY_RETRIED', 'again'), fail('unsent', 'TEMPORARY_RETRIED', 'again'), fail('copy',
			'TEMPORARY_RETRIED', 'again'),
			fail('third', 'PERMANENT', 'again'), fail('double', 'PERMANENT', 'again'), fail('mail', 'PERMANENT', 'again'),
			fail('tombstone', 'PERMANENT', 'EMPTY_CONTENT'), fail('empty', 'PERMANENT', ''), fail('stranded',
			'TEMPORARY_RETRY_PENDING', 'stranded');
		SELECT fail('bulk' || i, 'DELETED', 'bulk' || i % 7) FROM generate_series(1, 1200) i;
		UPDATE error SET error_event_metadata_idempotence_id = 'report-unsent' WHERE id = id('copy');
		UPDATE error SET error_event_metadata_publisher_service = 'mail' WHERE id = id('mail');
		INSERT INTO error_group VALUES (id('g'), 'BANK', 'OrderPlaced', 'billing', 'down', '0a1b2c3d', 'OPS-1', 'Ask Ann.', now()),
			(id('ticket only'), 'OLD', 'OrderPlaced', 'billing', 'old', NULL, 'OPS-2', NULL, now()), (id('same key'), 'OLD',
			'OrderPlaced', 'billing', 'old', NULL, NULL, 'n', now());
		UPDATE error SET error_event_data_stack_trace_hash = '0a1b2c3d' WHERE id IN (id('PERMANENT'), id('first'));
		UPDATE error SET error_group_id = id('g'), manual_task_id = id('task'), original_trace_context_trace_id_high = 2,
			original_trace_context_trace_id = -1,
			original_trace_context_span_id = 3 WHERE id = id('PERMANENT');
		UPDATE error SET closing_reason = 'Obsolete', modified = '2099-01-01Z' WHERE id = id('DELETED');
		UPDATE causing_event SET message_cluster_name = 'BIT' WHERE id = id('m-PERMANENT');
		INSERT INTO message_header VALUES (1, id('m-PERMANENT'), 'jeap-cert', '\x00ff'), (2, id('m-PERMANENT'), 'jeap-sign', '');
		INSERT INTO scheduled_resend VALUES (id('r1'), id('TEMPORARY_RETRY_PENDING'), '2099-01-01Z', NULL, false),
			(id('r2'), id('stranded'), now(), NULL, true);
		INSERT INTO audit_log VALUES (id('a1'), 'USER', 'u1', 'x1', 'Ann', 'Lee', id('DELETED'), 'DELETE_ERROR', now()),
			(id('a2'), 'SYS', 'robot', NULL, NULL, NULL, id('PERMANENT_RETRIED'), 'RESEND_CAUSING_EVENT', now() - interval '1 day')`)

	l.imports(false, "", `on the cluster "BIT"`, "--cluster BIT=default")
	l.imports(true, "--cluster bit=default", "1217 new", "errors 1217 1217", "pending resends 1 1", "task ids 1 1", "groups 3 3",
		"audit entries 2 2")
	l.imports(true, "--cluster bit=default", "0 new, 0 brought up to date", "audit entries 2 2")

	for _, state := range es.States() {
		e := l.stored(string(state))
		l.same(string(state), []any{e.State, e.ResolvedAt.IsZero(), !e.DueAt.IsZero(), l.group(e.GroupID).Code},
			[]any{state, state.Unresolved(), state.AwaitsTask() || state == es.TemporaryRetryPending, "BANK"})
	}
	e, g := l.stored("PERMANENT"), l.group(jeapID("g"))
	const trace = "0000000000000002ffffffffffffffff"
	l.same("the message", []any{
		e.Event.Cluster, e.Event.Topic, e.Event.Partition, e.Event.Offset, e.Event.Type,
		e.Event.Publisher, fmt.Sprintf("%s %s %q", e.Event.Key, e.Event.Value, e.Event.Headers),
	},
		[]any{
			"default", l.orders, 1, 7, "OrderPlaced", "checkout",
			`k m-PERMANENT [{"jeap-cert" "\x00\xff"} {"jeap-sign" ""} {"traceparent" "00-` + trace + `-0000000000000003-01"}]`,
		})
	l.same("the failure",
		[]any{e.Failure.Service, e.Failure.Message, e.Failure.StackTrace, e.Failure.TraceID, e.Failure.FailedAt.Unix(), e.TaskID},
		[]any{"billing", "down", "trace", trace, 1577923200, jeapID("task")})
	l.same("the group", []any{e.GroupID, l.stored("first").GroupID, g.Ticket, g.Notes, l.group(jeapID("ticket only")).Ticket},
		[]any{g.ID, g.ID, "OPS-1", "Ask Ann.", "OPS-2"})
	l.same("times", []any{l.stored("TEMPORARY_RETRY_PENDING").DueAt.UTC().Year(), l.stored("DELETED").ResolvedAt.UTC().Year(),
		l.stored("DELETED").ClosingReason}, []any{2099, 2099, "Obsolete"})
	l.same("EMPTY_CONTENT and empty",
		[]any{l.stored("tombstone").Event.Incomplete, l.stored("empty").Event.Value == nil, l.stored("empty").Event.Incomplete},
		[]any{true, false, false})
	l.same("without a schedule", []any{l.stored("stranded").State}, []any{es.SendToManualTask})
	third := l.stored("third")
	l.same("attempts", []any{third.FirstID, third.PreviousID, third.Attempt, third.Retries, l.stored("mail").Attempt},
		[]any{jeapID("first"), jeapID("copy"), 3, 2, 1})
	entries, err := l.store.FindAudit(t.Context(), p.Query{})
	if err != nil || len(entries) != 2 {
		t.Fatalf("%v: %+v", err, entries)
	}
	l.same("the audit trail", []any{
		entries[0].Action, entries[0].User, entries[1].Action, entries[1].User, entries[1].ErrorID, entries[1].Service, entries[1].Identity,
	},
		[]any{es.ActionResend, "robot", es.ActionClose, "Ann Lee", jeapID("DELETED"), "billing", "{USER u1 x1 Ann Lee}"})
}

func TestASecondImportKeepsTheChangesOfBothSides(t *testing.T) {
	t.Parallel()
	l := newLegacy(t, jeapFirstVersion, jeapLaterVersions)
	l.sql(`SELECT fail('ours', 'PERMANENT', 'm1'), fail('theirs', 'PERMANENT', 'm2'), fail('erased', 'PERMANENT', 'm3');
		INSERT INTO error_group VALUES (id('g'), 'BANK', 'OrderPlaced', 'billing', 'down', 'a', 'OPS-1', 'old', now()),
			(id('private'), 'BANK', 'OrderPlaced', 'billing', 'a name', 'b', NULL, NULL, now());
		UPDATE error SET error_group_id = CASE id WHEN id('erased') THEN id('private') ELSE id('g') END`)
	l.imports(true, "")

	closed, erased, g := l.stored("ours"), l.stored("erased"), l.group(jeapID("g"))
	ok(t, closed.Apply(es.Closed, time.Now()))
	erased.Erase(time.Now())
	g.Ticket = ""
	_, err := l.store.Update(t.Context(), p.Batch{Errors: []es.Error{closed, erased}, Groups: []es.Group{g}, Replace: true})
	ok(t, err)
	l.sql(`UPDATE error SET state = 'PERMANENT_RETRIED' WHERE id = id('theirs'); SELECT fail('new', 'PERMANENT', 'm2');
		UPDATE error_group SET ticket_number = 'OPS-2', free_text = 'new' WHERE id = id('g')`)
	l.imports(true, "", "1 new, 1 brought up to date", "errors 4 4", "groups 1 1")

	g = l.group(g.ID)
	l.same("after the second run", []any{
		l.stored("ours").State, l.stored("theirs").State, l.stored("new").PreviousID,
		l.stored("erased").Event.Value == nil, g.Ticket, g.Notes,
	},
		[]any{es.Deleted, es.PermanentRetried, jeapID("theirs"), true, "", "new"})
}

// auditDroppingStore drops audit entries, and returns no error.
type auditDroppingStore struct{ p.Store }

func (f auditDroppingStore) Add(ctx context.Context, batch p.Batch) ([]uuid.UUID, error) {
	batch.Audit = nil
	return f.Store.Add(ctx, batch)
}

func TestImportOfAnOldVersionAndWhatItRefuses(t *testing.T) {
	t.Parallel()
	l := newLegacy(t, jeapFirstVersion)
	l.sql("SELECT fail('old', 'PERMANENT', 'm')")
	l.imports(true, "", "errors 1 1", "groups 0 0")
	l.same("the old error", []any{string(l.stored("old").Event.Value), l.group(l.stored("old").GroupID).Title}, []any{"m", "down"})

	l.sql("CREATE SCHEMA other; SET search_path = other;" + jeapFirstVersion)
	l.imports(false, "", "one of: data, other")
	l.sql(jeapLaterVersions, "INSERT INTO audit_log VALUES (id('a'), 'SYS', 'robot', NULL, NULL, NULL, id('old'), 'DELETE_ERROR', now())")
	l.imports(false, "--schema DATA", "permission denied")

	l.sql("GRANT SELECT ON ALL TABLES IN SCHEMA data TO reader_" + l.database)
	err := ehs.ImportJEAP(t.Context(), ehs.JEAPImport{URL: l.url() + "&currentSchema=data", Password: servers.DatabasePassword},
		ehs.WithStore(auditDroppingStore{l.store}))
	if err == nil || !strings.Contains(err.Error(), "the counts differ") {
		t.Errorf("with entries lost: %v", err)
	}
}

type anySchemaID struct{ registry.Registry }

func (anySchemaID) Register(context.Context, string, registry.Schema) (registry.ID, error) {
	return registry.ID{Number: 1}, nil
}

// report writes billing's failure on a message as a jEAP service does.
func (l legacy) report(name, message string) {
	l.Helper()
	encoder, err := jeap.NewEncoder("shop", anySchemaID{})
	ok(l, err)
	records, err := encoder.Records(l.Context(), l.errorTopic, failure.MessageProcessingFailedEvent{
		ID: "report-" + name,
		Original: es.CausingEvent{
			ID: message, Type: "OrderPlaced", Record: es.Record{
				Topic: l.orders, Partition: 0, Offset: 99, Key: []byte("k"), Value: []byte(message),
			},
		},
		Failure: es.Failure{Service: "billing", Code: "BANK", Temporality: es.TemporalityPermanent, StackHash: "0a1b2c3d"},
	})
	ok(l, err)
	config := sarama.NewConfig()
	config.Producer.Return.Successes, config.Producer.Partitioner = true, sarama.NewManualPartitioner
	producer, err := sarama.NewSyncProducer([]string{kafka.Addr}, config)
	ok(l, err)
	defer func() { _ = producer.Close() }()
	_, _, err = producer.SendMessage(&sarama.ProducerMessage{
		Topic: l.errorTopic, Value: sarama.ByteEncoder(slices.Collect(records)[0].Value),
	})
	ok(l, err)
}

func TestImportedErrorsAreResentAndLinked(t *testing.T) {
	t.Parallel()
	l := newLegacy(t, jeapFirstVersion, jeapLaterVersions)
	l.sql(`SELECT fail('pending', 'TEMPORARY_RETRY_PENDING', 'due'), fail('first', 'TEMPORARY_RETRIED', 'again'), fail('second',
			'TEMPORARY_RETRIED', 'again');
		INSERT INTO scheduled_resend VALUES (id('r'), id('pending'), now(), NULL, false);
		INSERT INTO error_group VALUES (id('g'), 'BANK', 'OrderPlaced', 'billing', 'down', '0a1b2c3d', 'OPS-1', NULL, now());
		UPDATE error SET original_trace_context_trace_id_string = repeat('a', 32), original_trace_context_span_id = 1,
			original_trace_context_sampled = false`)
	l.imports(true, "")
	in := l.serve()

	l.awaitState(3, es.TemporaryRetried)
	want := "1 k due traceparent=00-" + strings.Repeat("a", 32) + "-0000000000000001-00,jeap_eh_target_service=billing,"
	if got := l.kcat("", "-C", "-e", "-t", l.orders, "-f", "%p %k %s %h"); !strings.HasPrefix(got, want) {
		t.Errorf("resent:\n got %s\nwant %s…", got, want)
	}
	if status, body := get(in.url + "/api/v1/errors/" + jeapID("second").String()); status != http.StatusOK {
		t.Errorf("%d %s", status, body)
	}

	l.report("first", "again")
	l.report("third", "again")
	third := l.awaitState(1, es.Permanent)[0]
	l.same("the answer to jEAP's resend", []any{len(l.errorsWhere()), third.PreviousID, third.Attempt, third.GroupID},
		[]any{4, jeapID("second"), 3, jeapID("g")})

	l.sql("SELECT fail('third', 'PERMANENT', 'again')")
	l.imports(true, "", "1 of them repeat a report", "errors 4 4")
}
