// Package jeap serves the routes of jEAP's Error Handling Service, so that its scripts and links keep working.
package jeap

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/internal/web"
	"github.com/ehs/ehs/persistence"
)

// Handler serves the API, and leads from the addresses of jEAP's pages to ours.
func Handler(s *web.Site) http.Handler {
	e := s.Echo(func(c echo.Context, status int, detail string) error {
		return c.JSON(status, echo.Map{"message": detail, "status": status})
	})
	e.Pre(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			c.Request().URL.Path = strings.TrimSuffix(c.Request().URL.Path, "/")
			return next(c)
		}
	})
	route := func(method, path string, permission access.Permission, serve func(call) error) {
		e.Add(method, "/api"+path, func(c echo.Context) error {
			o, err := s.Operator(c, permission)
			if err != nil {
				return err
			}
			query, err := web.Query(c)
			if err != nil {
				return err
			}
			return serve(call{c, c.Request().Context(), o, query})
		})
	}
	const get, post = http.MethodGet, http.MethodPost
	route(post, "/error", access.View, call.searchErrors)
	route(post, "/error/group", access.View, call.searchInGroup)
	route(get, "/error/permanent", access.View, inState("open"))
	route(get, "/error/temporary", access.View, inState("retrying"))
	route(get, "/error/eventsources", access.View, distinct(persistence.Service))
	route(get, "/error/errorcodes", access.View, distinct(persistence.Code))
	route(get, "/error/eventnames", access.View, distinct(persistence.MessageType))
	route(get, "/error/:id/details", access.View, withID(call.details))
	route(get, "/error/:id/event/payload", access.View, withID(call.payload))
	route(post, "/error/:id/event/retry", access.Resend, withID(call.retry))
	route(post, "/error/event/retry", access.Resend, call.retryEach)
	route(http.MethodDelete, "/error/:id", access.Close, withID(call.delete))
	route(post, "/error/delete", access.Close, call.deleteEach)
	route(post, "/error-group", access.ViewGroups, call.searchGroups)
	route(get, "/error-group/:id", access.ViewGroups, withID(call.group))
	route(post, "/error-group/update-ticket-number", access.EditGroups, call.setTicket)
	route(post, "/error-group/update-free-text", access.EditGroups, call.setNotes)
	route(post, "/error-group/:id/issue", access.EditGroups, withID(call.createTicket))
	route(post, "/deadletter/reactivate", access.Resend, call.reactivate)
	addPublic(e, s)
	return e
}

// addPublic adds the routes that need no sign-in. The pages that the links lead to ask for one.
func addPublic(e *echo.Echo, s *web.Site) {
	for theirs, ours := range map[string]string{"/error-details/:id": "/errors/", "/error-group-details/:id": "/groups/"} {
		e.Match([]string{http.MethodGet, http.MethodHead}, theirs, func(c echo.Context) error {
			return c.Redirect(http.StatusFound, s.Public.Path+ours+web.ID(c).String())
		})
	}
	for name, value := range map[string]any{
		"version":      database.Release,
		"log-deeplink": s.Backend.LogURL,
		"error-list":   echo.Map{"defaultNoTicketFilter": false, "defaultStateFilter": "PERMANENT"},
		"error-group": echo.Map{
			"ticketingSystemUrl":   nullable(strings.ReplaceAll(s.Backend.TicketURL, "{ticket}", "{ticketNumber}")),
			"issueTrackingEnabled": s.Backend.Tickets.Tracker != nil, "defaultSortField": "latestErrorAt", "defaultSortOrder": "DESC",
		},
	} {
		e.GET("/api/configuration/"+name, func(c echo.Context) error {
			if plain, ok := value.(string); ok {
				return c.String(http.StatusOK, plain)
			}
			return c.JSON(http.StatusOK, value)
		})
	}
}

// call is one request by a known operator.
type call struct {
	echo.Context
	ctx      context.Context
	operator operator.Operator
	query    url.Values
}

func invalid(format string, args ...any) error {
	return operator.Refuse(operator.Invalid, format, args...)
}

func parseID(name, value string) (uuid.UUID, error) {
	id, err := uuid.Parse(strings.TrimSpace(value))
	if err != nil {
		return id, invalid("The %s %q is not a UUID.", name, text.Name(value))
	}
	return id, nil
}

func withID(serve func(call, uuid.UUID) error) func(call) error {
	return func(c call) error {
		id, err := parseID("id", c.Param("id"))
		if err != nil {
			return err
		}
		return serve(c, id)
	}
}

var errNoBody = invalid("This route needs a JSON body.")

// body ignores members that it does not know, as jEAP does.
func body[T any](c call) (value T, err error) {
	raw, err := io.ReadAll(c.Request().Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return value, err
	}
	raw = bytes.TrimSpace(raw)
	if err == nil && (len(raw) == 0 || string(raw) == "null") {
		return value, errNoBody
	}
	if err == nil {
		err = json.Unmarshal(raw, &value)
	}
	if err != nil {
		return value, invalid("The body is not the JSON that this route takes: %s.", text.Name(err.Error()))
	}
	return value, nil
}

func optional[T any](value T, err error) (T, error) {
	if errors.Is(err, errNoBody) {
		return value, nil
	}
	return value, err
}

func (c call) reactivate() error {
	const limit = 100_000
	given := c.query.Get("maxRecords")
	maxRecords, err := text.Count(given)
	if err != nil || maxRecords < 1 || maxRecords > limit {
		return invalid("The maxRecords %q is not a number from 1 to %d.", text.Name(given), limit)
	}
	if err := c.operator.ReactivateOldest(c.ctx, maxRecords); err != nil {
		return err
	}
	return c.NoContent(http.StatusAccepted)
}

func (c call) done(err error) error {
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusOK)
}
