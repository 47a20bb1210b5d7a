package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/persistence"
)

// history writes the failures of the last few days, so that the UI has something to show.
type history struct {
	shop    *shop
	store   ehs.Store
	handler http.Handler
	// behind is how far the service's clock is turned back.
	behind  atomic.Int64
	random  *rand.Rand
	reports int
}

func (h *history) now() time.Time { return time.Now().Add(-time.Duration(h.behind.Load())) }

// failures describes n failures of one kind, whose ages are between from and to.
type failures struct {
	service    service
	n          int
	from, to   time.Duration
	breakOrder func(*order)
}

func (h *history) write(ctx context.Context) error {
	const day = 24 * time.Hour
	h.random = rand.New(rand.NewPCG(1, 2))
	services := h.shop.services()
	billing, inventory, notifications := services[0], services[1], services[3]
	invoicing := service{"invoicing", payments, "PaymentReceived", func(o order) error {
		err := fmt.Errorf("get the VAT rate for %s: dial tcp 192.0.2.7:443: connection refused", o.ID)
		return consumer.Temporary(err, "TAX_SERVICE_DOWN", "")
	}}
	retired, collected := func(o *order) { o.Items[0].Article = "OLD-7" }, func(o *order) { o.Address = nil }

	h.behind.Store(int64(3 * day))
	err := h.report(ctx, failures{inventory, 60, 6 * day, 3 * day, retired}, failures{notifications, 25, 5 * day, 3 * day, collected})
	if err != nil {
		return err
	}
	if err := h.operate(ctx, inventory.name, notifications.name); err != nil {
		return err
	}
	h.behind.Store(0)
	err = h.report(ctx,
		failures{inventory, 310, day, 0, retired}, failures{notifications, 440, 15 * time.Hour, 0, collected},
		failures{billing, 900, 5 * time.Hour, 0, inEuros}, failures{billing, 900, 3 * time.Hour, 0, inEuros},
		failures{invoicing, 230, time.Hour, 0, func(*order) {}})
	notAReport := &kgo.Record{Topic: errorTopic, Value: []byte(`{"id": "ORD-77", "note": "sent to the wrong topic"}`)}
	return errors.Join(err, h.shop.producer.ProduceSync(ctx, notAReport).FirstErr())
}

func inEuros(o *order) { o.Currency = "EUR" }

// report writes the failures to the error topic, as the services would have, and waits until they are stored.
func (h *history) report(ctx context.Context, kinds ...failures) error {
	var records []*kgo.Record
	for _, t := range kinds {
		recorder := consumer.Recorder{Config: h.shop.config(t.service)}
		for range t.n {
			if err := recorder.Deliver(ctx, h.shop.handler(t.service), h.message(t)); err != nil {
				return err
			}
		}
		for _, event := range recorder.Reports() {
			event.Failure.FailedAt = event.Original.Timestamp
			whole := slices.Collect(event.Records(errorTopic))[0]
			record := &kgo.Record{Topic: whole.Topic, Key: whole.Key, Value: whole.Value}
			for _, header := range whole.Headers {
				record.Headers = append(record.Headers, kgo.RecordHeader(header))
			}
			records = append(records, record)
		}
	}
	if err := h.shop.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	last := persistence.Filter{persistence.Is(persistence.MessageID, h.latestOrder().ID)}
	return poll(ctx, func() bool { // the error topic has one partition, so the others are stored by then
		tallies, err := h.store.Count(ctx, persistence.CountQuery{Filter: last})
		return err == nil && tallies[0].Count > 0
	})
}

func (h *history) latestOrder() order { return newOrder(20_000 + h.reports) }

func (h *history) message(t failures) *sarama.ConsumerMessage {
	h.reports++
	o := h.latestOrder()
	t.breakOrder(&o)
	value, _ := json.Marshal(o)
	age := t.to + time.Duration(h.random.Int64N(int64(t.from-t.to)))
	trace := fmt.Appendf(nil, "00-%016x%016x-%016x-01", h.random.Uint64(), h.random.Uint64(), h.random.Uint64())
	return &sarama.ConsumerMessage{
		Topic: t.service.topic, Partition: int32(h.reports % 3), Offset: int64(h.reports), Key: []byte(o.ID), Value: value,
		Timestamp: time.Now().Add(-age),
		Headers: []*sarama.RecordHeader{
			{Key: []byte("content-type"), Value: []byte("application/json")},
			{Key: []byte("traceparent"), Value: trace},
		},
	}
}

// call uses the API, as the visitor's colleague. The answer may be nil.
func (h *history) call(ctx context.Context, method, route, body string, answer any) error {
	ctx = context.WithValue(ctx, byColleague{}, true)
	response := httptest.NewRecorder()
	h.handler.ServeHTTP(response, httptest.NewRequestWithContext(ctx, method, "/api/v1"+route, strings.NewReader(body)))
	if response.Code >= http.StatusBadRequest {
		return fmt.Errorf("%s %s: %s", method, route, response.Body)
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(response.Body.Bytes(), answer)
}

// operate closes one service's problem and gives another's a ticket.
func (h *history) operate(ctx context.Context, ticketed, closed string) error {
	call := func(method, route, body string) error { return h.call(ctx, method, route, body, nil) }
	groups, err := h.store.FindGroups(ctx, persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.Service, ticketed)}})
	if err != nil {
		return err
	}
	if err := errors.Join(
		call(http.MethodPatch, "/groups/"+groups[0].ID.String(),
			`{"ticket": "SHOP-412", "notes": "The web shop still offers OLD-7. Resend once it is back in the catalogue."}`),
		call(http.MethodPost, "/operations?service="+closed, `{"action": "close", "reason": "Fixed in release 4.2"}`),
	); err != nil {
		return err
	}
	return poll(ctx, func() bool {
		groups, _ := h.store.FindGroups(ctx, persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.Service, closed)}})
		return len(groups) > 0 && !groups[0].ClosedAt.IsZero()
	})
}

// keepFailing publishes an order that fails every few seconds, so that the UI shows new errors. The colleague stays at work too.
func (h *history) keepFailing(ctx context.Context) error {
	for number := 50_000; ; number++ {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(4 * time.Second):
		}
		h.approveVisitor(ctx)
		o, topic := newOrder(number), orders
		o.Items[0].Article = "OLD-7"
		if number%2 == 0 {
			o.Carrier, topic = "alpine-express", payments
		}
		if err := h.shop.publish(ctx, topic, o); err != nil {
			return err
		}
	}
}

func poll(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}
