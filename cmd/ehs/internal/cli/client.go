package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// callTime bounds each request but an export.
const callTime = 2 * time.Minute

type client struct {
	base   string
	http   *http.Client
	getenv func(string) string
}

// answer is a value of the API. It keeps its JSON, so that --json also prints what a newer service has added.
type answer[T any] struct {
	value T
	raw   json.RawMessage
}

func (a *answer[T]) UnmarshalJSON(data []byte) error {
	a.raw = bytes.Clone(data)
	return json.Unmarshal(data, &a.value)
}

func get[T any](ctx context.Context, c *client, path string, query url.Values) (answer[T], error) {
	return call[T](ctx, c, http.MethodGet, path, query, nil)
}

func call[T any](ctx context.Context, c *client, method, path string, query url.Values, body any) (answer[T], error) {
	callCtx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	var a answer[T]
	content, err := c.open(callCtx, method, path, query, body)
	if err == nil {
		defer func() { _ = content.Close() }()
		if err = json.NewDecoder(content).Decode(&a); err != nil {
			err = fmt.Errorf("the answer of %s cannot be read (%w): check the address", c.base, err)
		}
	}
	if err != nil {
		return a, cmp.Or(whyEnded(ctx), err)
	}
	return a, nil
}

// open returns the body of a successful answer.
func (c *client) open(ctx context.Context, method, path string, query url.Values, body any) (io.ReadCloser, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path+"?"+query.Encode(), &content)
	if err != nil {
		return nil, err
	}
	request.Header, err = credentials(c.getenv) // each time, since a token's file can be renewed during a long wait
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		// The wrapper quotes the query, which can hold personal data.
		return nil, fmt.Errorf("%s does not answer: %w", c.base, errors.Unwrap(err))
	}
	if response.StatusCode != http.StatusOK {
		defer func() { _ = response.Body.Close() }()
		return nil, c.refusalIn(response)
	}
	return response.Body, nil
}

// refusal is an answer that is no success.
type refusal struct {
	status int
	detail string
}

func (r refusal) Error() string { return r.detail }

// statusOf returns the HTTP status behind an error, or 0 if there was no answer.
func statusOf(err error) int {
	r, _ := errors.AsType[refusal](err)
	return r.status
}

func (c *client) refusalIn(response *http.Response) error {
	var problem struct{ Detail string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&problem)
	detail := cmp.Or(problem.Detail, fmt.Sprintf("%s answers %s.", c.base, response.Status))
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		detail += " Check EHS_TOKEN, or EHS_USER and EHS_PASSWORD."
	case response.Header.Get("Location") != "":
		target, _, _ := strings.Cut(response.Header.Get("Location"), "?")
		detail += " It redirects to " + target + "; give the service's own address."
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		detail += " Check the address."
	}
	return refusal{response.StatusCode, detail}
}
