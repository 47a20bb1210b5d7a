package agir_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/agir"
)

type storedTask struct {
	ID, Type, State, System, Service, Priority, Due string
	References                                      []struct{ Name, URI string }
	AdditionalDetails                               []struct{ Name, Value string }
}

// server stands in for Agir and its token server, and refuses what the documented contract does not allow.
type server struct {
	sync.Mutex
	secret, token string
	// fail answers the next request whose path has this end.
	fail                  map[string]int
	tokens, registrations int
	tasks                 map[string]storedTask
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	for end, status := range s.fail {
		if strings.HasSuffix(r.URL.Path, end) {
			delete(s.fail, end)
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(status)
			return
		}
	}
	if r.URL.Path == "/token" {
		s.grant(w, r)
	} else {
		w.WriteHeader(s.put(r))
	}
}

func (s *server) grant(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if id, secret, _ := r.BasicAuth(); id != "ehs" || secret != s.secret || r.PostFormValue("grant_type") != "client_credentials" {
		http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
		return
	}
	s.tokens, s.token = s.tokens+1, uuid.NewString()
	_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 300}`, s.token)
}

func (s *server) put(r *http.Request) int {
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields()
	id, isTask := strings.CutPrefix(r.URL.Path, "/agir/api/tasks/")
	id, isState := strings.CutSuffix(id, "/state")
	task, known := s.tasks[id]
	switch {
	case r.Header.Get("Authorization") != "Bearer "+s.token:
		return http.StatusUnauthorized
	case r.Method != http.MethodPut || r.Header.Get("Content-Type") != "application/json":
		return http.StatusMethodNotAllowed
	case r.URL.Path == "/agir/api/task-configs":
		return s.register(body)
	case !isTask || isState && !known:
		return http.StatusNotFound
	case body.Decode(&task) != nil || s.registrations == 0 ||
		task.ID != id || task.Type != "errorhandling" || task.AdditionalDetails == nil:
		return http.StatusBadRequest
	}
	s.tasks[id] = task
	return http.StatusOK
}

func (s *server) register(body *json.Decoder) int {
	var configs []struct {
		Name, System, Domain string
		Display              []struct{ Language, Title, Description, DisplayName, DisplayDomain string }
	}
	if body.Decode(&configs) != nil || len(configs) != 1 {
		return http.StatusBadRequest
	}
	c := configs[0]
	got := []string{c.Name, c.System, c.Domain}
	for _, d := range c.Display {
		if d.Title != "" && d.Description != "" && d.DisplayName != "" && d.DisplayDomain == "Error Handling" {
			got = append(got, d.Language)
		}
	}
	if !slices.Equal(got, strings.Fields("errorhandling shop error-handling DE FR IT EN")) {
		return http.StatusBadRequest
	}
	s.registrations++
	return http.StatusOK
}

func start(t *testing.T) (s *server, m *agir.Manager, rotate func(secret string)) {
	s = &server{secret: "first", tasks: map[string]storedTask{}}
	listening, file := httptest.NewServer(s), filepath.Join(t.TempDir(), "secret")
	t.Cleanup(listening.Close)
	rotate = func(secret string) { check(t, os.WriteFile(file, []byte(secret+"\n"), 0o600)) }
	rotate(s.secret)
	m, err := agir.New(agir.Config{
		URL: listening.URL + "/agir/", TokenURL: listening.URL + "/token", ClientID: "ehs", ClientSecretFile: file, Timeout: time.Minute,
	})
	check(t, err)
	return s, m, rotate
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTask() tasks.Task {
	return tasks.Task{ID: uuid.New(), System: "shop", Service: "billing", URL: "https://ehs.example.org/errors/1"}
}

func TestATaskIsPutOnceAndClosed(t *testing.T) {
	s, m, _ := start(t)
	task := newTask()
	s.fail = map[string]int{"task-configs": http.StatusInternalServerError}
	if m.Create(t.Context(), task) == nil {
		t.Error("a task was put before its type was registered")
	}
	before := time.Now().Truncate(time.Second)
	check(t, errors.Join(m.Create(t.Context(), task), m.Create(t.Context(), task)))
	got := s.tasks[task.ID.String()]
	due, err := time.ParseInLocation("2006-01-02T15:04:05", got.Due, time.Local)
	if err != nil || due.Before(before.Add(23*time.Hour)) || due.After(time.Now().Add(25*time.Hour)) {
		t.Errorf("due %s: %v", got.Due, err)
	}
	summary := fmt.Sprintln(len(s.tasks), s.registrations, s.tokens, got.State, got.System, got.Service, got.Priority, got.References)
	if summary != "1 1 1 OPEN shop billing HIGH [{Error Service "+task.URL+"}]\n" {
		t.Error(summary)
	}
	check(t, errors.Join(m.Close(t.Context(), tasks.Closing{TaskID: task.ID}), m.Close(t.Context(), tasks.Closing{TaskID: uuid.New()})))
	if state := s.tasks[task.ID.String()].State; state != "CLOSED" {
		t.Error(state)
	}
}

func TestARevokedTokenIsReplacedWithTheRotatedSecret(t *testing.T) {
	s, m, rotate := start(t)
	check(t, m.Create(t.Context(), newTask()))
	s.token, s.secret = "revoked", "second"
	if err := m.Create(t.Context(), newTask()); err == nil || !strings.Contains(err.Error(), "invalid_client") {
		t.Errorf("with the old secret: %v", err)
	}
	rotate("second")
	check(t, m.Create(t.Context(), newTask()))
}

func TestAMissingTokenServerClosesNothing(t *testing.T) {
	s, m, _ := start(t)
	s.fail = map[string]int{"/token": http.StatusNotFound}
	if m.Close(t.Context(), tasks.Closing{TaskID: uuid.New()}) == nil {
		t.Error("the task counts as closed")
	}
}

func TestEitherServerCanAskForAPause(t *testing.T) {
	for _, path := range []string{"/token", "task-configs"} {
		s, m, _ := start(t)
		s.fail = map[string]int{path: http.StatusTooManyRequests}
		for range 2 {
			refusal, ok := errors.AsType[*tasks.Refusal](m.Create(t.Context(), newTask()))
			if !ok || refusal.RetryAfter <= 0 || len(s.tasks) > 0 {
				t.Errorf("%s: %v", path, refusal)
			}
		}
	}
}
