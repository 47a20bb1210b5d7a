package scenario

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
)

// api is an operator who uses one instance's REST API.
type api struct {
	*world
	handler http.Handler
}

func (w *world) api(handler http.Handler) api {
	w.await("the instance", func() bool {
		status, _ := w.get(handler, "/readyz")
		return status == http.StatusOK
	})
	return api{w, handler}
}

// serve is start for a scenario that uses the instances' APIs.
func (w *world) serve(options ...ehs.Option) (first, second api) {
	w.create(w.errorTopic, 2)
	w.create(w.deadLetterTopic, 1)
	return w.api(w.instance(options...)), w.api(w.instance(options...))
}

// try sends a request such as "GET /errors".
func (a api) try(request, body string) (status int, answer string) {
	method, path, _ := strings.Cut(request, " ")
	response := httptest.NewRecorder()
	a.handler.ServeHTTP(response, httptest.NewRequestWithContext(a.Context(), method, "/api/v1"+path, strings.NewReader(body)))
	return response.Code, response.Body.String()
}

func (a api) expect(want int, request, body string) (answer string) {
	a.Helper()
	status, answer := a.try(request, body)
	if status != want {
		a.Fatalf("%s: status %d, want %d: %s", request, status, want, answer)
	}
	return answer
}

func ask[T any](a api, request, body string) (answer T) {
	a.Helper()
	a.ok(json.Unmarshal([]byte(a.expect(http.StatusOK, request, body)), &answer))
	return answer
}

func at(e es.Error, rest string) string { return "/errors/" + e.ID.String() + rest }

func (a api) act(e es.Error, action string, want int) {
	a.Helper()
	a.expect(want, "POST "+at(e, "/"+action), `{"reason": "on request"}`)
}

// list follows next to the end, and counts the pages that were cut short.
func (a api) list(query string) (errs []operator.Summary, cutShort int) {
	a.Helper()
	for cursor := ""; ; {
		page := ask[operator.ErrorPage](a, "GET /errors?"+query+"&cursor="+cursor, "")
		errs, cursor = append(errs, page.Errors...), page.Next
		if page.CutShort {
			cutShort++
		}
		if cursor == "" {
			return errs, cutShort
		}
	}
}

// begin starts an operation on the errors that match the query, or on all without one.
func (a api) begin(query, body string) operator.Operation {
	a.Helper()
	return ask[operator.Operation](a, "POST /operations?"+cmp.Or(query, "all=true"), body)
}

func (a api) draft(query, action string) operator.Operation {
	a.Helper()
	op := a.begin(query, fmt.Sprintf(`{"action": %q, "draft": true}`, action))
	return a.awaitOperation(op, func(op operator.Operation) bool { return op.State == es.OperationUnconfirmed })
}

func (a api) command(op operator.Operation, command, body string) {
	a.Helper()
	a.expect(http.StatusOK, fmt.Sprintf("POST /operations/%s/%s", op.ID, command), body)
}

func (a api) awaitOperation(op operator.Operation, done func(operator.Operation) bool) operator.Operation {
	a.Helper()
	a.await("the operation", func() bool {
		op = ask[operator.Operation](a, "GET /operations/"+op.ID.String(), "")
		return done(op)
	})
	return op
}

// counts are the totals of an operation's items.
type counts struct{ total, done, skipped, failed int }

func (a api) finish(op operator.Operation) counts {
	a.Helper()
	op = a.awaitOperation(op, func(op operator.Operation) bool { return op.State == es.OperationFinished })
	return counts{op.Total, op.Done, op.Skipped, op.Failed}
}

// numbered returns n reports whose values are their numbers.
func numbered(n int, topic string, headers ...string) []es.Record {
	reports := make([]es.Record, n)
	for i := range reports {
		reports[i] = report(topic, fmt.Sprint(i), headers...)
	}
	return reports
}
