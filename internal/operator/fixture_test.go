package operator

import (
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/metrics"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/internal/testkit/fakebroker"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

// fixture is a Backend on SQLite and a fake broker. Its Redactor masks words such as secret-1.
type fixture struct {
	*testing.T
	backend *Backend
	broker  *fakebroker.Broker
	admin   Operator
	// now is the Backend's clock.
	now    time.Time
	offset int64
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, broker: fakebroker.New("orders", "errors", "dead"), now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	store, err := sqlite.Open(p.Config{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")})
	f.ok(err)
	t.Cleanup(func() { _ = store.Close() })
	f.ok(store.Migrate(t.Context()))
	redactor, err := redact.New(redact.Rules{Patterns: []string{`secret-\d+`}})
	f.ok(err)
	now, log := func() time.Time { return f.now }, zap.NewNop()
	f.backend = &Backend{
		Store: store, Cluster: f.broker, DeadLetterTopic: "dead", Masker: payload.Masker{Redactor: redactor, Log: log},
		Payloads: payload.NewRenderer(nil), SearchTime: time.Minute, OverdueTime: time.Hour, Now: now, Log: log,
		IntakeLag: func() *int64 { return nil }, IntakeObstacles: func() []intake.Obstacle { return nil },
		Sender: &resending.Sender{
			Store: store, Clusters: f.broker.Clusters("default"), Name: "ehs", Grace: time.Minute,
			Now: now, Metrics: metrics.New(), Log: log,
		},
	}
	f.backend.Sender.Preflight = resending.NewPreflight(f.backend.Sender.Clusters, store, resending.Router{})
	f.backend.Intakes = []ClusterIntake{{
		Cluster: "default", ErrorTopics: broker.Selection{Patterns: []string{"errors"}},
		Decoder: intake.Decoder{JEAP: &jeap.Decoder{}, Log: log},
	}}
	f.admin = f.as(access.Grant{Permissions: access.Permissions()})
	return f
}

func (f *fixture) as(grants ...access.Grant) Operator {
	return f.backend.As(access.Principal{Name: "anna", Grants: grants})
}

// named returns another operator who has all permissions.
func (f *fixture) named(name string) Operator {
	o := f.admin
	o.Name = name
	return o
}

// asAllBut returns an operator who has all other permissions for all services.
func (f *fixture) asAllBut(missing access.Permission) Operator {
	others := slices.DeleteFunc(access.Permissions(), func(permission access.Permission) bool { return permission == missing })
	return f.as(access.Grant{Permissions: others})
}

// asTeam returns an operator who has all permissions for one service.
func (f *fixture) asTeam(service string) Operator {
	return f.as(access.Grant{Permissions: access.Permissions(), Services: []string{service}})
}

func ofService(service string) func(*es.Error) {
	return func(e *es.Error) { e.Failure.Service, e.Failure.ConsumerGroup = service, service }
}

func inState(state es.State) func(*es.Error) { return func(e *es.Error) { e.State = state } }

// stored returns the error as the Store has it now.
func (f *fixture) stored(id uuid.UUID) es.Error {
	f.Helper()
	errs, err := f.backend.Store.Find(f.Context(), p.Query{Filter: p.Filter{p.Is(p.ID, id)}, Content: true})
	e, err := one(errs, err, "error")
	f.ok(err)
	return e
}

// audited returns the details of an action's audit entries, oldest first.
func (f *fixture) audited(action es.Action) []string {
	f.Helper()
	entries, err := f.backend.Store.FindAudit(f.Context(), p.Query{Filter: p.Filter{p.Is(p.Action, action)}})
	f.ok(err)
	return mapped(entries, func(entry es.AuditEntry) string { return entry.Detail })
}

func (f *fixture) sent(topic string) []string {
	return mapped(f.broker.Records(topic), func(r es.Record) string { return string(r.Value) })
}

// errOf returns the error of a call that has two results.
func errOf[T any](_ T, err error) error { return err }

// add stores an open error of the service billing, in a problem of its own, after the changes.
func (f *fixture) add(changes ...func(*es.Error)) es.Error {
	f.Helper()
	f.offset++
	id := uuid.Must(uuid.NewV7())
	e := es.Error{
		ID: id, FirstID: id, GroupID: uuid.New(), State: es.Permanent, Attempt: 1, FirstOffset: f.offset, CreatedAt: f.now,
		Failure: es.Failure{Service: "billing", ConsumerGroup: "billing", Code: "DOWN", Message: "no bank", FailedAt: f.now},
		Event:   es.CausingEvent{Cluster: "default", Record: es.Record{Topic: "orders", Offset: f.offset, Value: []byte(id.String())}},
	}
	for _, change := range changes {
		change(&e)
	}
	e.Keys.RecordKey = identity.RecordKey(e.Event.Key)
	group := es.Group{
		ID: e.GroupID, Service: e.Failure.Service, MessageType: e.Event.Type, Code: e.Failure.Code,
		Title: e.Failure.Message, CreatedAt: f.now,
	}
	_, err := f.backend.Store.Add(f.Context(), p.Batch{Errors: []es.Error{e}, Groups: []es.Group{group}})
	f.ok(err)
	return e
}

// list returns the ids of the errors that the operator finds with a URL's query.
func (f *fixture) list(o Operator, query string) []uuid.UUID {
	f.Helper()
	page, err := o.Errors(f.Context(), f.values(query), "createdAt", Paging{})
	f.ok(err)
	return mapped(page.Errors, func(s Summary) uuid.UUID { return s.ID })
}

func (f *fixture) values(query string) url.Values {
	f.Helper()
	values, err := url.ParseQuery(query)
	f.ok(err)
	return values
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func (f *fixture) refused(what string, err error, want Kind) {
	f.Helper()
	if !Is(err, want) {
		f.Errorf("%s: got %v, want a refusal as %v", what, err, want)
	}
}

func (f *fixture) says(what string, err error, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			f.Errorf("%s: got %v, want an error that says %q", what, err, part)
		}
	}
}

func ids(errs ...es.Error) []uuid.UUID { return idsOf(errs) }
