// Package httpapi serves /api/v1, which /api/v1/openapi.json describes.
// Programs reach it through ehs.Service.Handler.
package httpapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/ehs/ehs/httpapi/access"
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
	e := s.Echo(func(c echo.Context, status int, detail string) error {
		c.Response().Header().Set(echo.HeaderContentType, "application/problem+json")
		return c.JSON(status, problem{http.StatusText(status), status, detail})
	})
	all := routes()
	document := describe(all, s.Public.Path)
	e.GET(prefix+"/openapi.json", func(c echo.Context) error { return c.JSON(http.StatusOK, document) })
	for _, r := range all {
		e.Add(r.method, prefix+strings.ReplaceAll(r.path, "{id}", ":id"), func(c echo.Context) error {
			o, err := s.Operator(c, r.permissions...)
			if err != nil {
				return err
			}
			query, err := web.Query(c)
			if err != nil {
				return err
			}
			for name := range query {
				if !slices.ContainsFunc(r.parameters, func(p operator.Parameter) bool { return p.Name == strings.ToLower(name) }) {
					return operator.Refuse(http.StatusBadRequest, "%q is no parameter of this route; openapi.json lists them.", text.Name(name))
				}
			}
			lower := url.Values{}
			for name, values := range query {
				lower[strings.ToLower(name)] = append(lower[strings.ToLower(name)], values...)
			}
			return r.serve(call{c, o, lower})
		})
	}
	return e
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
	parameters            []operator.Parameter
	request, response     reflect.Type
	// media are the response's types, unless it is JSON.
	media  []string
	status int
	serve  func(call) error
}

// none is the body of a request or a response that has none.
type none struct{}

// endpoint makes a route of a function from a JSON body to a JSON body.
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
		if err != nil {
			return err
		}
		if r.status == http.StatusNoContent {
			return c.NoContent(r.status)
		}
		return c.JSON(r.status, out)
	}
	return r
}

func decode(body io.Reader, into any) error {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil && decoder.More() {
		err = errors.New("more follows the first value")
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || err == nil {
		return err
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return operator.Refuse(http.StatusBadRequest, "The body is not the JSON that this route takes: %s.", text.Name(err.Error()))
}

func (r route) needs(permissions ...access.Permission) route {
	r.permissions = permissions
	return r
}

func (r route) takes(parameters ...[]operator.Parameter) route {
	r.parameters = slices.Concat(parameters...)
	return r
}
