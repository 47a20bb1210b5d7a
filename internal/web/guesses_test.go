package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/httpapi/access"
)

func TestGuessesAreLimitedAndLockNobodyOut(t *testing.T) {
	var ahead atomic.Int64
	start := time.Now()
	options := []ehs.Option{
		ehs.WithDatabase(ehs.Database{URL: "sqlite:" + filepath.Join(t.TempDir(), "ehs.db")}),
		ehs.WithBasicAuth(access.Basic{Users: "anna:right,bob:right"}), ehs.WithScraper(access.Scraper{User: "anna", Password: "right"}),
		ehs.WithClock(func() time.Time { return start.Add(time.Duration(ahead.Load())) }),
	}
	first, second := instance(t, options...), instance(t, options...)
	try := func(client *http.Client, address *url.URL, credentials, forwardedFor string) string {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address.String(), nil)
		request.Header.Set("Authorization", basic(credentials))
		request.Header.Set("X-Forwarded-For", forwardedFor)
		response, err := client.Do(request)
		if err != nil {
			return err.Error()
		}
		_ = response.Body.Close()
		return fmt.Sprint(response.StatusCode, " ", response.Header.Get("Retry-After"))
	}
	const in, wrong, limited = "200 ", "401 ", "429 60"
	want := func(what, got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	// burst sends 30 requests at once, each as if from another address.
	burst := func(address *url.URL, credentials string, want map[string]int) {
		t.Helper()
		var requests sync.WaitGroup
		answers, got := make([]string, 30), map[string]int{}
		for i := range answers {
			requests.Go(func() { answers[i] = try(http.DefaultClient, address, credentials, fmt.Sprint(credentials, i)) })
		}
		requests.Wait()
		for _, answer := range answers {
			got[answer]++
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s as %s: got %v, want %v", address, credentials, got, want)
		}
	}
	jar, _ := cookiejar.New(nil)
	browser, script := &http.Client{Jar: jar}, http.DefaultClient
	want("the browser", try(browser, second.JoinPath("/"), "anna:right", ""), in)

	for _, address := range []*url.URL{first.JoinPath("/api/v1/me"), first.JoinPath("/metrics")} {
		burst(address, "anna:right", map[string]int{in: 30})
		want("a script", try(script, address, "anna:right", "office"), in)
		burst(address, "anna:guess", map[string]int{wrong: 10, limited: 20})
		burst(address, "nobody:guess", map[string]int{wrong: 10, limited: 20})
		want("a script that had signed in", try(script, address, "anna:right", "office"), in)
		want("a lucky guess", try(script, address, "anna:right", "elsewhere"), limited)
	}
	want("a page", try(script, first.JoinPath("/"), "anna:guess", ""), limited)
	want("a browser that had signed in on another instance", try(browser, first.JoinPath("/"), "anna:right", ""), in)
	want("its cookie without the password", try(browser, first.JoinPath("/"), "anna:guess", ""), wrong)
	want("its cookie for another name", try(browser, first.JoinPath("/"), "nobody:guess", ""), limited)
	want("another user", try(script, first.JoinPath("/"), "bob:right", ""), in)
	ahead.Store(int64(time.Minute))
	burst(first.JoinPath("/"), "anna:guess", map[string]int{wrong: 1, limited: 29})
	ahead.Store(int64(2 * time.Minute))
	want("after the wait", try(script, first.JoinPath("/"), "anna:right", "elsewhere"), in)
}
