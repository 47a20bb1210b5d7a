package remote

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehs/ehs/tasks"
)

// inMemory serves without a socket, so that a test's clock can move.
type inMemory http.HandlerFunc

func (handle inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	handle(response, r)
	return response.Result(), r.Context().Err()
}

func TestAPauseHoldsAcrossCalls(t *testing.T) {
	for _, test := range []struct {
		status        int
		header, value string
		want          time.Duration
	}{
		{429, "Retry-After", "90", 90 * time.Second},
		{429, "Retry-After", "0", minWait},
		{429, "Retry-After", "NaN", minWait},
		{429, "Retry-After", "99999999999999999999", maxWait},
		{429, "Retry-After", "Sat, 01 Jan 2000 00:10:00 GMT", 10 * time.Minute},
		{429, "X-RateLimit-Reset", "2000-01-01T00:02Z", 2 * time.Minute},
		{429, "Other", "", minWait},
		{503, "Retry-After", "30", 30 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			c := &Client{Timeout: time.Second, Transport: inMemory(func(w http.ResponseWriter, _ *http.Request) {
				calls++
				if calls == 1 {
					w.Header().Set(test.header, test.value)
					w.WriteHeader(test.status)
				}
			})}
			for _, left := range []time.Duration{test.want, time.Second} {
				_, err := c.Do(t.Context(), "GET", "http://127.0.0.1/", http.Header{}, nil)
				if refusal, ok := errors.AsType[*tasks.Refusal](err); !ok || refusal.RetryAfter != left || calls != 1 {
					t.Errorf("%v: %d calls, and %v", test, calls, err)
				}
				time.Sleep(max(left-time.Second, time.Second)) // moves synctest's fake clock
			}
			if _, err := c.Do(t.Context(), "GET", "http://127.0.0.1/", http.Header{}, nil); err != nil {
				t.Errorf("%v, after the pause: %v", test, err)
			}
		})
	}
}

func TestFailuresSayWhetherNothingWasDoneAndHideTheURL(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.RawQuery {
		case "redirect":
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		case "refuse":
			http.Error(w, r.URL.Path, http.StatusForbidden)
		case "gateway":
			w.WriteHeader(http.StatusGatewayTimeout)
		case "break":
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	for _, test := range []struct {
		server, query, want string
		refused             bool
	}{
		{server.URL, "redirect", "redirects are not followed", true}, {server.URL, "refuse", "403 Forbidden", true},
		{server.URL, "gateway", "504", false}, {server.URL, "break", "no answer", false},
		{gone.URL, "", "cannot be reached", true}, {untrusted.URL, "", "certificate", true},
	} {
		_, err := (&Client{Timeout: time.Minute}).Do(t.Context(), "POST", test.server+"/s3cr3t?"+test.query, http.Header{}, []byte("{}"))
		_, refused := errors.AsType[*tasks.Refusal](err)
		if err == nil || refused != test.refused || !strings.Contains(err.Error(), test.want) ||
			strings.Contains(err.Error(), "s3cr3t") || strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("%v: refused %t, %v", test, refused, err)
		}
	}
}

func TestACallThatHangsIsNoRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Client{Timeout: time.Second, Transport: inMemory(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })}
		_, err := c.Do(t.Context(), "POST", "http://127.0.0.1/", http.Header{}, nil)
		if _, refused := errors.AsType[*tasks.Refusal](err); err == nil || refused || !strings.Contains(err.Error(), "the time ran out") {
			t.Error(err)
		}
	})
}
