package scenario

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/operator"
)

// jeapSystem writes jEAP's events with a registry that can fail.
type jeapSystem struct {
	*world
	url     string
	down    atomic.Bool
	encoder *jeap.Encoder
}

func (w *world) jeapSystem() *jeapSystem {
	s, schemas := &jeapSystem{world: w}, srfake.New()
	w.Cleanup(schemas.Close)
	schemas.Intercept(func(response http.ResponseWriter, _ *http.Request) bool {
		if s.down.Load() {
			response.WriteHeader(http.StatusServiceUnavailable)
			return true
		}
		return false
	})
	s.url = schemas.URL()
	var err error
	s.encoder, err = jeap.NewEncoder(w.system, s.registry())
	w.ok(err)
	return s
}

// registry returns a client that has cached nothing.
func (s *jeapSystem) registry() registry.Registry {
	client, err := registry.NewConfluent(registry.ConfluentConfig{URL: s.url})
	s.ok(err)
	return client
}

func (s *jeapSystem) event(service string, original es.Record) es.Record {
	forms, err := s.encoder.Records(s.Context(), s.errorTopic, failure.MessageProcessingFailedEvent{
		ID: uuid.NewString(), Original: es.CausingEvent{Record: original},
		Failure: es.Failure{Service: service, Temporality: es.TemporalityTemporary, Message: secret},
	})
	s.ok(err)
	event := slices.Collect(forms)[0]
	event.Partition, event.Offset = 0, 0
	return event
}

func jeapEventOutlastsARegistryOutage(w *world) {
	const trace = "0af7651916cd43dd8448eb211c80319c"
	const ofOriginal, ofReport = "traceparent=00-" + trace + "-00000000000000a1-01", "traceparent=00-" + trace + "-00000000000000b2-01"
	s, orders := w.jeapSystem(), w.topic("orders", 1)
	original := es.Record{Key: []byte("k"), Value: []byte(secret), Headers: headers("a=1", ofOriginal, "a=2")}
	w.produce(orders, original)
	// jEAP copies none of these headers, and puts the trace on the report. The tombstone is gone from its topic.
	events := []es.Record{
		s.event("billing", es.Record{Topic: orders, Key: original.Key, Value: original.Value}),
		s.event("billing", es.Record{Topic: orders, Offset: 99, Key: []byte("gone")}),
	}
	events[0].Headers, events[1].Headers = headers(ofReport), headers(ofReport)

	s.down.Store(true)
	w.start(ehs.WithSchemaRegistry(s.registry()))
	w.produce(w.errorTopic, events...)
	w.awaitLog("intake waits for a schema registry")
	w.equal("uncommitted and stored", []any{w.uncommitted(w.group("error-handling-service"), w.errorTopic), w.count()}, []any{int64(2), 0})
	s.down.Store(false)
	for _, e := range w.awaitState(2, es.TemporaryRetryPending) {
		w.equal("format, trace and warnings", []any{e.Format, e.Failure.TraceID, len(e.Warnings)},
			[]any{"jeap", trace, int(min(e.Event.Offset, 1))})
	}

	w.advance(time.Hour)
	w.awaitState(2, es.TemporaryRetried)
	resends := map[string]es.Record{}
	for _, record := range w.read(orders)[1:] {
		resent, mark := identity.RemoveResendMark(record)
		resends[string(resent.Key)] = content(resent)
		w.equal("the target", mark.TargetService, "billing")
	}
	w.equal("the resends", resends, map[string]es.Record{"k": original, "gone": {Key: []byte("gone"), Headers: headers(ofReport)}})
	w.equal("the dead letters", w.ends(w.deadLetterTopic), []int64{0})
}

func reactivationUnwrapsJEAPEvents(w *world) {
	s, orders := w.jeapSystem(), w.topic("orders", 1)
	wrapped := func(depth int, record es.Record) es.Record {
		for range depth {
			record.Topic = w.errorTopic
			record = s.event("error-handling-service", record)
		}
		return record
	}
	event := func(value string) es.Record {
		return s.event("billing", es.Record{Topic: orders, Offset: 99, Value: []byte(value)})
	}
	twice := event("1")
	letters := []es.Record{
		wrapped(1, es.Record{Value: []byte("junk")}), wrapped(1, twice), wrapped(2, twice), wrapped(5, event("5")), event("0"),
	}
	s.down.Store(true)
	a, _ := w.serve(ehs.WithSchemaRegistry(s.registry()))
	w.produce(w.deadLetterTopic, letters...)
	a.expect(http.StatusServiceUnavailable, "POST /dead-letters/reactivate", `{"ids": ["0-1"], "topic": "wrong"}`)
	s.down.Store(false)

	response := httptest.NewRecorder()
	a.handler.ServeHTTP(response,
		httptest.NewRequestWithContext(w.Context(), http.MethodPost, "/api/deadletter/reactivate?maxRecords=10", nil))
	w.equal("the answer", response.Code, http.StatusAccepted)
	w.await("only the junk to be left", func() bool { return ask[operator.DeadLetterPage](a, "GET /dead-letters", "").Total == 1 })
	a.expect(http.StatusNoContent, "POST /dead-letters/reactivate", fmt.Sprintf(`{"ids": ["0-0"], "topic": %q, "service": "mail"}`, orders))
	w.awaitIntake()
	var got []string
	for _, e := range w.errors() {
		got = append(got, fmt.Sprintf("%s %s %s %t", e.Event.Value, e.Format, e.Failure.Service, e.Event.Topic == orders))
	}
	w.equal("the errors", slices.Sorted(slices.Values(got)),
		[]string{"0 jeap billing true", "1 jeap billing true", "5 jeap billing true", "junk native mail true"})
}
