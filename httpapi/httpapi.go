// Package httpapi serves /api/v1, which /api/v1/openapi.json describes, and the
// routes of jEAP's Error Handling Service. Programs reach it through
// ehs.Service.Handler.
package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/internal/jeap"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/internal/web"
)

const prefix = "/api/v1"

type site = web.Site

// problem is an RFC 9457 problem.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// Handler is for package ehs, which alone can make its argument.
func Handler(s *site) http.Handler {
	ours, theirs := v1(s), jeap.Handler(s)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, prefix) {
			ours.ServeHTTP(w, r)
		} else {
			theirs.ServeHTTP(w, r)
		}
	})
}

func v1(s *site) http.Handler {
	e := s.Echo(func(c echo.Context, status int, detail string) error {
		c.Response().Header().Set(echo.HeaderContentType, "application/problem+json")
		return c.JSON(status, problem{http.StatusText(status), status, detail})
	})
	all := routes()
	document := sync.OnceValue(func() object { return describe(all, s.Public.Path) })
	e.GET(prefix+"/openapi.json", func(c echo.Context) error { return c.JSON(http.StatusOK, document()) })
	for _, r := range all {
		e.Add(r.method, prefix+strings.ReplaceAll(r.path, "{id}", ":id"), func(c echo.Context) error {
			o, err := s.Operator(c, r.permissions...)
			if err != nil {
				return err
			}
			query, err := r.query(c)
			if err != nil {
				return err
			}
			return r.serve(call{c, o, query})
		})
	}
	return e
}

// query returns the parameters by their names in lower case. It refuses any that would be ignored.
func (r route) query(c echo.Context) (url.Values, error) {
	given, err := web.Query(c)
	query := url.Values{}
	for name, values := range given {
		name = strings.ToLower(name)
		query[name] = append(query[name], values...)
		i := slices.IndexFunc(r.parameters, func(p parameter) bool { return p.name == name })
		switch {
		case i < 0:
			return nil, operator.Refuse(operator.Invalid, "%q is no parameter of this route; openapi.json lists them.", text.Name(name))
		case len(query[name]) > 1 && !r.parameters[i].isFilter:
			return nil, operator.Refuse(operator.Invalid, "The parameter %s takes one value.", name)
		}
	}
	return query, err
}

// call is one request by a known operator.
type call struct {
	echo.Context
	operator operator.Operator
	query    url.Values
}

// route is both a handler and its entry in the OpenAPI document, so the two cannot drift apart.
type route struct {
	method, path, summary string
	permissions           []access.Permission
	parameters            []parameter
	request, response     reflect.Type
	// media are the response's types, unless it is JSON.
	media  []string
	status int
	// mayPropose means that it can answer with an operation that waits for approval.
	mayPropose bool
	serve      func(call) error
}

// parameter is one of a URL's query.
type parameter struct {
	name, description string
	// isFilter leaves it to the use case to say whether it can be repeated.
	isFilter bool
}

// none is the body of a request or a response that has none.
type none struct{}

// optional reports whether the route may also answer without a body.
func (r route) optional() bool { return r.response != nil && r.response.Kind() == reflect.Pointer }

// endpoint makes a route of a function from a JSON body to a JSON body. One that returns a nil pointer has none.
func endpoint[In, Out any](pattern, summary string, handle func(call, In) (Out, error)) route {
	r := route{summary: summary, request: reflect.TypeFor[In](), response: reflect.TypeFor[Out](), status: http.StatusOK}
	r.method, r.path, _ = strings.Cut(pattern, " ")
	if r.response == reflect.TypeFor[none]() {
		r.status = http.StatusNoContent
	}
	r.serve = func(c call) error {
		var in In
		if err := decode(c.Request().Body, &in); err != nil {
			return err
		}
		out, err := handle(c, in)
		if proposed, ok := errors.AsType[*operator.Proposed](err); ok {
			return c.JSON(http.StatusAccepted, proposed.Operation)
		}
		if err != nil {
			return err
		}
		if r.status == http.StatusNoContent || r.optional() && reflect.ValueOf(out).IsNil() {
			return c.NoContent(http.StatusNoContent)
		}
		return c.JSON(r.status, out)
	}
	return r
}

func decode(body io.Reader, into any) error {
	raw, err := io.ReadAll(body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	raw = bytes.TrimSpace(raw)
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err == nil && len(raw) > 0 {
		err = decoder.Decode(into)
	}
	switch {
	case err != nil:
	case !utf8.Valid(raw): // the decoder replaces such bytes, and an edit would send the result
		err = errors.New("it is not UTF-8")
	case decoder.InputOffset() < int64(len(raw)):
		err = errors.New("more follows the first value")
	default:
		return nil
	}
	return operator.Refuse(operator.Invalid, "The body is not the JSON that this route takes: %s.", text.Name(err.Error()))
}

func (r route) needs(permissions ...access.Permission) route {
	r.permissions = permissions
	return r
}

func (r route) orProposes(may bool) route {
	r.mayPropose = may
	return r
}

func (r route) takes(parameters ...[]parameter) route {
	r.parameters = slices.Concat(parameters...)
	return r
}
