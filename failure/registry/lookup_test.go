package registry_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/failure/registry"
)

// graph serves a schema "root" under every id, and soft-deleted subjects with the references that refer gives them.
func graph(t *testing.T, requests *atomic.Int32, refer func(subject string) []string) registry.Registry {
	mux := http.NewServeMux()
	answer := func(w http.ResponseWriter, subject string) {
		requests.Add(1)
		references := []map[string]any{}
		for _, name := range refer(subject) {
			references = append(references, map[string]any{"name": name + ".proto", "subject": name, "version": 3})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"schema": subject, "schemaType": "PROTOBUF", "references": references})
	}
	mux.HandleFunc("GET /api/schemas/{by}/{id}", func(w http.ResponseWriter, _ *http.Request) { answer(w, "root") })
	mux.HandleFunc("GET /api/subjects/{subject}/versions/3", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("deleted") != "true" || r.PathValue("subject") == "gone" {
			http.Error(w, `{"error_code":40401}`, http.StatusNotFound)
			return
		}
		answer(w, r.PathValue("subject"))
	})
	return connect(t, registry.ConfluentConfig{URL: serve(t, mux.ServeHTTP) + "/api"})
}

func TestEachReferenceIsFetchedOnce(t *testing.T) {
	var requests atomic.Int32
	r := graph(t, &requests, func(subject string) []string {
		return map[string][]string{"root": {"a", "b"}, "a": {"common/c d"}, "b": {"common/c d"}}[subject]
	})
	for range 2 {
		schema, err := r.Schema(t.Context(), registry.ID{Framing: registry.ConfluentGUID, UUID: uuid.Max})
		var got []string
		for _, imported := range schema.Imports() {
			got = append(got, imported.Name+"="+imported.Text)
		}
		want := []string{"common/c d.proto=common/c d", "a.proto=a", "b.proto=b"}
		if err != nil || schema.Type != registry.Protobuf || !slices.Equal(got, want) || requests.Load() != 4 {
			t.Errorf("got %q, %v after %d requests", got, err, requests.Load())
		}
	}
}

func TestReferencesAreBounded(t *testing.T) {
	for want, refer := range map[string]func(string) []string{
		"circle":       func(string) []string { return []string{"a"} },
		"limit of 200": func(subject string) []string { return []string{subject + "x"} },
		"version 3 of gone: the registry has no such ": func(string) []string { return []string{"gone"} },
	} {
		_, err := graph(t, new(atomic.Int32), refer).Schema(t.Context(), registry.ID{Number: 1})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestIDsThatARegistryCannotHaveAreNotFound(t *testing.T) {
	old := connect(t, registry.ConfluentConfig{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/schemas/types" {
			http.Error(w, `{"error_code":404}`, http.StatusNotFound)
			return
		}
		_, _ = fmt.Fprint(w, `["AVRO"]`)
	})})
	for _, id := range []registry.ID{{Number: 1 << 31}, {Framing: registry.Glue}, {Framing: registry.ConfluentGUID}} {
		if _, err := old.Schema(t.Context(), id); !errors.Is(err, registry.ErrNotFound) {
			t.Errorf("%+v: %v", id, err)
		}
	}
}

func TestCredentialsAreReadAgainAndSentOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		_ = json.NewEncoder(w).Encode(map[string]string{"schema": user + ":" + password + " " + r.Header.Get("Authorization")})
	}))
	defer server.Close()
	dir := t.TempDir()
	write := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	ca := write("ca", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	secret := write("secret", "0")
	down := httptest.NewServer(nil)
	down.Close()
	for prefix, c := range map[string]registry.ConfluentConfig{
		"me:": {Username: "me", PasswordFile: secret}, "Bearer": {TokenFile: secret},
	} {
		c.URL, c.CAFile = down.URL+", "+server.URL, ca
		r := connect(t, c)
		for n := range uint32(2) {
			rotated := "secret" + strconv.Itoa(int(n))
			write("secret", rotated+"\n")
			sent, err := r.Schema(t.Context(), registry.ID{Number: n})
			if err != nil || !strings.Contains(strings.ReplaceAll(sent.Text, " ", ""), prefix+rotated) {
				t.Errorf("sent %q, %v", sent.Text, err)
			}
		}
	}
}

func TestSettingsAreChecked(t *testing.T) {
	const url = "http://127.0.0.1:1"
	for _, c := range []struct {
		registry.ConfluentConfig
		want string
	}{
		{registry.ConfluentConfig{}, "must look like"},
		{registry.ConfluentConfig{URL: "localhost:8081"}, "must look like"},
		{registry.ConfluentConfig{URL: "http://me:1/hunter2@localhost"}, "percent-encoded"},
		{registry.ConfluentConfig{URL: url, Password: "hunter2"}, "go together"},
		{registry.ConfluentConfig{URL: url, Username: "me", Password: "hunter2", Token: "hunter2"}, "not both"},
		{registry.ConfluentConfig{URL: url, TokenFile: filepath.Join(t.TempDir(), "none")}, "no such file"},
		{registry.ConfluentConfig{URL: url, CertFile: "only.pem"}, "its unencrypted key file"},
	} {
		_, err := registry.NewConfluent(c.ConfluentConfig)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

// slow takes a second for each answer.
type slow struct {
	registry.Registry
	calls atomic.Int32
}

func (s *slow) Schema(ctx context.Context, id registry.ID) (registry.Schema, error) {
	s.calls.Add(1)
	time.Sleep(time.Second)
	failures := map[uint32]error{404: registry.ErrNotFound, 500: errors.New("down")}
	return registry.Schema{Text: strings.Repeat("x", 1<<20)}, errors.Join(ctx.Err(), failures[id.Number])
}

func TestTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := new(slow)
		r := registry.Cached(source)
		look := func(ctx context.Context, n uint32) error {
			_, err := r.Schema(ctx, registry.ID{Number: n})
			return err
		}
		want := func(calls int32, why string) {
			t.Helper()
			if got := source.calls.Swap(0); got != calls {
				t.Errorf("%s: %d lookups, want %d", why, got, calls)
			}
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := look(impatient, 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a caller that gave up: %v", err)
		}
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				if err := look(t.Context(), 1); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		want(1, "callers share a lookup")

		_, _ = look(t.Context(), 500), look(t.Context(), 500)
		want(2, "a failure is not kept")
		_ = look(t.Context(), 404)
		time.Sleep(5 * time.Second)
		if !errors.Is(look(t.Context(), 404), registry.ErrNotFound) {
			t.Error("the kept miss is no ErrNotFound")
		}
		want(1, "a miss is kept")
		time.Sleep(5 * time.Second)
		_ = look(t.Context(), 404)
		want(1, "but only for 10 seconds, however often it is asked for")

		for n := range uint32(40) {
			_, _ = look(t.Context(), 2+n), look(t.Context(), 1)
		}
		want(40, "a schema in use stays")
		_ = look(t.Context(), 2)
		want(1, "an unused one makes room")
	})
}
