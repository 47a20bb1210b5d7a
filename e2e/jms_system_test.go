package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// jmsPrefixes has one for each test on the shared broker.
var jmsPrefixes = []string{"bodies", "topics", "listener", "unreadable", "amqp", "losing"}

// jmsSystem is a system whose queues start with its prefix and a dot.
type jmsSystem struct {
	*system
	broker *servers.Artemis
	prefix string
	// client runs a command of artemis/src/Client.java, and returns its answer.
	client func(words ...string) string
}

func newJMSSystem(t *testing.T, prefix string) *jmsSystem {
	broker, err := artemis()
	ok(t, err)
	return &jmsSystem{newSystem(t), broker, prefix, startJMSClient(t, broker, 0)}
}

func startJMSClient(t *testing.T, broker *servers.Artemis, prefetch int) func(words ...string) string {
	cmd := broker.Client(prefetch)
	in, err := cmd.StdinPipe()
	ok(t, err)
	out, err := cmd.StdoutPipe()
	ok(t, err)
	cmd.Stderr, cmd.SysProcAttr = cmd.Stdout, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	ok(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	lines := bufio.NewReader(out)
	return func(words ...string) string {
		t.Helper()
		_, _ = fmt.Fprintln(in, strings.Join(words, "\t"))
		line, err := lines.ReadString('\n')
		if err != nil || strings.HasPrefix(line, "Exception") {
			rest, _ := io.ReadAll(lines)
			t.Fatalf("%q: %s%s", words, line, rest)
		}
		return strings.TrimSpace(line)
	}
}

// settings are those of a service without Kafka.
func (s *jmsSystem) settings(more ...string) []string {
	return append([]string{
		"EHS_KAFKA_BROKERS=", "EHS_JMS_URL=amqp://" + s.broker.Addr, "EHS_JMS_USER=admin", "EHS_JMS_PASSWORD=" + servers.ArtemisPassword,
		"EHS_JMS_ERROR_QUEUES=" + s.prefix + ".dead", "EHS_SETTLE_TIME=1ms", "EHS_SCHEDULE_OUTCOMES=1s", "EHS_SCHEDULE_GAUGES=1s",
	}, more...)
}

// serve waits until intake reads, so that what fails from then on is no backlog.
func (s *jmsSystem) serve(more ...string) instance {
	s.Helper()
	in := s.system.serve(s.settings(more...)...)
	s.awaitAnswer(in, "/intake", `"reading":true`)
	return in
}

func (s *jmsSystem) awaitAnswer(in instance, route, part string) {
	s.Helper()
	var body string
	defer func() {
		if s.Failed() {
			s.Logf("%s answered %.2000s", route, body)
		}
	}()
	await(s, route+" to say "+part, func() bool {
		_, body = get(in.url + "/api/v1" + route)
		return strings.Contains(body, part)
	})
}

// awaitOpen returns the n errors that need an operator, oldest first.
func (s *jmsSystem) awaitOpen(n int) []errorstate.Error {
	s.Helper()
	return s.awaitState(n, errorstate.Permanent)
}

func (s *jmsSystem) count(conditions ...persistence.Condition) int {
	s.Helper()
	tallies, err := s.store.Count(s.Context(), persistence.CountQuery{Filter: conditions})
	ok(s, err)
	return int(tallies[0].Count)
}

func (s *jmsSystem) resend(in instance, e errorstate.Error) {
	s.Helper()
	in.call(s.T, http.MethodPost, "/errors/"+e.ID.String()+"/resend", nil)
}

// refused expects a request about an error to be refused with these words.
func (s *jmsSystem) refused(in instance, e errorstate.Error, action, content, words string) {
	s.Helper()
	response, err := http.Post(in.url+"/api/v1/errors/"+e.ID.String()+"/"+action, "application/json", strings.NewReader(content))
	ok(s, err)
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusConflict || !strings.Contains(string(body), words) {
		s.Errorf("%s: want a refusal with %q, got %s: %s", action, words, response.Status, body)
	}
}

func (s *jmsSystem) same(what string, got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func (s *jmsSystem) errorOf(errs []errorstate.Error, origin string) errorstate.Error {
	s.Helper()
	i := slices.IndexFunc(errs, func(e errorstate.Error) bool { return e.Event.Topic == origin })
	if i < 0 {
		s.Fatalf("no error is from %s: %+v", origin, errs)
	}
	return errs[i]
}

func (s *jmsSystem) session() *amqp.Session {
	s.Helper()
	conn, err := amqp.Dial(s.Context(), "amqp://"+s.broker.Addr,
		&amqp.ConnOptions{SASLType: amqp.SASLTypePlain("admin", servers.ArtemisPassword)})
	ok(s, err)
	s.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(s.Context(), nil)
	ok(s, err)
	return session
}

// depth asks the broker itself. It returns its words for a missing queue.
func (s *jmsSystem) depth(queue string) string {
	s.Helper()
	session, ctx := s.session(), s.Context()
	requests, err := session.NewSender(ctx, "activemq.management", nil)
	ok(s, err)
	replies, err := session.NewReceiver(ctx, "", &amqp.ReceiverOptions{DynamicAddress: true})
	ok(s, err)
	ok(s, requests.Send(ctx, &amqp.Message{
		Value: "[]", Properties: &amqp.MessageProperties{ReplyTo: new(replies.Address())},
		ApplicationProperties: map[string]any{"_AMQ_ResourceName": "queue." + queue, "_AMQ_Attribute": "messageCount"},
	}, nil))
	reply, err := replies.Receive(ctx, nil)
	ok(s, err)
	return strings.Trim(fmt.Sprint(reply.Value), "[]")
}
