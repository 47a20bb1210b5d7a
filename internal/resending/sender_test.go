package resending

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.uber.org/zap"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/testkit/fakebroker"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

// senderBench sends for the service billing, whose group of the same name reads the topic orders.
type senderBench struct {
	*gateBench
	*Sender
	fake *fakebroker.Broker
}

func newSenderBench(t *testing.T) senderBench {
	b := senderBench{gateBench: newGateBench(t), fake: fakebroker.New("orders")}
	b.fake.Commit("billing", "orders", 0, nil)
	b.connect(b.fake)
	return b
}

// connect makes a new Sender, which has no cached answers.
func (b *senderBench) connect(cluster broker.Cluster, services ...resend.Service) {
	clusters, router := broker.Clusters{"": cluster, "home": cluster}, Router{Services: services}
	b.Sender = &Sender{
		Store: b.store, Clusters: clusters, Name: "ehs", Router: router, Gate: b.gateBench.Gate,
		Preflight: NewPreflight(clusters, b.store, router),
		Grace:     time.Minute, Now: func() time.Time { return b.now }, Metrics: metrics.New(), Log: zap.NewNop(),
	}
}

// produce writes a record to orders, and returns it with its position.
func (b senderBench) produce(key, value string) es.Record {
	b.ok(b.fake.Send(b.Context(), "orders", []es.Record{{Key: []byte(key), Value: []byte(value)}})[0].Err)
	all := b.fake.Records("orders")
	return all[len(all)-1]
}

// due stores a failure of the record that is due now.
func (b senderBench) due(record es.Record, changes ...func(*es.Error)) uuid.UUID {
	id := uuid.Must(uuid.NewV7())
	e := es.Error{
		ID: id, FirstID: id, FirstOffset: record.Offset, GroupID: b.group.ID, State: es.TemporaryRetryPending,
		CreatedAt: b.now, DueAt: b.now, Format: failure.FormatNative, Targeted: true, Keys: es.Keys{Report: id},
		Event:   es.CausingEvent{Record: record, Cluster: "home"},
		Failure: es.Failure{Service: "billing", ConsumerGroup: "billing", FailedAt: b.now},
	}
	for _, change := range changes {
		change(&e)
	}
	_, err := b.store.Add(b.Context(), p.Batch{Errors: []es.Error{e}, Groups: []es.Group{{ID: e.GroupID, CreatedAt: b.now}}})
	b.ok(err)
	return id
}

// sendDue runs the job, and checks the error's state and the reason that it gives.
func (b senderBench) sendDue(id uuid.UUID, state es.State, reason string) es.Error {
	b.Helper()
	b.ok(b.SendDue(b.Context()))
	found, err := b.store.Find(b.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
	b.ok(err)
	e := found[0]
	if why := e.Escalation + e.Setback.Reason; e.State != state || !strings.Contains(why, reason) {
		b.Errorf("got %s (%s), want %s (%s)", e.State, why, state, reason)
	}
	if resent := len(b.resends()) > 0; resent != (state == es.TemporaryRetried) {
		b.Errorf("it is %s, and the topic has %d resends", e.State, len(b.resends()))
	}
	return e
}

func (b senderBench) resends() (found []es.Record) {
	for _, record := range b.fake.Records("orders") {
		if _, mark := identity.RemoveResendMark(record); mark.ID != "" {
			found = append(found, record)
		}
	}
	return found
}

func TestADueErrorIsSentOnceWithItsBytesAndItsMark(t *testing.T) {
	b := newSenderBench(t)
	original := b.produce("k", "\x00v")
	id := b.due(original)
	b.sendDue(id, es.TemporaryRetried, "")
	e := b.sendDue(id, es.TemporaryRetried, "")
	sent, mark := identity.RemoveResendMark(b.resends()[0])
	if len(b.resends()) != 1 || string(sent.Key) != "k" || string(sent.Value) != "\x00v" || len(sent.Headers) > 0 {
		t.Errorf("sent %+v", b.resends())
	}
	if want := (identity.ResendMark{ID: id.String(), TargetService: "billing", Sender: "ehs", Offset: "0"}); mark != want {
		t.Errorf("marked %+v", mark)
	}
	if e.Resend.Offset != 1 || e.Resend.Outcome != es.OutcomeWaiting || e.Resend.ConsumerGroup != "billing" {
		t.Errorf("recorded %+v", e.Resend)
	}
}

func TestAnOutagePostponesAndAnHourOfRefusalsEscalates(t *testing.T) {
	b := newSenderBench(t)
	now := &b.now
	id := b.due(es.Record{Topic: "orders", Value: []byte("too large")})
	b.fake.Fail(fakebroker.ErrDown)
	b.sendDue(id, es.TemporaryRetryPending, "down")
	*now = now.Add(2 * refusalLimit)
	b.sendDue(id, es.TemporaryRetryPending, "down")

	b.fake.Fail(nil)
	b.fake.Create("orders", fakebroker.Topic{SizeLimit: 5})
	*now = now.Add(refusalLimit)
	b.sendDue(id, es.TemporaryRetryPending, "max.message.bytes of 5")
	*now = now.Add(refusalLimit)
	b.sendDue(id, es.SendToManualTask, "refused")
}

func TestAnotherConsumerGroupStopsAnAutomaticResendUnlessItSkipsIt(t *testing.T) {
	for name, c := range map[string]struct {
		stamp    *broker.Stamp
		targeted bool
		shared   bool
		state    es.State
		reason   string
	}{
		"a plain consumer":          {nil, true, false, es.SendToManualTask, "(audit), which are not known to skip"},
		"a consumer that skips":     {&broker.Stamp{Service: "audit"}, true, false, es.TemporaryRetried, ""},
		"a resend without a target": {&broker.Stamp{Service: "audit"}, false, false, es.SendToManualTask, "would be processed"},
		"shared topics":             {nil, false, true, es.TemporaryRetried, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newSenderBench(t)
			b.connect(b.fake, resend.Service{Name: "billing", SharedTopics: c.shared})
			b.fake.Commit("audit", "orders", 0, c.stamp)
			b.sendDue(b.due(b.produce("k", "v"), func(e *es.Error) { e.Targeted = c.targeted }), c.state, c.reason)
		})
	}
}

func TestTheSenderAndTheOperatorGetTheSameFindingsOnACompactedTopic(t *testing.T) {
	for name, c := range map[string]struct {
		later  [2]string
		expire int64
		state  es.State
		reason string
	}{
		"another key":    {[2]string{"other", "new"}, 0, es.TemporaryRetried, ""},
		"the same value": {[2]string{"k", "old"}, 0, es.TemporaryRetried, ""},
		"a newer value":  {[2]string{"k", "new"}, 0, es.SendToManualTask, "a newer record with its key, at offset 1"},
		"no original":    {[2]string{"other", "new"}, 1, es.SendToManualTask, "it is unknown whether"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newSenderBench(t)
			b.fake.Create("orders", fakebroker.Topic{Compacted: true})
			original := b.produce("k", "old")
			b.produce(c.later[0], c.later[1])
			b.fake.Expire("orders", c.expire)
			message := Message{Error: es.Error{Event: es.CausingEvent{Record: original, Cluster: "home"}}, Record: original}
			shown := b.Preflight.Check(t.Context(), Plan{Cluster: "home", Topic: "orders", Messages: []Message{message}})[0]
			e := b.sendDue(b.due(original), c.state, c.reason)
			if objection := shown.objection(); !shown.Compacted || fmt.Sprint(objection) != cmp.Or(e.Escalation, "<nil>") {
				t.Errorf("the operator is shown %+v, and the sender says %q", shown, e.Escalation)
			}
		})
	}
}

func TestAReportThatWasStoredWhileItsMessageWasErasedIsNotSent(t *testing.T) {
	b := newSenderBench(t)
	original := b.produce("k", "private")
	eraser := deletion.Eraser{Store: b.store, Now: time.Now}
	_, err := eraser.Erase(t.Context(), deletion.EraseRequest{
		IDs:   []uuid.UUID{b.due(original)},
		Audit: func(e es.Error) es.AuditEntry { return es.AuditEntry{ID: uuid.New(), ErrorID: e.ID, At: b.now} },
	})
	b.ok(err)
	b.sendDue(b.due(original), es.SendToManualTask, "erased")
	b.sendDue(b.due(b.produce("k", "private")), es.TemporaryRetried, "") // the same bytes, ordered again
}

func TestAJEAPCopyWithoutItsKeyIsSentWithTheOriginalsKey(t *testing.T) {
	for value, wantKey := range map[string]string{"v": "k", "of an earlier topic": ""} {
		b := newSenderBench(t)
		b.produce("k", "v")
		b.sendDue(b.due(es.Record{Topic: "orders", Value: []byte(value)}, func(e *es.Error) {
			e.Format = jeap.Format
			e.Warnings = []string{identity.CopyWarning + ": the record is not there: another lies at that offset now."}
		}), es.TemporaryRetried, "")
		if sent := b.resends()[0]; string(sent.Key) != wantKey || string(sent.Value) != value {
			t.Errorf("for %q, sent %+v", value, sent)
		}
	}
}

func TestAMissingOriginalIsReadAtTheResend(t *testing.T) {
	b := newSenderBench(t)
	reference := b.produce("k", "v")
	reference.Value = nil
	b.sendDue(b.due(reference, func(e *es.Error) { e.Event.Incomplete = true }), es.TemporaryRetried, "")
	if sent := b.resends()[0]; string(sent.Value) != "v" {
		t.Errorf("sent %+v", sent)
	}
}

func TestATopicThatIsNotAllowedAndAnObserverGetNothing(t *testing.T) {
	b := newSenderBench(t)
	id := b.due(b.produce("k", "v"))
	b.ObserveOnly = true
	if _, err := b.Send(t.Context(), Request{}); !errors.Is(err, ErrObserving) {
		t.Errorf("an observer got %v", err)
	}
	b.ObserveOnly, b.Topics.Allowed = false, []string{"parcels"}
	b.sendDue(id, es.SendToManualTask, "not among the allowed topics")
}

func TestABrokerThatCanOnlySendHasNoFindingsAndUnknownOutcomes(t *testing.T) {
	b := newSenderBench(t)
	b.fake.Commit("audit", "orders", 0, nil)
	b.connect(b.fake.SendOnly())
	id := b.due(b.produce("k", "v"), func(e *es.Error) { e.Targeted = false })
	b.sendDue(id, es.TemporaryRetried, "")
	watcher := Watcher{Store: b.store, Clusters: b.Clusters, Now: time.Now, Metrics: metrics.New()}
	b.ok(watcher.Run(t.Context()))
	if e := b.sendDue(id, es.TemporaryRetried, ""); e.Resend.Outcome != es.OutcomeUnknown {
		t.Errorf("got %+v", e.Resend)
	}
}

func TestABrokerThatLacksACallPostponesNoResendForEver(t *testing.T) {
	for name, c := range map[string]struct {
		lacks  kmsg.Key
		later  string
		state  es.State
		reason string
	}{
		"settings, and no newer value": {kmsg.DescribeConfigs, "other", es.TemporaryRetried, ""},
		"settings, and a newer value":  {kmsg.DescribeConfigs, "k", es.SendToManualTask, "does not show its settings"},
		"groups":                       {kmsg.ListGroups, "other", es.SendToManualTask, "shared-topics"},
	} {
		t.Run(name, func(t *testing.T) {
			b, versions := newSenderBench(t), kversion.Stable()
			versions.SetMaxKeyVersion(c.lacks.Int16(), -1)
			server, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.MaxVersions(versions))
			b.ok(err)
			defer server.Close()
			cluster := kafka.NewCluster(kafkaconfig.Config{Brokers: server.ListenAddrs()})
			defer cluster.Close()
			b.connect(cluster)
			records := []es.Record{{Topic: "orders", Key: []byte("k"), Value: []byte("old")}, {Key: []byte(c.later), Value: []byte("new")}}
			b.ok(cluster.Send(t.Context(), "orders", records)[1].Err)
			id := b.due(records[0])
			b.ok(b.SendDue(t.Context()))
			found, err := b.store.Find(t.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, id)}})
			b.ok(err)
			if e := found[0]; e.State != c.state || !strings.Contains(e.Escalation, c.reason) {
				t.Errorf("got %s (%s%s)", e.State, e.Escalation, e.Setback.Reason)
			}
		})
	}
}

func TestAHookSeesAllTextsAndNoSendLosesThem(t *testing.T) {
	texts := es.Failure{Message: strings.Repeat("m", 2*p.BriefText), StackTrace: "Failure\n\tat shop.Billing.charge(Billing.java:7)\n"}
	whole := func(t *testing.T, who string, e es.Error) {
		if e.Failure.Message != texts.Message || e.Failure.StackTrace != texts.StackTrace {
			t.Errorf("%s has a message of %d bytes, and the trace %q", who, len(e.Failure.Message), e.Failure.StackTrace)
		}
	}
	for _, with := range []string{"nothing", "a hook", "an edit"} {
		t.Run(with, func(t *testing.T) {
			b, request := newSenderBench(t), Request{}
			b.due(b.produce("k", "v"), func(e *es.Error) { e.Failure.Message, e.Failure.StackTrace = texts.Message, texts.StackTrace })
			switch with {
			case "a hook":
				b.Router.Destination = func(e es.Error) string { whole(t, "the hook", e); return "" }
			case "an edit":
				request.Edit = func(context.Context, es.Error) (*es.Record, error) { return &es.Record{Value: []byte("edited")}, nil }
			}
			_, err := b.Send(t.Context(), request)
			b.ok(err)
			stored, err := b.store.Find(t.Context(), p.Query{Content: true, Filter: p.Filter{p.Is(p.State, es.TemporaryRetried)}})
			b.ok(err)
			whole(t, "the stored error", stored[0])
		})
	}
}
