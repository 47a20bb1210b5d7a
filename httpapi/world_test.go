package httpapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/operator"
)

const prefix = "/api/v1"

// world is a running service, used by one principal. It holds every answer to the OpenAPI document.
type world struct {
	*ehstest.Instance
	t      *testing.T
	header http.Header
	// routes are the document's, by their patterns in mux.
	routes map[string]*routers.Route
	mux    *http.ServeMux
}

func start(t *testing.T, options ...ehs.Option) world {
	t.Helper()
	fromHeader := access.AuthenticatorFunc(func(r *http.Request) (p access.Principal, err error) {
		if json.Unmarshal([]byte(r.Header.Get("X-Principal")), &p) != nil {
			err = access.ErrUnauthenticated
		}
		return p, err
	})
	instance := ehstest.Start(t, append(options, ehs.WithAuthenticator(fromHeader))...)
	w := world{instance, t, http.Header{}, map[string]*routers.Route{}, http.NewServeMux()}
	document, err := openapi3.NewLoader().LoadFromData(w.want(200, "GET /openapi.json", "").body)
	if err == nil {
		err = document.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, schema := range document.Components.Schemas {
		schema.Value.WithoutAdditionalProperties()
	}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			w.routes[method+" "+path] = &routers.Route{Spec: document, Path: path, PathItem: item, Method: method, Operation: operation}
			w.mux.Handle(method+" "+path, http.NotFoundHandler())
		}
	}
	return w.as("admin", access.Grant{Permissions: access.Permissions()})
}

func (w world) as(name string, grants ...access.Grant) world {
	principal, _ := json.Marshal(access.Principal{Name: name, Grants: grants})
	return w.with("X-Principal", string(principal))
}

func (w world) with(header, value string) world {
	w.header = w.header.Clone()
	w.header.Set(header, value)
	return w
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// do sends a request such as "GET /errors?limit=1".
func (w world) do(line, body string) answer {
	w.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.URL()+prefix+target, strings.NewReader(body))
	if err != nil {
		w.t.Fatal(err)
	}
	request.Header = w.header.Clone()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		w.t.Fatalf("%.200s: %v", line, err)
	}
	defer func() { _ = response.Body.Close() }()
	a := answer{status: response.StatusCode, header: response.Header}
	a.body, err = io.ReadAll(response.Body)
	if err != nil {
		w.t.Fatalf("%.200s: %v", line, err)
	}
	if err := w.conforms(request, a); err != nil {
		w.t.Errorf("%.200s: %v", line, err)
	}
	return a
}

func (w world) conforms(request *http.Request, a answer) error {
	policy := a.header.Get("Content-Security-Policy")
	if !strings.Contains(policy, "default-src 'none'") || a.header.Get("X-Content-Type-Options") != "nosniff" {
		return fmt.Errorf("the answer is unprotected: %v", a.header)
	}
	var problem struct {
		Title, Detail string
		Status        int
	}
	_ = json.Unmarshal(a.body, &problem)
	if a.status >= 400 &&
		(a.header.Get("Content-Type") != "application/problem+json" ||
			problem.Status != a.status || problem.Title == "" || problem.Detail == "") {
		return fmt.Errorf("the %d is no problem: %s", a.status, a.body)
	}
	request = request.Clone(request.Context())
	request.URL.Path, request.URL.RawPath = strings.TrimPrefix(request.URL.Path, prefix), ""
	_, pattern := w.mux.Handler(request)
	if w.routes[pattern] == nil {
		return nil
	}
	return openapi3filter.ValidateResponse(w.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: w.routes[pattern]},
		Status:                 a.status, Header: a.header, Body: io.NopCloser(bytes.NewReader(a.body)),
	})
}

func (w world) want(status int, line, body string) answer {
	w.t.Helper()
	a := w.do(line, body)
	if a.status != status {
		w.t.Errorf("%.200s %.80q by %s: got %d, want %d: %.300s", line, body, w.header.Get("X-Principal"), a.status, status, a.body)
	}
	return a
}

func read[T any](w world, line, body string) (value T) {
	w.t.Helper()
	if err := json.Unmarshal(w.want(200, line, body).body, &value); err != nil {
		w.t.Fatal(err)
	}
	return value
}

// report sends a permanent failure, all of whose texts name the service. Pairs of header and value add to it.
func (w world) report(service string, value []byte, pairs ...string) {
	w.t.Helper()
	w.CreateTopic(service+"-topic", 1)
	record := consumer.Record{Topic: ehstest.ErrorTopic, Key: []byte(service + "-key"), Value: value}
	for pair := range slices.Chunk(append([]string{
		"ehs-topic", service + "-topic", "ehs-service", service, "ehs-temporality", "PERMANENT", "ehs-code", service + "-code",
		"ehs-message", service + " broke", "ehs-message-type", service + "-type", "ehs-stack-trace", service + ".main()", "origin", service,
	}, pairs...), 2) {
		record.Headers = append(record.Headers, consumer.Header{Key: pair[0], Value: []byte(pair[1])})
	}
	w.Produce(record)
}

// fail returns a new open error of the service.
func (w world) fail(service string) errorstate.Error {
	w.t.Helper()
	w.report(service, fmt.Appendf(nil, `{"for": %q}`, service))
	errs := w.Errors()
	return errs[len(errs)-1]
}

// deadLetter returns the id of a new dead letter.
func (w world) deadLetter() string {
	w.t.Helper()
	w.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Value: []byte("no report")})
	w.Settle()
	letters := read[operator.DeadLetterPage](w, "GET /dead-letters?limit=500", "").DeadLetters
	return letters[len(letters)-1].ID
}

// draft returns the id of an operation that would close the matching errors, one a second.
func (w world) draft(filter string) string {
	w.t.Helper()
	const body = `{"action": "close", "reason": "r", "rate": 1, "draft": true}`
	return read[operator.Operation](w, "POST /operations?all=true&"+filter, body).ID.String()
}
