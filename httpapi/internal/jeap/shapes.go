package jeap

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
)

// errorShape has pointers where jEAP can send null. Its clients do not expect null elsewhere.
type errorShape struct {
	ID                  uuid.UUID  `json:"id"`
	Timestamp           *string    `json:"timestamp"`
	ErrorState          es.State   `json:"errorState"`
	ErrorMessage        *string    `json:"errorMessage"`
	ErrorCode           string     `json:"errorCode"`
	ErrorPublisher      string     `json:"errorPublisher"`
	EventName           string     `json:"eventName"`
	EventID             string     `json:"eventId"`
	EventPublisher      string     `json:"eventPublisher"`
	EventTimestamp      *string    `json:"eventTimestamp"`
	NextResendTimestamp *string    `json:"nextResendTimestamp"`
	TraceID             *string    `json:"originalTraceIdString"`
	ClosingReason       string     `json:"closingReason"`
	ErrorGroupID        *uuid.UUID `json:"errorGroupId"`
	TicketNumber        *string    `json:"ticketNumber"`
	FreeText            *string    `json:"freeText"`
	JeapCert            *string    `json:"jeapCert"`
	Signed              bool       `json:"signed"`
	CanRetry            bool       `json:"canRetry"`
	CanDelete           bool       `json:"canDelete"`

	ErrorTemporality   *es.Temporality `json:"errorTemporality"`
	Stacktrace         *string         `json:"stacktrace"`
	ErrorCountForEvent int64           `json:"errorCountForEvent"`
	EventTopicDetails  *string         `json:"eventTopicDetails"`
	EventClusterName   *string         `json:"eventClusterName"`
	AuditLog           []auditShape    `json:"auditLogDTOs"`
}

func errorOf(e operator.Entry) errorShape {
	certificate, signed := e.Header("jeap-cert")
	shape := errorShape{
		ID: e.ID, Timestamp: timestamp(cmp.Or(e.Failure.FailedAt, e.CreatedAt)), ErrorState: e.State,
		ErrorMessage: nullable(e.Failure.Message), ErrorCode: shortCode(e.Failure.Code), ErrorPublisher: e.Failure.Service,
		EventName: e.Event.Type, EventID: e.Event.ID, EventPublisher: e.Event.Publisher,
		EventTimestamp: timestamp(cmp.Or(e.Event.PublishedAt, e.Event.Timestamp)),
		TraceID:        nullable(e.Failure.TraceID), ClosingReason: e.ClosingReason,
		ErrorGroupID: nullable(e.GroupID), TicketNumber: nullable(e.Ticket), FreeText: nullable(e.Notes),
		JeapCert: nullable(fmt.Sprintf("% X", certificate)), Signed: signed, CanRetry: e.CanResend, CanDelete: e.CanClose,
	}
	if e.State == es.TemporaryRetryPending {
		shape.NextResendTimestamp = timestamp(e.DueAt)
	}
	return shape
}

// shortCode returns an error code as jEAP's lists show it.
func shortCode(code string) string {
	if letters := []rune(code); len(letters) > 50 {
		return string(letters[:47]) + "..."
	}
	return code
}

func detailsOf(d operator.EntryDetail) errorShape {
	shape := errorOf(d.Entry)
	shape.ErrorTemporality, shape.Stacktrace = new(cmp.Or(d.Failure.Temporality, es.TemporalityUnknown)), nullable(d.Failure.StackTrace)
	shape.EventTopicDetails = new(fmt.Sprintf("%s, Partition %d, Offset %d", d.Event.Topic, d.Event.Partition, d.Event.Offset))
	shape.ErrorCountForEvent, shape.EventClusterName, shape.AuditLog = d.Failures, nullable(d.Event.Cluster), shapes(d.Audit, auditOf)
	return shape
}

type auditShape struct {
	AuthContext string  `json:"authContext"`
	Subject     string  `json:"subject"`
	Action      string  `json:"action"`
	Created     *string `json:"created"`
	ExtID       *string `json:"extId"`
	GivenName   *string `json:"givenName"`
	FamilyName  *string `json:"familyName"`
}

func auditOf(a operator.AuditEntry) auditShape {
	action, who := "RESEND_CAUSING_EVENT", a.Identity
	if a.Action == es.ActionClose || a.Action == es.ActionErase {
		action = "DELETE_ERROR"
	}
	return auditShape{
		AuthContext: cmp.Or(who.Context, "USER"), Subject: cmp.Or(who.Subject, a.User), Action: action, Created: timestamp(a.At),
		ExtID: nullable(who.ExtID), GivenName: nullable(who.GivenName), FamilyName: nullable(who.FamilyName),
	}
}

type groupShape struct {
	ErrorGroupID   uuid.UUID `json:"errorGroupId"`
	ErrorCount     int64     `json:"errorCount"`
	ErrorEvent     string    `json:"errorEvent"`
	ErrorPublisher string    `json:"errorPublisher"`
	ErrorCode      string    `json:"errorCode"`
	ErrorMessage   string    `json:"errorMessage"`
	FirstErrorAt   *string   `json:"firstErrorAt"`
	LatestErrorAt  *string   `json:"latestErrorAt"`
	TicketNumber   *string   `json:"ticketNumber"`
	FreeText       *string   `json:"freeText"`
	StackTraceHash *string   `json:"stackTraceHash"`
}

func groupOf(g operator.OpenGroup) groupShape {
	return groupShape{
		ErrorGroupID: g.ID, ErrorCount: g.Open, ErrorEvent: g.MessageType, ErrorPublisher: g.Service, ErrorCode: g.Code,
		ErrorMessage: g.Title, FirstErrorAt: timestamp(g.First), LatestErrorAt: timestamp(g.Latest),
		TicketNumber: nullable(g.Ticket), FreeText: nullable(g.Notes), StackTraceHash: nullable(g.Fingerprint),
	}
}

// payloadOf returns the value as text, or else a JSON text that says why not.
func payloadOf(m operator.Message) string {
	problem := "The value is not text, and names no schema that can be looked up."
	switch decoded := m.DecodedValue; {
	case decoded != nil && decoded.Problem == "" && decoded.Charset != "":
		return string(decoded.Plain)
	case decoded != nil && decoded.Problem == "":
		return cmp.Or(decoded.AvroJSON, decoded.JSON)
	case decoded != nil:
		problem = decoded.Problem
	case m.Value == nil:
		problem = "The message is a tombstone: it has no value."
	case m.Value.IsText():
		return string(m.Value)
	}
	explanation, _ := json.MarshalIndent(map[string]string{"error": "The payload cannot be shown", "message": problem}, "", "  ")
	return string(explanation)
}

// timestamp has no zone, so it is in the server's, as jEAP's is.
func timestamp(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.Local().Format(time.DateTime))
}

func nullable[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// shapes is never nil, so that an empty list is not null.
func shapes[From, To any](items []From, shape func(From) To) []To {
	all := make([]To, len(items))
	for i, item := range items {
		all[i] = shape(item)
	}
	return all
}
