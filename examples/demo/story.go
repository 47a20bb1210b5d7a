package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// story prints what the services do and what it finds in the Store.
type story struct {
	store ehs.Store
	told  map[uuid.UUID]bool

	mu     sync.Mutex
	out    io.Writer
	events []string
}

func newStory(out io.Writer, store ehs.Store) *story {
	return &story{out: out, store: store, told: map[uuid.UUID]bool{}}
}

func (s *story) say(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = fmt.Fprintf(s.out, format+"\n", args...)
}

func (s *story) event(who, format string, args ...any) {
	line := fmt.Sprintf("%-13s %s", who, fmt.Sprintf(format, args...))
	s.say("   %s  %s", time.Now().Format(time.TimeOnly), line)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, strings.Join(strings.Fields(line), " "))
}

func (s *story) tell(ctx context.Context, shop *shop) error {
	retired, alpine, collected := newOrder(1002), newOrder(1003), newOrder(1004)
	retired.Items[0].Article, alpine.Carrier, collected.Address = "OLD-7", "alpine-express", nil
	publish := func(topic string, o order) func() error { return func() error { return shop.publish(ctx, topic, o) } }
	shop.bankDown.Store(true)
	s.say("A shop's services read from Kafka. What they cannot process, they report to the Error Handling Service (EHS).")
	for _, scene := range []struct {
		title string
		act   func() error
		until string
	}{
		{"The bank is down. That is temporary, so the EHS resends the order, to billing alone.",
			publish(orders, newOrder(1001)), "ORD-1001 (attempt 2)"},
		{"The bank is back.", func() error { shop.bankDown.Store(false); return nil }, "billing processed ORD-1001"},
		{"An order holds an unknown article. No retry can help, so it becomes a task.", publish(orders, retired), "task for ORD-1002"},
		{"A carrier never answers. After three retries the EHS asks an operator.", publish(payments, alpine), "task for ORD-1003"},
		{"A service panics. It lives on, and the message is kept with the stack.", publish(shipments, collected), "task for ORD-1004"},
	} {
		s.say("\n%s", scene.title)
		if err := scene.act(); err != nil {
			return err
		}
		if err := s.follow(ctx, scene.until); err != nil {
			return err
		}
	}
	s.say("\nFour messages failed and none is lost: one went through on a retry, and three wait for an operator.")
	return nil
}

// follow prints new errors until an event contains the text.
func (s *story) follow(ctx context.Context, until string) error {
	return poll(ctx, func() bool {
		errs, _ := s.store.Find(ctx, persistence.Query{Filter: persistence.Filter{persistence.Is(persistence.MessageID, storyOrders...)}})
		for _, e := range errs {
			if s.told[e.ID] || e.State == errorstate.SendToManualTask {
				continue
			}
			s.told[e.ID] = true
			s.event(e.Failure.Service, "failed: %s", e.Failure.Message)
			if e.State == errorstate.Permanent {
				s.event("EHS", "opened a task for %s. %s", e.Event.ID, e.Escalation)
			} else {
				s.event("EHS", "stored %s (attempt %d) and will resend it", e.Event.ID, e.Attempt)
			}
		}
		return s.happened(until)
	})
}

var storyOrders = []string{"ORD-1001", "ORD-1002", "ORD-1003", "ORD-1004"}

func inStory(id string) bool { return slices.Contains(storyOrders, id) }

func (s *story) happened(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(strings.Join(s.events, "\n"), text)
}
