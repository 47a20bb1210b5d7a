package registry_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/ehs/ehs/failure/registry"
)

func connect(t *testing.T, c registry.ConfluentConfig) registry.Registry {
	t.Helper()
	r, err := registry.NewConfluent(c)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestARegisteredSchemaIsFoundByItsID(t *testing.T) {
	fake := srfake.New()
	defer fake.Close()
	for _, want := range []registry.Schema{{Type: registry.Avro, Text: `"string"`}, {Type: registry.JSON, Text: `{"type":"object"}`}} {
		subject := "orders-" + string(want.Type)
		id, err := connect(t, registry.ConfluentConfig{URL: fake.URL()}).Register(t.Context(), subject, want)
		if err != nil {
			t.Fatal(err)
		}
		other := connect(t, registry.ConfluentConfig{URL: " " + strings.ToUpper(fake.URL()) + "/ ,"})
		if again, err := other.Register(t.Context(), subject, want); again != id || err != nil {
			t.Errorf("registered again as %v, %v; want %v", again, err, id)
		}
		if got, err := other.Schema(t.Context(), id); err != nil || got.Type != want.Type || got.Text != want.Text {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	_, err := connect(t, registry.ConfluentConfig{URL: fake.URL()}).Schema(t.Context(), registry.ID{Number: 99})
	if !errors.Is(err, registry.ErrNotFound) {
		t.Errorf("an unknown id: %v", err)
	}
}

func TestOnlyTheRegistrysOwnAnswerMeansNotFound(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{404, `{"error_code":404,"message":"HTTP 404 Not Found"}`, "check the registry's URL"},
		{404, `<html>hunter2</html>`, "check the registry's URL"},
		{200, `<html>hunter2</html>`, "check the registry's URL"},
		{200, `{}`, "check the registry's URL"},
		{401, `{"error_code":401,"message":"hunter2"}`, "username and password"},
		{403, `{"error_code":40301}`, "access to the subject"},
		{503, `{"error_code":40403}`, "try again later"},
		{200, strings.Repeat(" ", 9<<20), "limit of 8 MiB"},
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = fmt.Fprint(w, c.body)
		})
		r := connect(t, registry.ConfluentConfig{URL: strings.Replace(url, "//", "//me:hunter2@", 1)})
		for _, id := range []registry.ID{{Number: 1}, {Framing: registry.ConfluentGUID}} {
			_, err := r.Schema(t.Context(), id)
			if err == nil || errors.Is(err, registry.ErrNotFound) || !strings.Contains(err.Error(), c.want) ||
				strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%d %.40s for %v: %v", c.status, c.body, id, err)
			}
		}
	}
}

func TestConfluentCloudGetsItsIDsWithAToken(t *testing.T) {
	c := registry.ConfluentConfig{Token: "t", URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		sent := r.Header.Get("Authorization") + " " + r.Header.Get("target-sr-cluster") + " " + r.Header.Get("Confluent-Identity-Pool-Id")
		if sent != "Bearer t lsrc-1 pool-2" {
			http.Error(w, `{"error_code":401,"message":"Unauthorized"}`, http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprint(w, `{"schema": "\"string\""}`)
	})}
	if _, err := connect(t, c).Schema(t.Context(), registry.ID{Number: 1}); !strings.Contains(fmt.Sprint(err), "identity pool") {
		t.Errorf("without them: %v", err)
	}
	c.LogicalCluster, c.IdentityPool = "lsrc-1", " pool-2\n"
	if schema, err := connect(t, c).Schema(t.Context(), registry.ID{Number: 1}); schema.Text != `"string"` {
		t.Errorf("got %v, %v", schema, err)
	}
}
