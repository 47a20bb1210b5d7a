// Package web serves HTTP. It holds what the API and the UI share: sign-in, security headers and error responses.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"
	"go.uber.org/zap"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
)

// MaxBody is the most bytes in a request's body.
const MaxBody = 8 << 20

const principalKey = "principal"

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Site is what the API and the UI share.
type Site struct {
	Backend       *operator.Backend
	Authenticator access.Authenticator
	// Challenge is the WWW-Authenticate header of a 401.
	Challenge string
	System    string
	// Public is the address that operators use. Links start with its path.
	Public *url.URL
	Log    *zap.Logger
}

// Echo returns a router that sets security headers, refuses cross-site requests, and answers each failure through fail.
func (s *Site) Echo(fail func(c echo.Context, status int, detail string) error) *echo.Echo {
	e := echo.New()
	origins := http.NewCrossOriginProtection()
	_ = origins.AddTrustedOrigin(s.Public.Scheme + "://" + s.Public.Host) // validated by New
	e.Pre(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) (err error) {
			header, r := c.Response().Header(), c.Request()
			header.Set("Content-Security-Policy", policy)
			header.Set("X-Content-Type-Options", "nosniff")
			header.Set("Referrer-Policy", "same-origin")
			header.Set("Cache-Control", "no-store")
			if origins.Check(r) != nil {
				return operator.Refuse(operator.Forbidden, "This request came from another site, and was refused.")
			}
			r.Body = http.MaxBytesReader(c.Response(), r.Body, MaxBody)
			ctx, end := s.Backend.Memory.Requests.Begin(r.Context())
			defer end()
			c.SetRequest(r.WithContext(ctx))
			c.Response().Writer = steadyWriter{c.Response().Writer}
			if panicked := jobs.Guard(s.Log, "request", func() { err = next(c) }); panicked != nil {
				return panicked
			}
			return err
		}
	})
	e.HTTPErrorHandler = func(err error, c echo.Context) {
		status, detail := s.explain(c, err)
		if c.Response().Committed {
			panic(http.ErrAbortHandler) // breaks the connection, so that half an export cannot be mistaken for a whole one
		}
		if status == http.StatusUnauthorized && s.Challenge != "" {
			c.Response().Header().Set("WWW-Authenticate", s.Challenge)
		}
		_ = fail(c, status, text.Clean(detail))
	}
	return e
}

// Status returns the HTTP status that answers a refusal.
func Status(refusal *operator.Refusal) int {
	return cmp.Or(map[operator.Kind]int{
		operator.Invalid:       http.StatusBadRequest,
		operator.Forbidden:     http.StatusForbidden,
		operator.NotFound:      http.StatusNotFound,
		operator.Conflict:      http.StatusConflict,
		operator.TooSlow:       http.StatusUnprocessableEntity,
		operator.NotConfigured: http.StatusNotImplemented,
		operator.TrackerFailed: http.StatusBadGateway,
	}[refusal.Kind], http.StatusServiceUnavailable)
}

func (s *Site) explain(c echo.Context, err error) (status int, detail string) {
	r := c.Request()
	if refusal, ok := errors.AsType[*operator.Refusal](err); ok {
		principal, _ := c.Get(principalKey).(access.Principal)
		detail = s.Backend.As(principal).Explain(refusal)
		if refusal.Kind == operator.Forbidden && principal.Hint != "" {
			detail += " " + principal.Hint
		}
		return Status(refusal), detail
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge, fmt.Sprintf("The request's body is larger than the limit of %d MiB.", MaxBody>>20)
	}
	if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
		return routing.Code, "There is nothing at this address for " + r.Method + "."
	}
	if limited, ok := errors.AsType[*TooManyGuesses](err); ok {
		c.Response().Header().Set("Retry-After", strconv.Itoa(limited.Seconds))
		return http.StatusTooManyRequests, limited.Error()
	}
	if errors.Is(err, jobs.ErrBusy) {
		c.Response().Header().Set("Retry-After", "5")
		return http.StatusServiceUnavailable, "Other requests are using the memory for this one (EHS_MEMORY_BUDGET). Try again shortly."
	}
	if errors.Is(err, access.ErrUnauthenticated) {
		return http.StatusUnauthorized, "You are " + text.Cut(err.Error(), 500) + "."
	}
	if r.Context().Err() == nil {
		s.Log.Error("a request failed", zap.String("method", r.Method), zap.String("path", r.URL.Path), zap.Error(err))
	}
	return http.StatusServiceUnavailable, "The service cannot answer now; its log says why. Try again shortly."
}

// Operator returns whoever makes the request, if they have the permissions.
func (s *Site) Operator(c echo.Context, permissions ...access.Permission) (operator.Operator, error) {
	principal, err := s.Authenticator.Authenticate(c.Request())
	if err != nil {
		return operator.Operator{}, err
	}
	if basic, ok := s.Authenticator.(*Basic); ok {
		basic.Remember(c.Response(), c.Request())
	}
	c.Set(principalKey, principal)
	o := s.Backend.As(principal)
	if err := o.Require(permissions...); err != nil {
		return o, err
	}
	// Only now, so that nobody can take up the budget without signing in.
	length := c.Request().ContentLength
	if length < 0 || length > MaxBody {
		length = MaxBody
	}
	return o, jobs.Hold(c.Request().Context(), jobs.Copies*int(length))
}

// ID returns the id in the path, or, if that is malformed, one that nothing has.
func ID(c echo.Context) uuid.UUID {
	id, err := uuid.Parse(c.Param("id"))
	if err != nil {
		return uuid.Max
	}
	return id
}

// Query returns the URL's parameters. It refuses a malformed query, because dropping a filter would widen the result.
func Query(c echo.Context) (url.Values, error) {
	query, err := url.ParseQuery(c.Request().URL.RawQuery)
	if err != nil {
		return nil, operator.Refuse(operator.Invalid, "The URL's query cannot be read: %v. Percent-encode its values.", err)
	}
	return query, nil
}

// Take removes a parameter and returns its value.
func Take(values url.Values, name string) string {
	defer values.Del(name)
	return values.Get(name)
}

// Paging removes the parameters that choose a page, and returns them.
func Paging(values url.Values) operator.Paging {
	return operator.Paging{Limit: Take(values, "limit"), Cursor: Take(values, "cursor")}
}
