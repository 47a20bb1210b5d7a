package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

func TestJMSRepostsEveryBodyAsItWas(t *testing.T) {
	t.Parallel()
	s := newJMSSystem(t, "bodies")
	password := filepath.Join(t.TempDir(), "password")
	ok(t, os.WriteFile(password, []byte(servers.ArtemisPassword+"\n"), 0o600))
	in := s.serve("EHS_JMS_URL=amqps://"+s.broker.TLSAddr, "EHS_JMS_CA_FILE="+s.broker.CAFile,
		"EHS_JMS_PASSWORD=", "EHS_JMS_PASSWORD_FILE="+password)
	kinds := strings.Fields("text null-text empty-text bytes empty-bytes large object map empty-map stream empty-stream none " +
		"long-text long-object long-map long-stream long-noise")
	originals := map[string]string{}
	for _, kind := range kinds {
		send := "send"
		if strings.HasPrefix(kind, "long-") {
			send = "compress"
		}
		s.client(send, "bodies."+kind, kind, "1")
		originals[kind] = s.client("fail", "bodies."+kind)
	}
	// The second time, the broker has the message as AMQP, and notes its origin in another way.
	for attempt, command := range []string{"fail", "receive"} {
		for _, e := range s.awaitOpen(len(kinds)) {
			s.same("stored", []any{e.Event.Topic, e.Failure.Service, e.Failure.Code, e.Attempt},
				[]any{"bodies." + e.Event.Type, "bodies." + e.Event.Type, "UNDELIVERED", attempt + 1})
			s.resend(in, e)
			s.same("the repost of "+e.Event.Type, s.client(command, e.Event.Topic), originals[e.Event.Type])
		}
	}
	await(t, "the outcomes", func() bool {
		return s.count(persistence.Is(persistence.Outcome, errorstate.OutcomeConsumed)) == len(kinds)
	})
	s.same("failed again", s.count(persistence.Is(persistence.Outcome, errorstate.OutcomeFailedAgain)), len(kinds))
	s.same("left on the error queue", s.depth("bodies.dead"), 0)

	s.client("send", "bodies.map", "map", "1")
	original := s.client("fail", "bodies.map")
	e := s.awaitOpen(1)[0]
	s.same("the attempt of a new message with the same body", e.Attempt, 1)
	edited := func(old, replacement string) string {
		return fmt.Sprintf(`{"value": %q}`, strings.Replace(string(e.Event.Value), old, replacement, 1))
	}
	s.refused(in, e, "edit-and-resend", edited(`"aByte":-1`, `"aByte":300`), "the field /aByte: its value is no byte")
	s.refused(in, e, "edit-and-resend", `{"key": "k"}`, "it has a key")

	b := openBrowser(t)
	b.open(in.url + "/errors/" + e.ID.String())
	b.see("Queue bodies.map")
	b.see("Properties")
	b.inspect("jms-error")
	b.click("a[href$='/edit']")
	b.see("Each keeps its type")
	b.fill("textarea[name=value]", strings.Replace(string(e.Event.Value), `"anInt":5`, `"anInt":6`, 1))
	b.click("button[value=review]")
	b.see("The queue has no consumer.")
	b.inspect("jms-edit")
	b.click("button[value=send]")
	b.see("Queue bodies.map has no consumer.")
	s.same("the edited one", s.client("receive", "bodies.map"),
		strings.Replace(original, "field anInt=Integer 5", "field anInt=Integer 6", 1))
	b.see("It was consumed.")
	b.open(in.url + "/dead-letters")
	b.see("shows as an error with the code UNREADABLE")

	s.client("send", "bodies.map", "map", "1")
	s.client("fail", "bodies.map")
	in.send(t, http.MethodPost, "/errors/"+s.awaitOpen(1)[0].ID.String()+"/edit-and-resend", `{"headers": []}`, nil)
	if got := s.client("receive", "bodies.map"); !strings.Contains(got, "field aByte=Byte -1") || strings.Contains(got, "call-7") {
		t.Errorf("without its properties: %s", got)
	}
	s.stop(in)
}

func TestJMSRepostsOnlyToTheSubscriptionThatFailed(t *testing.T) {
	t.Parallel()
	s := newJMSSystem(t, "topics")
	in := s.serve()
	const billing, mail = "topics.events::billing", "topics.events::mail"
	s.client("subscribe", "topics.events", "billing", "region = 'Zürich' AND anInt > 1")
	s.client("subscribe", "topics.events", "mail", "anInt > 1")
	s.client("send", "topic:topics.events", "duplicate", "1")
	original := s.client("fail", billing)
	s.client("fail", mail)
	ofMail := s.errorOf(s.awaitOpen(2), mail)
	for attempt, command := range []string{"fail", "fail", "receive"} {
		e := s.errorOf(s.awaitOpen(2), billing)
		s.same("the attempt", e.Attempt, attempt+1)
		s.resend(in, e)
		s.same("the repost", s.client(command, billing), original)
	}
	s.same("in the other subscription", s.depth("mail"), 0)

	s.refused(in, ofMail, "edit-and-resend", `{"headers": []}`, "it does not match the selector of mail")
	s.client("unsubscribe", "mail")
	s.refused(in, ofMail, "resend", "", "the queue mail is missing on the address topics.events")
	s.awaitAnswer(in, "/errors/"+ofMail.ID.String()+"/preflight", "the queue mail is missing")
	if answer := s.depth("mail"); !strings.Contains(answer, "Problem while retrieving") {
		t.Errorf("the missing queue has %s", answer)
	}
	s.same("still open", s.awaitOpen(1)[0].ID, ofMail.ID)
}

func TestJMSListenerReportsBesideKafka(t *testing.T) {
	t.Parallel()
	s := newJMSSystem(t, "listener")
	s.client("send", "listener.old", "text", "1")
	s.client("fail", "listener.old")
	in := s.serve("EHS_KAFKA_BROKERS="+kafka.Addr, "EHS_JMS_ERROR_QUEUES=listener.dead, DLQ.split.*",
		"EHS_CLASSIFY_RULES=code=UNDELIVERED temporality=temporary")
	if old := s.awaitOpen(1)[0]; !strings.Contains(old.Escalation, "before the service first read") {
		t.Errorf("what was on the queue at the first start: %s", old.Escalation)
	}

	s.client("send", "listener.orders", "duplicate", "1")
	sent := s.client("peek", "listener.orders")
	s.client("listen", "listener.orders", "listener.dead", "2")
	for i, e := range s.awaitState(2, errorstate.TemporaryRetried) {
		f := e.Failure
		s.same("reported", []any{e.Event.Topic, f.Service, f.Code, f.Message, f.Temporality, e.Attempt},
			[]any{"listener.orders", "billing", "java.io.UncheckedIOException", "the bank is down", "TEMPORARY", i + 1})
		if id, _ := e.Event.Header("JMSMessageID"); !strings.Contains(f.StackTrace, "Caused by: java.io.IOException") || id != e.Event.ID {
			t.Errorf("the id %s or the trace is wrong: %+v", id, e)
		}
		written, _ := e.Event.Header("JMSTimestamp")
		if at, _ := time.Parse(time.RFC3339, written); !strings.HasSuffix(sent, fmt.Sprintf("%s, %d]", e.Event.ID, at.UnixMilli())) {
			t.Errorf("the id %s or the timestamp %s is not that of %s", e.Event.ID, written, sent)
		}
	}
	await(t, "the outcome", func() bool { return s.count(persistence.Is(persistence.Outcome, errorstate.OutcomeConsumed)) == 1 })

	s.reportTemporary()
	s.awaitState(3, errorstate.TemporaryRetried)

	// The broker creates this one's error queue only now.
	s.client("send", "split.orders", "text", "1")
	s.same("resent by a rule", s.client("fail", "split.orders"), s.client("receive", "split.orders"))

	s.client("send", "listener.slow", "expiring", "1")
	s.client("listen", "listener.slow", "listener.dead", "0")
	s.same("the code", s.errorOf(s.awaitOpen(2), "listener.slow").Failure.Code, "EXPIRED")
	in.send(t, http.MethodPost, "/operations?code=EXPIRED&code=UNDELIVERED", `{"action": "resend"}`, nil)
	s.awaitOpen(0)
}

func TestJMSLeavesWhatItCannotRead(t *testing.T) {
	t.Parallel()
	s := newJMSSystem(t, "unreadable")
	for _, kind := range []string{"stream-with-bytes", "too-large", "text"} {
		s.client("send", "unreadable."+kind, kind, "1")
		s.client("fail", "unreadable."+kind)
	}
	s.client("compress", "unreadable.large", "large", "1")
	compressed := s.client("fail", "unreadable.large")
	sender, err := s.session().NewSender(t.Context(), "unreadable.dead", &amqp.SenderOptions{TargetCapabilities: []string{"queue"}})
	ok(t, err)
	ok(t, sender.Send(t.Context(), &amqp.Message{Sequence: [][]any{{"without"}, {"an id"}}}, nil))
	for round := range 2 {
		in := s.serve()
		// This one comes last, so the others have been read when it is stored.
		ok(t, sender.Send(t.Context(), &amqp.Message{Value: "last", ApplicationProperties: map[string]any{"ehs_topic": "last"}}, nil))
		await(t, "the last", func() bool { return s.count(persistence.Is(persistence.Topic, "last")) == round+1 })
		var stays []string
		for _, e := range s.awaitOpen(6 + round) {
			if e.Failure.Code == "UNREADABLE" && strings.HasSuffix(e.Failure.Message, "It stays on the queue unreadable.dead") {
				stays = append(stays, e.Failure.Message)
			}
		}
		for _, why := range []string{"StreamMessage", "more than 32 MiB", "compressed BytesMessage", "several sequences"} {
			if all := strings.Join(stays, "\n"); !strings.Contains(all, why) {
				t.Errorf("what stays: %s", all)
			}
		}
		s.awaitAnswer(in, "/intake", `"stalls":[]`)
		s.stop(in)
	}
	var left string
	for range 4 {
		left += s.client("receive", "unreadable.dead")
	}
	compressedBody, _, _ := strings.Cut(compressed, "{")
	for _, body := range []string{" 2 bytes with hash", fmt.Sprint(33<<20, " bytes with hash"), compressedBody} {
		if !strings.Contains(left, body) {
			t.Errorf("%s is not on the queue: %s", body, left)
		}
	}
}

func TestJMSKeepsWhatAnAMQPClientSent(t *testing.T) {
	t.Parallel()
	s := newJMSSystem(t, "amqp")
	in, ctx := s.serve(), t.Context()
	session := s.session()
	sender, err := session.NewSender(ctx, "amqp.orders", &amqp.SenderOptions{TargetCapabilities: []string{"queue"}})
	ok(t, err)
	receiver, err := session.NewReceiver(ctx, "amqp.orders", &amqp.ReceiverOptions{SourceCapabilities: []string{"queue"}})
	ok(t, err)
	at := time.UnixMilli(1_700_000_000_123).UTC()
	sent := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 4},
		Value: map[string]any{
			"at": at, "items": []any{uint16(1), map[string]any{"id": amqp.UUID{1}}}, "sizes": []int32{1, 2},
		},
		ApplicationProperties: map[string]any{"count": uint64(7), "raw": []byte{0xff}, "JMSType": "a property"},
		Properties:            &amqp.MessageProperties{CorrelationID: uint64(9), ContentType: new("application/x-orders")},
	}
	for range 2 { // without an id, and alike
		ok(t, sender.Send(ctx, sent, nil))
		received, err := receiver.Receive(ctx, nil)
		ok(t, err)
		ok(t, receiver.RejectMessage(ctx, received, nil))
	}
	s.resend(in, s.awaitOpen(2)[0])
	got, err := receiver.Receive(ctx, nil)
	ok(t, err)
	for name := range got.ApplicationProperties {
		if strings.HasPrefix(name, "ehs_resend_") || strings.HasPrefix(name, "jeap_") || name == "_AMQ_DUPL_ID" {
			delete(got.ApplicationProperties, name)
		}
	}
	got.Value.(map[string]any)["at"] = got.Value.(map[string]any)["at"].(time.Time).UTC()
	described := func(m *amqp.Message) string {
		return fmt.Sprintf("%#v %#v %#v %s", m.Value, m.ApplicationProperties, m.Properties.CorrelationID, *m.Properties.ContentType)
	}
	s.same("the repost", described(got), described(sent))
}

func TestJMSQueuesThatCouldLoseARepost(t *testing.T) {
	t.Parallel()
	broker, err := artemis()
	ok(t, err)
	s := &jmsSystem{system: newSystem(t), broker: broker, prefix: "losing"}
	in := s.serve()
	sender, err := s.session().NewSender(t.Context(), "losing.dead", &amqp.SenderOptions{TargetCapabilities: []string{"queue"}})
	ok(t, err)
	open := 0
	report := func(queue string) errorstate.Error {
		ok(t, sender.Send(t.Context(), &amqp.Message{Value: "order", ApplicationProperties: map[string]any{"ehs_topic": queue}}, nil))
		open++
		return s.errorOf(s.awaitOpen(open), queue)
	}
	for _, queue := range []string{"losing.full", "losing.pages", "losing.disk"} {
		s.refused(in, report(queue), "resend", "", "change its policy from DROP")
	}
	s.refused(in, report("losing.diverted"), "resend", "", "the exclusive divert all")
	e := report("losing.filtered")
	s.refused(in, e, "edit-and-resend", `{"headers": [{"key": "urgent", "value": {"text": "yes"}}]}`, "the exclusive divert urgent")
	s.resend(in, e)
	s.same("past a divert that does not take it", s.depth("losing.filtered"), 1)
	open--

	// These queues have counted no dead or expired message, as after a restart of the broker.
	for queue, what := range map[string]string{"losing.unread": "dead letters", "losing.expiring": "expired messages"} {
		e := report(queue)
		s.resend(in, e)
		open--
		s.awaitAnswer(in, "/errors/"+e.ID.String(), "the "+what+" of "+queue+" go to elsewhere")
	}
	s.same("unknown", s.count(persistence.Is(persistence.Outcome, errorstate.OutcomeUnknown)), 2)
}

func TestJMSDoctorAndMissingRights(t *testing.T) {
	t.Parallel()
	broker, err := artemis()
	ok(t, err)
	s := &jmsSystem{system: newSystem(t), broker: broker}
	for settings, line := range map[string]string{
		"EHS_JMS_PASSWORD=wrong-s3cr3t":         "FAIL  JMS broker: .*Check EHS_JMS_USER and EHS_JMS_PASSWORD",
		"EHS_JMS_URL=amqps://" + broker.TLSAddr: "FAIL  JMS broker: .*Set EHS_JMS_CA_FILE",
		"EHS_JMS_URL=amqp://" + broker.TLSAddr:  "FAIL  JMS broker: .*amqps only if",
		"EHS_JMS_USER=reader":                   "FAIL  JMS management: .*needs the permission manage",
		"EHS_JMS_ERROR_QUEUES=DQL":              "FAIL  error queue DQL: .*correct EHS_JMS_ERROR_QUEUES",
	} {
		s.awaitDoctor(s.settings(settings), 1, line)
	}
	s.awaitDoctor(s.settings("EHS_JMS_ERROR_QUEUES=DLQ"), 0,
		"ok    error queue DLQ", "warn  error queue DLQ: .*max-delivery-attempts to -1")

	misspelt := s.system.serve(s.settings("EHS_JMS_ERROR_QUEUES=DQL")...)
	s.awaitAnswer(misspelt, "/intake", "correct EHS_JMS_ERROR_QUEUES")
	if answer := s.depth("DQL"); !strings.Contains(answer, "Problem while retrieving") {
		t.Errorf("the misspelt queue has %s", answer)
	}
	s.stop(misspelt)

	in := s.serve("EHS_JMS_ERROR_QUEUES=DLQ", "EHS_JMS_USER=reader")
	sender, err := s.session().NewSender(t.Context(), "DLQ", &amqp.SenderOptions{TargetCapabilities: []string{"queue"}})
	ok(t, err)
	ok(t, sender.Send(t.Context(), &amqp.Message{Value: "order", ApplicationProperties: map[string]any{"EHS_Topic": " orders "}}, nil))
	ok(t, sender.Send(t.Context(), &amqp.Message{Value: "from nowhere"}, nil))
	errs := s.awaitOpen(2)
	s.refused(in, s.errorOf(errs, "orders"), "resend", "", "needs the permission manage")
	s.refused(in, s.errorOf(errs, ""), "resend", "", "nothing names the queue")
}
