package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
	"github.com/ehs/ehs/tasks"
)

// The dumps were made from this scenario, so later releases may add to it but not change it.
// Each error's code says what is done with it.
const (
	shopTopic       = "stored-orders"
	shopErrorTopic  = "stored-messageprocessing-failed"
	shopTraceParent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	shopValue       = "\x00\xffGröße 𝄞"
	shopTrace       = "java.io.IOException: order 7\n\tat shop.Billing.charge(Billing.java:7)\nCaused by: timeout\n\t... 3 more"
)

var shopTime = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// newShop returns a system whose topics have the same names in every run, as the dumps need. Its error topic is recreated.
func newShop(t *testing.T, d dialect) *system {
	s := newSystem(t)
	s.orders, s.errorTopic = shopTopic, shopErrorTopic
	detail := &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}
	if err := s.admin.CreateTopic(shopTopic, detail, false); !errors.Is(err, sarama.ErrTopicAlreadyExists) {
		ok(t, err)
	} else {
		ok(t, s.admin.DeleteTopic(shopErrorTopic))
	}
	await(t, "a new error topic", func() bool { return s.admin.CreateTopic(shopErrorTopic, detail, false) == nil })
	d.use(s)
	return s
}

// taskManager is a TaskManager. While it is faulty, it refuses the tasks whose titles ask for that.
type taskManager struct {
	faulty bool
	closed sync.Map
}

func (d *taskManager) Create(_ context.Context, task tasks.Task) error {
	return d.refuse(task.Title, "UNTASKED")
}

func (d *taskManager) Close(_ context.Context, closing tasks.Closing) error {
	d.closed.Store(closing.TaskID, true)
	return d.refuse(closing.Title, "STUCK")
}

func (d *taskManager) refuse(title, word string) error {
	if d.faulty && strings.Contains(title, word) {
		return errors.New("the task service is down")
	}
	return nil
}

// noLocks grants every lock. The Store's locks go by the real clock, and would tie a dump to its day.
type noLocks struct{}

func (noLocks) Acquire(context.Context, persistence.Lock) (bool, error) { return true, nil }

func (noLocks) Release(context.Context, persistence.Lock) error { return nil }

// runAt runs an instance whose clock stands still.
func (s *system) runAt(now time.Time, d *taskManager) (in instance, stop func()) {
	service, err := ehs.New(
		ehs.WithSystem("stored"), ehs.WithDeadLetterTopic(s.deadLetters), ehs.WithLockProvider(noLocks{}),
		ehs.WithKafka(ehs.Kafka{Brokers: []string{kafka.Addr}}), ehs.WithStore(s.store), ehs.WithTaskManager(d),
		ehs.WithoutAuthentication(), ehs.WithoutHTTPServer(), ehs.WithLogger(zap.NewNop()), ehs.WithClock(func() time.Time { return now }),
		ehs.WithSchedules(ehs.Schedules{Resend: "50ms", Outcomes: "50ms", Tasks: "50ms", Operations: "50ms"}),
		ehs.WithResendingStrategy(resend.StrategyFunc(func(_ context.Context, e errorstate.Error) resend.Decision {
			return resend.Decision{Resend: true, Delay: map[string]time.Duration{"PENDING": time.Minute}[e.Failure.Code]}
		})),
	)
	ok(s, err)
	server := httptest.NewServer(service.Handler())
	ctx, cancel := context.WithCancel(s.Context())
	ended := make(chan error, 1)
	go func() { ended <- service.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		server.Close()
		cancel()
		ok(s, <-ended)
	})
	s.Cleanup(stop)
	await(s, "the instance", func() bool { status, _ := get(server.URL + "/readyz"); return status == http.StatusOK })
	return instance{url: server.URL}, stop
}

func (s *system) reportOrder(id, code string, headers ...string) {
	s.Helper()
	args := []string{
		"-P", "-t", s.errorTopic, "-p", "0", "-k", id, "-H", "tenant=ch", "-H",
		"tenant=", "-H", "none", "-H", "traceparent=" + shopTraceParent,
	}
	for _, header := range append([]string{
		"id=" + id, "code=" + code, "topic=" + shopTopic, "service=billing", "group=billing", "message=no answer", "message-type=Order",
		"message-id=" + id, "stack-trace=" + shopTrace, "failed-at=" + shopTime.Format(time.RFC3339),
	}, headers...) {
		args = append(args, "-H", "ehs-"+header)
	}
	s.kcat(shopValue, args...)
}

func (s *system) awaitOrder(id string, state errorstate.State) errorstate.Error {
	s.Helper()
	var errs []errorstate.Error
	await(s, id+" to be "+string(state), func() bool {
		errs, _ = s.store.Find(s.Context(), persistence.Query{
			Filter: persistence.Filter{persistence.Is(persistence.MessageID, id), persistence.Is(persistence.State, state)},
		})
		return len(errs) > 0
	})
	return errs[0]
}

// leaveWorkUndone takes errors into every state, and stops.
func (s *system) leaveWorkUndone() {
	in, stop := s.runAt(shopTime, &taskManager{faulty: true})
	defer stop()
	s.reportOrder("paused", "PENDING", "temporality=temporary", "service=shipping")
	s.awaitOrder("paused", errorstate.TemporaryRetryPending)
	in.send(s.T, "POST", "/pauses", `{"service": "shipping", "reason": "a release", "for": "7d"}`, nil)
	s.reportOrder("pending", "PENDING", "temporality=temporary")
	s.reportOrder("retried", "RETRIED", "temporality=temporary")
	s.reportOrder("untasked", "UNTASKED", "stack-hash=0a1b", "offset=none")
	s.reportOrder("repeated", "REPEATED", "temporality=temporary")
	s.awaitOrder("repeated", errorstate.TemporaryRetried)
	s.reportOrder("repeated", "REPEATED", "id=repeated again")
	s.addImported()
	s.reportOrder("bulk", "BULK")
	s.reportOrder("open", "OPEN", "partition=0", "offset=7", "timestamp=1772366399000")
	in.send(s.T, "PATCH", "/groups/"+s.awaitOrder("open", errorstate.Permanent).GroupID.String(),
		`{"ticket": "SHOP-1", "notes": "Größe"}`, nil)
	for _, step := range []struct {
		code, action, body string
		state              errorstate.State
	}{
		{"ERASED", "erase", `{"reason": "on request"}`, ""},
		{"RESENT", "resend", "", errorstate.PermanentRetried},
		{"CLOSED", "close", `{"reason": "obsolete"}`, errorstate.Deleted},
		{"EDITED", "edit-and-resend", `{"headers": [{"key": "tenant", "value": {"text": "li"}}]}`, errorstate.PermanentRetried},
		{"STUCK_RESENT", "resend", "", errorstate.ResolveOnManualTask},
		{"STUCK_CLOSED", "close", `{"reason": "obsolete"}`, errorstate.DeleteOnManualTask},
	} {
		id := strings.ToLower(step.code)
		s.reportOrder(id, step.code)
		in.send(s.T, "POST", "/errors/"+s.awaitOrder(id, errorstate.Permanent).ID.String()+"/"+step.action, step.body, nil)
		if step.state != "" {
			s.awaitOrder(id, step.state)
		}
	}
	s.awaitOrder("retried", errorstate.TemporaryRetried)
	s.awaitOrder("bulk", errorstate.Permanent)
	s.draft(in, "BULK", "")

	// Since v0.2.0:
	problem := func(code string) string {
		s.reportOrder(code, code)
		return s.awaitOrder(code, errorstate.Permanent).GroupID.String()
	}
	in.send(s.T, "POST", "/groups/"+problem("STAYS")+"/merge", `{"groups": ["`+problem("MERGED")+`"]}`, nil)
	in.send(s.T, "POST", "/groups/"+problem("RULED")+"/rules", `{"action": "close", "reason": "harmless", "for": "30d"}`, nil)
	s.reportOrder("ruled", "RULED")
	s.awaitOrder("ruled", errorstate.Deleted)
	problem("REPAIRED")
	s.draft(in, "REPAIRED", `, "repair": {"setHeaders": [{"key": "repaired", "value": {"text": "yes"}}]}`)
}

func (s *system) draft(in instance, code, more string) {
	var draft struct{ ID, State string }
	in.send(s.T, "POST", "/operations?code="+code, `{"action": "resend", "draft": true, "guarded": false`+more+"}", &draft)
	await(s, "the draft", func() bool {
		in.call(s.T, "GET", "/operations/"+draft.ID, &draft)
		return draft.State == string(errorstate.OperationUnconfirmed)
	})
}

// addImported stores the fields that only jEAP's reports and its import fill.
func (s *system) addImported() {
	g := errorstate.Group{ID: uuid.New(), Alias: uuid.New(), Service: "billing", Code: "IMPORTED", CreatedAt: shopTime}
	e := errorstate.Error{
		ID: uuid.New(), GroupID: g.ID, State: errorstate.Deleted, CreatedAt: shopTime, ResolvedAt: shopTime,
		Failure: errorstate.Failure{Service: g.Service, Code: g.Code, Description: "From jEAP.", FailedAt: shopTime},
		Event:   errorstate.CausingEvent{Publisher: "checkout", PublishedAt: shopTime, Incomplete: true},
	}
	closed := errorstate.AuditEntry{
		ID: uuid.New(), ErrorID: e.ID, Action: errorstate.ActionClose, At: shopTime,
		Identity: errorstate.Identity{Context: "USER", Subject: "subject", ExtID: "7", GivenName: "given", FamilyName: "family"},
	}
	_, err := s.store.Add(s.Context(), persistence.Batch{
		Errors: []errorstate.Error{e}, Groups: []errorstate.Group{g}, Audit: []errorstate.AuditEntry{closed},
	})
	ok(s, err)
}

// finishWork shows that an instance understands what it finds, also in the parts that no query returns.
func (s *system) finishWork(release string) {
	before := len(found(s, s.store.Find, persistence.Query{}))
	stuck := []uuid.UUID{
		s.awaitOrder("stuck_resent", errorstate.ResolveOnManualTask).TaskID,
		s.awaitOrder("stuck_closed", errorstate.DeleteOnManualTask).TaskID,
	}
	d := &taskManager{}
	in, _ := s.runAt(shopTime.Add(2*time.Minute), d)
	for _, e := range found(s, s.store.Find, persistence.Query{}) {
		s.wantPage(in.url+"/errors/"+e.ID.String(), cmp.Or(e.Failure.Code, "has been erased"))
	}

	s.awaitOrder("untasked", errorstate.Permanent)
	s.awaitOrder("stuck_resent", errorstate.PermanentRetried)
	s.awaitOrder("stuck_closed", errorstate.Deleted)
	for _, task := range stuck {
		if _, closed := d.closed.Load(task); !closed {
			s.Errorf("task %s was not closed", task)
		}
	}
	for _, draft := range found(s, s.store.FindOperations, persistence.Query{}) {
		in.send(s.T, "POST", "/operations/"+draft.ID.String()+"/start", "", nil)
	}
	s.awaitOrder("bulk", errorstate.PermanentRetried)
	landed := fmt.Sprint(s.awaitOrder("pending", errorstate.TemporaryRetried).Resend.Offset)
	got := s.kcat("", "-C", "-t", shopTopic, "-o", landed, "-c", "1", "-f", "%k %s %h")
	if want := "pending " + shopValue + " tenant=ch,tenant=,none=NULL,traceparent="; !strings.HasPrefix(got, want) {
		s.Errorf("resent %q, want %q…", got, want)
	}

	s.reportOrder("closed", "CLOSED")
	s.reportOrder("erased", "ERASED")
	s.reportOrder("open", "OPEN", "id=twin", "partition=0", "offset=7", "timestamp=1772366399000")
	s.reportOrder("resent", "RESENT", "id=again")
	s.reportOrder("new", "OPEN")
	if open, added := s.awaitOrder("open", errorstate.Permanent), s.awaitOrder("new",
		errorstate.Permanent); added.GroupID != open.GroupID || added.TaskID != open.TaskID {
		s.Errorf("a new failure does not join the problem and the task of its kind:\n%+v\n%+v", added, open)
	}
	if again := s.awaitOrder("resent", errorstate.Permanent); again.Attempt != 2 {
		s.Errorf("a failed resend counts as attempt %d", again.Attempt)
	}
	if added := len(found(s, s.store.Find, persistence.Query{})) - before; added != 2 {
		s.Errorf("two new reports and three that were stored already made %d errors", added)
	}
	s.wantPage(in.url+"/api/v1/intake", `"recreated"`) // which only the stored bookmark can tell
	s.wantPage(in.url+"/api/v1/holds", "a release")
	s.awaitOrder("paused", errorstate.TemporaryRetryPending)
	if release == "v0.1.0" {
		return
	}

	s.reportOrder("merged", "MERGED")
	stays, merged := s.awaitOrder("STAYS", errorstate.Permanent), s.awaitOrder("merged", errorstate.Permanent)
	if merged.GroupID != stays.GroupID {
		s.Errorf("a new failure does not follow the merge into %s: %+v", stays.GroupID, merged)
	}
	s.reportOrder("ruled again", "RULED")
	s.awaitOrder("ruled again", errorstate.Deleted)
	landed = fmt.Sprint(s.awaitOrder("REPAIRED", errorstate.PermanentRetried).Resend.Offset)
	if got := s.kcat("", "-C", "-t", shopTopic, "-o", landed, "-c", "1", "-f", "%h"); !strings.Contains(got, "repaired=yes") {
		s.Errorf("the repair has sent the headers %q", got)
	}
}
