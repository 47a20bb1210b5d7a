package jeapimport

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/text"
)

const noID = `'00000000-0000-0000-0000-000000000000'`

// selectErrors lists the attempts of each message and service together, oldest first.
// The small tables are summed up before the join, because jEAP has no index to look their rows up by.
const selectErrors = `
SELECT e.id, e.state, e.created, coalesce(r.resent_at, e.modified, e.created) AS modified, r.due_at,
	coalesce(e.manual_task_id, ` + noID + `) AS task_id, coalesce(e.closing_reason, '') AS closing_reason,
	e.error_event_metadata_idempotence_id AS report_id, e.error_event_metadata_publisher_service AS service,
	e.error_event_metadata_created AS failed_at,
	e.error_event_data_code AS code, e.error_event_data_temporality AS temporality, coalesce(e.error_event_data_message, '') AS message,
	coalesce(e.error_event_data_description, '') AS description, coalesce(e.error_event_data_stack_trace, '') AS stack_trace,
	coalesce(e.error_event_data_stack_trace_hash, '') AS stack_hash,
	coalesce(e.original_trace_context_trace_id_string, '') AS trace_text, coalesce(e.original_trace_context_trace_id_high, 0) AS trace_high,
	coalesce(e.original_trace_context_trace_id, 0) AS trace_low, coalesce(e.original_trace_context_span_id, 0) AS span,
	coalesce(e.original_trace_context_sampled, true) AS sampled,
	c.message_key AS key, c.message_payload AS value, coalesce(c.message_cluster_name, '') AS cluster,
	coalesce(c.message_topic, '') AS topic,
	coalesce(c.message_partition, -1) AS partition, coalesce(c.message_offset, -1) AS "offset",
	coalesce(c.metadata_id, '') AS message_id,
	coalesce(c.metadata_type_name, '') AS message_type, coalesce(c.metadata_publisher_service, '') AS publisher,
	c.metadata_created AS published_at,
	h.header_names, h.header_values, e.error_group_id IS NOT NULL AS grouped, lead(e.id) OVER attempts IS NULL AS last, ` + groupColumns + `
FROM {error} e
LEFT JOIN {causing_event} c ON c.id = e.causing_event_id
LEFT JOIN (SELECT error_id, max(resent_at) AS resent_at, min(resend_at) FILTER (WHERE ` + pendingResend + `) AS due_at
	FROM {scheduled_resend} r GROUP BY 1) r ON r.error_id = e.id
LEFT JOIN (SELECT causing_event_id, array_agg(header_name::text ORDER BY id) AS header_names,
		array_agg(header_value ORDER BY id) AS header_values
	FROM {message_header} h GROUP BY 1) h ON h.causing_event_id = c.id
LEFT JOIN {error_group} g ON g.id = coalesce(e.error_group_id, (SELECT id FROM {error_group} alike
	WHERE (error_publisher, event_name, error_code, error_stack_trace_hash) =
		(e.error_event_metadata_publisher_service, c.metadata_type_name, e.error_event_data_code, e.error_event_data_stack_trace_hash)
	LIMIT 1))
WINDOW attempts AS (PARTITION BY e.error_event_metadata_publisher_service, c.metadata_id ORDER BY e.created, e.id)
ORDER BY e.error_event_metadata_publisher_service, c.metadata_id, e.created, e.id`

const pendingResend = `resent_at IS NULL AND cancelled IS NOT TRUE`

type errorRow struct {
	ID, TaskID                                  uuid.UUID
	State                                       es.State
	Created, Modified, FailedAt                 time.Time
	DueAt, PublishedAt                          *time.Time
	ClosingReason, ReportID                     string
	Service, Code, Temporality                  string
	Message, Description, StackTrace, StackHash string

	TraceText                 string
	TraceHigh, TraceLow, Span int64
	Sampled                   bool

	Key, Value                        []byte
	Cluster, Topic                    string
	Partition                         int32
	Offset                            int64
	MessageID, MessageType, Publisher string
	HeaderNames                       []string
	HeaderValues                      [][]byte

	// Last means that the service has not failed on this message since.
	Last bool
	// Grouped means that the group is the error's own, and not just one with the same key.
	Grouped bool
	groupRow
}

// toError returns all that the row says by itself: no group, no link and no cluster.
func (r errorRow) toError() (es.Error, error) {
	if !slices.Contains(es.States(), r.State) {
		return es.Error{}, fmt.Errorf("error %s has the state %q, which this release does not know", r.ID, r.State)
	}
	e := es.Error{
		ID: r.ID, State: r.State, Format: jeap.Format, Targeted: true, CreatedAt: r.Created,
		ClosingReason: r.ClosingReason, TaskID: r.TaskID,
		Warnings: []string{identity.ImportWarning + " Headers may be missing, since a jEAP report holds only some of them."},
		Failure: es.Failure{
			Service: text.Name(r.Service), Code: text.Name(r.Code), Temporality: es.Temporality(text.Name(r.Temporality)),
			FailedAt: r.FailedAt,
			Message:  r.Message, Description: r.Description, StackTrace: r.StackTrace,
			StackHash: text.Name(strings.TrimSpace(r.StackHash)), TraceID: r.traceID(),
		},
		Event: es.CausingEvent{
			Record: es.Record{
				Topic: text.Name(r.Topic), Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value, Headers: r.headers(),
			},
			Type: text.Name(r.MessageType), ID: text.Name(r.MessageID), Publisher: text.Name(r.Publisher), Incomplete: r.Value == nil,
		},
	}
	if r.PublishedAt != nil {
		e.Event.PublishedAt = *r.PublishedAt
	}
	e.Event.Record = identity.RestoreTombstone(e.Event.Record)
	switch {
	case e.Event.Incomplete:
		e.Warnings = []string{"It was imported from jEAP, which held no Kafka message for it."}
	case e.Event.Value == nil:
		e.Warnings[0] += " " + identity.TombstoneWarning
	case string(e.Event.Value) == jeap.Tombstone:
		e.Event.Value, e.Event.Incomplete = nil, true
		e.Warnings = []string{"It was imported from jEAP, which held EMPTY_CONTENT in place of its value. " +
			"A resend reads it from its topic."}
	}
	r.schedule(&e)
	return e, nil
}

func (r errorRow) schedule(e *es.Error) {
	switch {
	case e.State == es.TemporaryRetryPending && r.DueAt != nil:
		e.DueAt = *r.DueAt
	case e.State == es.TemporaryRetryPending:
		e.State, e.Escalation = es.SendToManualTask, "It waited in jEAP for a resend that was not scheduled."
	case e.State.Open():
		e.Escalation = "It was permanent in jEAP."
	case !e.State.Unresolved():
		e.ResolvedAt = r.Modified
	}
	if e.State.AwaitsTask() {
		e.DueAt = r.Modified
	}
	if resent(e.State) {
		e.Resend = es.Resend{SentAt: r.Modified, Partition: -1, Offset: -1}
	}
}

func resent(s es.State) bool {
	return s == es.TemporaryRetried || s == es.PermanentRetried || s == es.ResolveOnManualTask
}

var hexID = regexp.MustCompile(`^([0-9a-f]{16}){1,2}$`)

func (r errorRow) traceID() string {
	id := strings.ToLower(r.TraceText)
	if numbers := r.TraceHigh != 0 || r.TraceLow != 0; numbers && (len(id) != 32 || !hexID.MatchString(id)) {
		return fmt.Sprintf("%016x%016x", uint64(r.TraceHigh), uint64(r.TraceLow)) //nolint:gosec // unsigned, but stored signed
	}
	if !hexID.MatchString(id) || strings.Trim(id, "0") == "" {
		return ""
	}
	return strings.Repeat("0", 32-len(id)) + id
}

// headers returns the stored ones, and one that continues the trace.
func (r errorRow) headers() (headers []es.Header) {
	for i, name := range r.HeaderNames {
		headers = append(headers, es.Header{Key: name, Value: r.HeaderValues[i]})
	}
	if id := r.traceID(); id != "" && !slices.Contains(r.HeaderNames, "traceparent") {
		flags := "00"
		if r.Sampled {
			flags = "01"
		}
		span := uint64(cmp.Or(r.Span, 1)) //nolint:gosec // unsigned, but stored signed; zero is not allowed
		headers = append(headers, es.Header{Key: "traceparent", Value: fmt.Appendf(nil, "00-%s-%016x-%s", id, span, flags)})
	}
	return headers
}

const groupColumns = `coalesce(g.id, ` + noID + `) AS group_id, coalesce(g.error_publisher, '') AS group_service,
	coalesce(g.event_name, '') AS group_type, coalesce(g.error_code, '') AS group_code,
	coalesce(g.error_stack_trace_hash, '') AS group_hash, coalesce(left(g.error_message, 2000), '') AS group_message,
	coalesce(g.ticket_number, '') AS ticket, coalesce(g.free_text, '') AS notes, coalesce(g.created, now()) AS group_created`

type groupRow struct {
	GroupID                                                     uuid.UUID
	GroupService, GroupType, GroupCode, GroupHash, GroupMessage string
	Ticket, Notes                                               string
	GroupCreated                                                time.Time
}

func (r groupRow) toGroup() es.Group {
	g := es.Group{
		ID: r.GroupID, Service: text.Name(r.GroupService), MessageType: text.Name(r.GroupType), Code: text.Name(r.GroupCode),
		Fingerprint: text.Name(strings.TrimSpace(r.GroupHash)), Title: text.Title(r.GroupMessage),
		Ticket: strings.TrimSpace(r.Ticket), Notes: r.Notes, CreatedAt: r.GroupCreated,
	}
	g.Alias = identity.Group(g)
	return g
}
