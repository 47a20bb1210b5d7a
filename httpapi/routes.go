package httpapi

import (
	"context"
	"net/http"
	"slices"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/web"
)

func (c call) ctx() context.Context { return c.Request().Context() }

func parameter(name, description string) []operator.Parameter {
	return []operator.Parameter{{Name: name, Description: description}}
}

var (
	paging = append(parameter("limit", "The page's size, from 1 to 500. Default: 50."), parameter("cursor", "The previous page's next.")...)
	window = parameter("window", "The time that failures are charted for, from 1m to 366d. Default: 24h.")
)

type reason struct {
	Reason string `json:"reason,omitempty"`
}

type newOperation struct {
	// Action is resend, close, reopen or erase.
	Action errorstate.Action `json:"action"`
	operator.Terms
	// Draft leaves the operation unconfirmed, to be started once its total and its preflight have been checked.
	Draft bool `json:"draft,omitempty"`
}

func routes() []route {
	return slices.Concat(errorRoutes(), groupRoutes(), operationRoutes(), resendRoutes(), deadLetterRoutes(), intakeRoutes(), []route{
		endpoint("GET /me", "Who you are and what you may do", func(c call, _ none) (access.Principal, error) {
			grants := append([]access.Grant{}, c.operator.Grants...)
			return access.Principal{Name: c.operator.Name, Grants: slices.DeleteFunc(grants, func(g access.Grant) bool { return len(g.Permissions) == 0 })}, nil
		}),
		endpoint("GET /overview", "Counts, failures over time, and the service's health", func(c call, _ none) (operator.Overview, error) {
			return c.operator.Overview(c.ctx(), c.query.Get("window"))
		}).needs(access.View).takes(window),
		endpoint("GET /audit", "The audit trail, newest first", func(c call, _ none) (operator.AuditPage, error) {
			return c.operator.Audit(c.ctx(), web.Paging(c.query))
		}).needs(access.View).takes(paging),
	})
}

func errorRoutes() []route {
	act := func(action errorstate.Action, summary string, permission access.Permission) route {
		return endpoint("POST /errors/{id}/"+string(action), summary, func(c call, body reason) (none, error) {
			return none{}, c.operator.Act(c.ctx(), action, web.ID(c), body.Reason)
		}).needs(permission)
	}
	return []route{
		endpoint("GET /errors", "List errors", func(c call, _ none) (operator.ErrorPage, error) {
			sort, page := web.Take(c.query, "sort"), web.Paging(c.query)
			return c.operator.Errors(c.ctx(), c.query, sort, page)
		}).needs(access.View).takes(operator.Parameters, paging,
			parameter("sort", "failedAt, createdAt, service, code, type, topic or state; a minus before it reverses. Default: -failedAt.")),
		route{
			method: http.MethodGet, path: "/export", summary: "Stream all matching errors with their messages",
			status: http.StatusOK, media: []string{ndjsonType, csvType}, serve: export,
		}.needs(access.View).takes(operator.Parameters, parameter("format", "ndjson or csv. Default: ndjson.")),
		endpoint("GET /facets", "The services, message types and codes to filter by", func(c call, _ none) (operator.Facets, error) {
			return c.operator.Facets(c.ctx())
		}).needs(access.View),
		endpoint("GET /errors/{id}", "An error, its attempts and its audit trail", func(c call, _ none) (operator.Detail, error) {
			return c.operator.Error(c.ctx(), web.ID(c))
		}).needs(access.View),
		endpoint("GET /errors/{id}/message", "An error's key, value and headers", func(c call, _ none) (operator.Message, error) {
			return c.operator.Message(c.ctx(), web.ID(c))
		}).needs(access.View),
		route{
			method: http.MethodGet, path: "/errors/{id}/payload", summary: "Download an error's value",
			status: http.StatusOK, media: []string{"application/octet-stream"}, serve: download,
		}.needs(access.View),
		act(errorstate.ActionResend, "Resend an unresolved error now", access.Resend),
		act(errorstate.ActionClose, "Close an unresolved error; needs a reason", access.Close),
		act(errorstate.ActionReopen, "Reopen a closed error as a new one", access.Close),
		endpoint("POST /errors/{id}/erase", "Erase an error's message wherever it is held; needs a reason. The answer has a body if copies remain",
			func(c call, body reason) (*operator.Erased, error) {
				return c.operator.Erase(c.ctx(), web.ID(c), body.Reason)
			}).needs(access.Erase),
		endpoint("POST /errors/{id}/edit-and-resend", "Send a changed message, and keep the original", func(c call, edit operator.Edit) (none, error) {
			return none{}, c.operator.EditAndResend(c.ctx(), web.ID(c), edit)
		}).needs(access.EditPayload, access.Resend),
	}
}

func download(c call) error {
	message, err := c.operator.Message(c.ctx(), web.ID(c))
	if err != nil {
		return err
	}
	extension := ".bin"
	if operator.IsJSON(message.Value) {
		extension = ".json"
	}
	c.Response().Header().Set("Content-Disposition", `attachment; filename="`+web.ID(c).String()+extension+`"`)
	return c.Blob(http.StatusOK, "application/octet-stream", message.Value)
}

func groupRoutes() []route {
	return []route{
		endpoint("GET /groups", "List groups, those with the most unresolved errors first", func(c call, _ none) (operator.GroupPage, error) {
			return c.operator.Groups(c.ctx(), c.query.Get("state"), c.query.Get("service"), c.query.Get("window"), web.Paging(c.query))
		}).needs(access.ViewGroups).takes(paging, window,
			parameter("state", "Groups with an error in these states. Default: unresolved."), parameter("service", "The failing service.")),
		endpoint("GET /groups/{id}", "A group", func(c call, _ none) (operator.GroupDetail, error) {
			return c.operator.Group(c.ctx(), web.ID(c), c.query.Get("window"))
		}).needs(access.ViewGroups).takes(window),
		endpoint("PATCH /groups/{id}", "Set a group's ticket and notes", func(c call, edit operator.GroupEdit) (none, error) {
			return none{}, c.operator.EditGroup(c.ctx(), web.ID(c), edit)
		}).needs(access.EditGroups),
		endpoint("POST /groups/{id}/ticket", "Have the tracker create the group's ticket; the group then names it", func(c call, _ none) (none, error) {
			return none{}, c.operator.CreateTicket(c.ctx(), web.ID(c))
		}).needs(access.EditGroups),
	}
}

func operationRoutes() []route {
	all := []route{
		endpoint("POST /operations", "Resend, close, reopen or erase all errors that match the query now; also needs that action's permission",
			func(c call, body newOperation) (operator.Operation, error) {
				all := web.Take(c.query, "all")
				if err := c.operator.RequireFilter(body.Action, c.query, all); err != nil {
					return operator.Operation{}, err
				}
				return c.operator.Prepare(c.ctx(), body.Action, c.query, body.Terms, !body.Draft)
			}).needs(access.View).takes(operator.Parameters, parameter("all", "true allows an operation without a filter, except erase.")),
		endpoint("GET /operations", "List operations, newest first", func(c call, _ none) (operator.OperationPage, error) {
			return c.operator.Operations(c.ctx(), web.Paging(c.query))
		}).needs(access.View).takes(paging),
		endpoint("GET /operations/{id}", "An operation's progress", func(c call, _ none) (operator.Operation, error) {
			return c.operator.Operation(c.ctx(), web.ID(c))
		}).needs(access.View),
		endpoint("GET /operations/{id}/items", "An operation's errors, each with its reason", func(c call, _ none) (operator.ItemPage, error) {
			return c.operator.Items(c.ctx(), web.ID(c), c.query.Get("state"), web.Paging(c.query))
		}).needs(access.View).takes(paging, parameter("state", "pending, done, skipped or failed. Default: failed.")),
	}
	for _, command := range []string{"start", "pause", "resume", "cancel"} {
		all = append(all, endpoint("POST /operations/{id}/"+command, "The command "+command+"; also needs the action's permission",
			func(c call, terms operator.Terms) (operator.Operation, error) {
				return c.operator.Control(c.ctx(), web.ID(c), command, terms)
			}).needs(access.View))
	}
	return all
}

func resendRoutes() []route {
	return []route{
		endpoint("GET /errors/{id}/preflight", "What a resend of the error would do", func(c call, _ none) (operator.Preflight, error) {
			return c.operator.Preflight(c.ctx(), web.ID(c))
		}).needs(access.View),
		endpoint("POST /errors/{id}/preflight", "What edit-and-resend would do with this body; sends nothing",
			func(c call, edit operator.Edit) (operator.Preflight, error) {
				return c.operator.EditPreflight(c.ctx(), web.ID(c), edit)
			}).needs(access.View, access.EditPayload, access.Resend),
		endpoint("GET /operations/{id}/preflight", "What an operation's resends would do; of a draft, a dry run", func(c call, _ none) (operator.Preflight, error) {
			return c.operator.OperationPreflight(c.ctx(), web.ID(c))
		}).needs(access.View),
		endpoint("GET /holds", "The holds and pauses that keep automatic resends back", func(c call, _ none) (operator.Holds, error) {
			return c.operator.Holds(c.ctx())
		}).needs(access.View),
		endpoint("POST /groups/{id}/end-hold", "End a group's hold", func(c call, _ none) (none, error) {
			return none{}, c.operator.EndHold(c.ctx(), web.ID(c))
		}).needs(access.Resend),
		endpoint("POST /pauses", "Pause the automatic resends of a group, a service or all", func(c call, r operator.PauseRequest) (operator.Pause, error) {
			return c.operator.Pause(c.ctx(), r)
		}).needs(access.Resend),
		endpoint("DELETE /pauses/{id}", "End a pause", func(c call, _ none) (none, error) {
			return none{}, c.operator.EndPause(c.ctx(), web.ID(c))
		}).needs(access.Resend),
	}
}

func intakeRoutes() []route {
	return []route{
		endpoint("GET /intake", "Intake's lag, its stalled partitions and its losses", func(c call, _ none) (operator.IntakeStatus, error) {
			return c.operator.IntakeStatus(c.ctx())
		}).needs(access.View),
		endpoint("POST /intake/losses/{id}/acknowledge", "End the warning about a loss", func(c call, _ none) (none, error) {
			return none{}, c.operator.AcknowledgeLoss(c.ctx(), web.ID(c))
		}).needs(access.Close),
	}
}

func deadLetterRoutes() []route {
	return []route{
		endpoint("GET /dead-letters", "List the dead letters that wait", func(c call, _ none) (operator.DeadLetterPage, error) {
			return c.operator.DeadLetters(c.ctx(), web.Paging(c.query))
		}).needs(access.View).takes(paging),
		endpoint("GET /dead-letters/{id}", "A dead letter's content", func(c call, _ none) (operator.DeadLetterDetail, error) {
			return c.operator.DeadLetter(c.ctx(), c.Param("id"))
		}).needs(access.View),
		endpoint("POST /dead-letters/reactivate", "Put dead letters back on their error topic", func(c call, s operator.LetterSelection) (none, error) {
			return none{}, c.operator.Reactivate(c.ctx(), s)
		}).needs(access.Resend),
		endpoint("POST /dead-letters/dismiss", "Take dead letters off the list", func(c call, s operator.LetterSelection) (none, error) {
			return none{}, c.operator.Dismiss(c.ctx(), s)
		}).needs(access.Close),
	}
}
