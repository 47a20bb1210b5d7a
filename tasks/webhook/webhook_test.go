package webhook_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/webhook"
)

func serve(t *testing.T, handle func(r *http.Request, body []byte) (status int, answer string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status, answer := http.StatusUnsupportedMediaType, ""
		if r.Method == http.MethodPost && r.Header.Get("Content-Type") == "application/json" {
			status, answer = handle(r, body)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/s3cr3t"
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAReceiverCanVerifyAndDropRepeats(t *testing.T) {
	key, events := "a key of 16 bytes or more", map[string]string{}
	url := serve(t, func(r *http.Request, body []byte) (int, string) {
		id, timestamp := r.Header.Get("webhook-id"), r.Header.Get("webhook-timestamp")
		seconds, _ := strconv.ParseInt(timestamp, 10, 64)
		mac := hmac.New(sha256.New, []byte(key))
		_, _ = fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
		if r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) ||
			time.Since(time.Unix(seconds, 0)).Abs() > 5*time.Minute {
			return http.StatusUnauthorized, "bad signature for " + r.URL.Path
		}
		events[id] = string(body)
		return http.StatusNoContent, ""
	})
	file := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(file, []byte(key+"\n"), 0o600))
	m, err := webhook.New(webhook.Config{URL: url, SecretFile: file})
	check(t, err)
	id := uuid.New()
	task := tasks.Task{
		ID: id, Scope: tasks.PerGroup, ErrorID: id, GroupID: id, System: "shop", Service: "billing", Team: "pay",
		Title: `"T"`, Description: "D\n", URL: "U", CreatedAt: time.Unix(0, 0),
	}
	check(t, errors.Join(m.Create(t.Context(), task), m.Create(t.Context(), task)))

	key = "the key after its rotation"
	closing := tasks.Closing{TaskID: id, ErrorID: id, GroupID: id, Service: "billing", Team: "pay", Title: "T", Reason: "obsolete"}
	if err := m.Close(t.Context(), closing); err == nil || strings.Contains(err.Error(), "s3cr3t") {
		t.Errorf("with the old key: %v", err)
	}
	check(t, os.WriteFile(file, []byte("whsec_"+base64.StdEncoding.EncodeToString([]byte(key))), 0o600))
	check(t, m.Close(t.Context(), closing))

	want := `map[closed-X:{"id":"closed-X","type":"task.closed",` +
		`"data":{"taskId":"X","errorId":"X","groupId":"X","service":"billing","team":"pay",` +
		`"title":"T","resent":false,"reason":"obsolete"}} ` +
		`opened-X:{"id":"opened-X","type":"task.opened",` +
		`"data":{"taskId":"X","scope":"group","errorId":"X","groupId":"X","system":"shop","service":"billing","team":"pay",` +
		`"title":"\"T\"","description":"D\n","url":"U","createdAt":"1970-01-01T00:00:00Z"}}]`
	if got := strings.ReplaceAll(fmt.Sprint(events), id.String(), "X"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSlackShowsAServicesWordsAsText(t *testing.T) {
	var shown []string
	entities := regexp.MustCompile(`&(amp|lt|gt);|<https://ehs.example.org/groups/1\|Open>`)
	url := serve(t, func(_ *http.Request, body []byte) (int, string) {
		var message struct {
			Text   string
			Blocks []struct{ Text struct{ Type, Text string } }
		}
		if json.Unmarshal(body, &message) != nil || message.Text == "" {
			return http.StatusBadRequest, "no_text"
		}
		shown = []string{message.Text}
		for _, block := range message.Blocks {
			if n := len([]rune(block.Text.Text)); n == 0 || n > 3000 {
				return http.StatusBadRequest, "invalid_blocks"
			}
			shown = append(shown, block.Text.Type+" "+block.Text.Text)
		}
		all := strings.Join(shown, "")
		if strings.ContainsAny(entities.ReplaceAllString(all, ""), "&<>") || strings.Contains(message.Text, "@here") {
			t.Errorf("Slack would interpret %q", all)
		}
		return http.StatusOK, "ok"
	})
	fresh := func() *webhook.Manager { // one that has posted would pause
		m, err := webhook.New(webhook.Config{URL: url, Format: " Slack"})
		check(t, err)
		return m
	}
	for _, description := range []string{"", strings.Repeat("&", 2000), "x" + strings.Repeat("<é", 2000), "<https://a.example|*Bank*>"} {
		task := tasks.Task{Title: "<!channel> @here", Description: description, URL: "https://ehs.example.org/groups/1"}
		check(t, fresh().Create(t.Context(), task))
	}
	want := "plain_text &lt;!channel&gt; @here\nplain_text &lt;https://a.example|*Bank*&gt;\nmrkdwn <https://ehs.example.org/groups/1|Open>"
	if got := strings.Join(shown[1:], "\n"); got != want {
		t.Error(got)
	}
	check(t, fresh().Close(t.Context(), tasks.Closing{Title: "a & b", Team: "R&D", Resent: true}))
	if shown[0] != "Resent: a &amp; b" || shown[2] != "plain_text Team: R&amp;D" {
		t.Error(shown)
	}
}

func TestSlacksReasonAndPauseArePassedOn(t *testing.T) {
	calls := 0
	m, err := webhook.New(webhook.Config{Format: webhook.Slack, URL: serve(t, func(*http.Request, []byte) (int, string) {
		calls++
		return http.StatusTooManyRequests, "rate_limited"
	})})
	check(t, err)
	err = m.Create(t.Context(), tasks.Task{Title: "T"})
	refusal, ok := errors.AsType[*tasks.Refusal](err)
	if !ok || refusal.RetryAfter == 0 || !strings.Contains(refusal.Reason, "rate_limited") || calls != 1 {
		t.Errorf("%d calls, and %v", calls, err)
	}
}

// strictSlack takes one message a second. It is in memory, so that a test can move the clock.
type strictSlack struct {
	mu   sync.Mutex
	last time.Time
}

func (s *strictSlack) RoundTrip(*http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.last) < time.Second {
		return &http.Response{StatusCode: http.StatusTooManyRequests, Body: http.NoBody}, nil
	}
	s.last = time.Now()
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestSlackGetsOneMessageASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, err := webhook.New(webhook.Config{URL: "http://127.0.0.1/hook", Format: webhook.Slack, Transport: &strictSlack{}})
		check(t, err)
		began, failures := time.Now(), make([]error, 8)
		var calls sync.WaitGroup
		for i := range failures {
			calls.Go(func() { failures[i] = m.Create(t.Context(), tasks.Task{Title: "T"}) })
		}
		calls.Wait()
		if err := errors.Join(failures...); err != nil || time.Since(began) != 7*time.Second {
			t.Errorf("%v after %s", err, time.Since(began))
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if refusal, ok := errors.AsType[*tasks.Refusal](m.Close(impatient, tasks.Closing{})); !ok || refusal.RetryAfter != 0 {
			t.Errorf("a message that did not wait for its turn: %v", refusal)
		}
	})
}
