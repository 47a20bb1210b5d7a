package consumer

import (
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/identity"
)

// Record is a Kafka message, whatever the client library.
type Record = errorstate.Record

// Header is a header of a Record.
type Header = errorstate.Header

// Accept reports whether the service should process the record, which it
// should unless the record is a resend for another service. It returns the
// record without the headers of a resend, so that the handler cannot pass them on.
func Accept(record Record, service string) (Record, bool) {
	record, mark := identity.RemoveResendMark(record)
	record = identity.RestoreTombstone(record) // jEAP's service resends one as it was reported
	return record, mark.TargetService == "" || mark.TargetService == service
}

// NewReport describes the failure of a service, in a consumer group, on a
// record as it was consumed. Send one of the report's Records to the error
// topic, and commit the record's offset only once the broker has acknowledged it.
func NewReport(record Record, service, group string, err error) failure.MessageProcessingFailedEvent {
	record = identity.RestoreTombstone(record)
	f := describe(err)
	f.Service, f.ConsumerGroup, f.FailedAt = service, group, time.Now()
	return failure.MessageProcessingFailedEvent{ID: uuid.NewString(), Original: errorstate.CausingEvent{Record: record}, Failure: f}
}

// CommitMetadata is what a service that uses Accept should commit with its offsets. It tells the
// Error Handling Service that the group skips the resends of other services. Run and Wrap do this themselves.
func CommitMetadata(service string) string {
	return kafka.FormatStamp(broker.Stamp{Service: strings.TrimSpace(service)})
}
