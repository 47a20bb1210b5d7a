package main

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/identity"
)

const (
	payloadBytes = 1024
	// A temporary failure differs from a permanent one in an amount only, so both belong to one problem.
	temporaryStatus, permanentStatus = "credit 503", "credit 422"
)

// frames make a stack trace of 4 KB with its first line.
//
//go:embed frames.txt
var frames string

// cause is what the failures of one problem share.
type cause struct{ service, exception, frames string }

var causes = func() (all []cause) {
	for _, service := range []string{"billing", "shipping", "stock", "mail", "loyalty"} {
		for _, step := range []string{"Reserve", "Price", "Charge", "Invoice", "Label", "Book", "Notify", "Credit", "Archive", "Confirm"} {
			own := strings.NewReplacer("SERVICE", service, "STEP", strings.ToLower(step)).Replace(frames)
			all = append(all, cause{service, "com.example.shop." + service + "." + step + "FailedException", own})
		}
	}
	return all
}()

// workload is the failures of all the messages of a topic. Each can be made again from its number.
type workload struct {
	topic    string
	failures int
	payload  int
	at       time.Time
	// repairable makes all failures permanent, and their values JSON with a wrong currency.
	repairable bool
}

func newWorkload(topic string, failures int) workload {
	return workload{topic, failures, payloadBytes, time.Now().Truncate(time.Millisecond), false}
}

// The messages take turns on the partitions, and every partition goes through all causes and both temporalities.
func offsetOf(i int) int     { return i / partitions }
func causeOf(i int) int      { return offsetOf(i) % len(causes) }
func isTemporary(i int) bool { return (i+offsetOf(i)/len(causes))%2 == 0 }

func (w workload) groups() int { return min(len(causes), offsetOf(w.failures-1)+1) }

// temporary returns the numbers of the temporary failures.
func (w workload) temporary() (numbers []int) {
	for i := range w.failures {
		if isTemporary(i) && !w.repairable {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

func (w workload) report(i int) failure.MessageProcessingFailedEvent {
	random := rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, w.topic, " ", i)))
	bytes := func(n int) []byte {
		b := make([]byte, n)
		_, _ = random.Read(b)
		return b
	}
	id := func() string { return uuid.Must(uuid.NewRandomFromReader(random)).String() }
	key, traceID, c := id(), fmt.Sprintf("%x", bytes(16)), causes[causeOf(i)]
	temporality, status := errorstate.TemporalityPermanent, permanentStatus
	value := bytes(w.payload)
	if w.repairable {
		value = fmt.Appendf(nil, `{"currency": "SFR", "data": "%x"}`, value[:w.payload/2])
	} else if isTemporary(i) {
		temporality, status = errorstate.TemporalityTemporary, temporaryStatus
	}
	message := "The partner answered order " + key + " with " + status
	return failure.MessageProcessingFailedEvent{
		ID: id(),
		Original: errorstate.CausingEvent{Type: "OrderPlacedEvent", ID: id(), Record: errorstate.Record{
			Topic: w.topic, Partition: int32(i % partitions), Offset: int64(offsetOf(i)),
			Timestamp: w.at, Key: []byte(key), Value: value,
			Headers: []errorstate.Header{{Key: "traceparent", Value: fmt.Appendf(nil, "00-%s-%x-01", traceID, bytes(8))}},
		}},
		Failure: errorstate.Failure{
			Service: c.service, ConsumerGroup: c.service, Temporality: temporality, Code: c.exception, Message: message,
			StackTrace: c.exception + ": " + message + "\n" + c.frames, TraceID: traceID,
			FailedAt: w.at.Add(time.Duration(i) * 100 * time.Microsecond),
		},
	}
}

// resend returns the record that the service would send for a failure.
func (w workload) resend(i int) errorstate.Record {
	report := w.report(i)
	return identity.ResendMark{ID: report.ID, TargetService: report.Failure.Service,
		Sender: "shop-error-handling-service"}.Add(report.Original.Record)
}
