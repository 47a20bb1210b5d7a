// Package remote holds the code that the bundled task managers and trackers share: calling a server and checking a Config.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/tasks"
)

const (
	maxAnswer = 1 << 20
	// A server may name no wait or a wait of zero, and one that asks for a year is mistaken.
	minWait, maxWait = 5 * time.Second, time.Hour
)

// Client calls one server. It follows no redirect, and its errors never hold the URL, which may be a secret.
type Client struct {
	// Name names the server in errors.
	Name    string
	Timeout time.Duration
	// Transport is http.DefaultTransport if nil.
	Transport http.RoundTripper
	// Explain returns the server's own reason for a failure. It may be nil.
	Explain func(header http.Header, body []byte) string
	// Denied reports whether an answer of 200 is a refusal all the same. It may be nil.
	Denied func(header http.Header) bool

	mu          sync.Mutex
	pausedUntil time.Time
}

// StatusError is an answer other than 2xx, or one that is Denied. It wraps a tasks.Refusal if the server did nothing.
type StatusError struct {
	Status int
	Body   []byte
	error
}

func (e *StatusError) Unwrap() error { return e.error }

// Status returns the status of the answer that caused err, or 0.
func Status(err error) int {
	if failed, ok := errors.AsType[*StatusError](err); ok {
		return failed.Status
	}
	return 0
}

// Do sends JSON, if there is a body, and returns the body of a 2xx answer.
func (c *Client) Do(ctx context.Context, method, address string, header http.Header, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, &tasks.Refusal{Reason: "the URL of " + c.Name + " cannot be read"}
	}
	request.Header = header.Clone()
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if password, given := request.URL.User.Password(); given {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	response, err := c.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return io.ReadAll(response.Body)
}

// RoundTrip lets a library call through the Client. An answer other than 2xx is an error.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	if left := c.extendPause(0); left > 0 {
		reason := fmt.Sprintf("%s has asked for a pause, of which %s are left", c.Name, left.Round(time.Second))
		return nil, &tasks.Refusal{Reason: reason, RetryAfter: left}
	}
	ctx, cancel := context.WithTimeout(request.Context(), c.Timeout)
	defer cancel()
	transport := c.Transport
	if transport == nil {
		transport = http.DefaultTransport
	}
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, c.transportError(request, err)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 || response.StatusCode == http.StatusOK && c.Denied != nil && c.Denied(response.Header) {
		return nil, &StatusError{response.StatusCode, body, c.failed(request, response, body)}
	}
	if err != nil {
		return nil, c.transportError(request, err)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// extendPause pauses calls for at least d, and returns how long the pause will last.
func (c *Client) extendPause(d time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Add(d).After(c.pausedUntil) {
		c.pausedUntil = now.Add(d)
	}
	return c.pausedUntil.Sub(now)
}

// hideCredentials takes the request's credentials out of a text from the server or the transport, either of which can echo them.
func hideCredentials(words string, request *http.Request) string {
	_, credentials, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	_, password, _ := request.BasicAuth()
	unescaped, _ := url.QueryUnescape(password) // OAuth escapes a client's secret first
	return text.HideSecrets(words, credentials, password, unescaped, request.URL.RequestURI(), request.URL.Path, request.URL.RawQuery)
}

func (c *Client) transportError(request *http.Request, err error) error {
	cause := strings.ReplaceAll(hideCredentials(err.Error(), request), request.URL.Hostname(), "its host")
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if op, ok := errors.AsType[*net.OpError](err); untrusted || ok && op.Op == "dial" {
		return &tasks.Refusal{Reason: c.Name + " cannot be reached: " + cause}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		cause = "the time ran out"
	}
	return fmt.Errorf("%s gave no answer: %s", c.Name, cause)
}

func (c *Client) failed(request *http.Request, response *http.Response, body []byte) error {
	status, why := response.StatusCode, ""
	if status/100 == 3 {
		why = "redirects are not followed, so set the final URL"
	} else if c.Explain != nil {
		why = text.Cut(text.Clean(hideCredentials(c.Explain(response.Header, body), request)), 500)
	}
	reason := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", c.Name, status, http.StatusText(status)))
	if why != "" {
		reason += ": " + why
	}
	wait, asked := retryAfter(response.Header)
	switch {
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable && asked:
		wait = c.extendPause(min(max(wait, minWait), maxWait))
		return &tasks.Refusal{Reason: fmt.Sprintf("%s (wait %s)", reason, wait.Round(time.Second)), RetryAfter: wait}
	case status < 500:
		return &tasks.Refusal{Reason: reason}
	}
	return errors.New(reason)
}

// retryAfter reads seconds or a date, or else the time that Jira Cloud names.
func retryAfter(header http.Header) (wait time.Duration, asked bool) {
	value := cmp.Or(header.Get("Retry-After"), header.Get("X-RateLimit-Reset"))
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, maxWait.Seconds()) * float64(time.Second)), true
	}
	for _, layout := range []string{http.TimeFormat, time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if until, err := time.Parse(layout, value); err == nil {
			return time.Until(until), true
		}
	}
	return 0, false
}
