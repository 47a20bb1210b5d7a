package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/internal/web"
)

func (c call) ctx() context.Context { return c.Request().Context() }

// flag removes a parameter that is true or false, and returns it.
func (c call) flag(name string) (bool, error) {
	set, err := text.Bool(cmp.Or(strings.TrimSpace(web.Take(c.query, name)), "false"))
	if err != nil {
		return false, operator.Refuse(operator.Invalid, "The parameter %s: %s.", name, text.Name(err.Error()))
	}
	return set, nil
}

func param(name, description string) []parameter {
	return []parameter{{name: name, description: description}}
}

func filters() (all []parameter) {
	for _, p := range operator.Parameters() {
		all = append(all, parameter{p.Name, p.Description, true})
	}
	return all
}

var (
	paging = append(param("limit", "The page's size, from 1 to 500. Default: 50."), param("cursor", "The previous page's next.")...)
	window = param("window", "The time that failures are charted for, from 1m to 366d. Default: 24h.")
	team   = param("team", "Keeps to the services of this team, in any letter case.")
)

type reason struct {
	Reason string `json:"reason,omitempty"`
}

type newOperation struct {
	Action errorstate.Action `json:"action"`
	operator.Terms
	// Repair makes a resend change each message.
	Repair *operator.Repair `json:"repair,omitempty"`
	// Draft leaves the operation unconfirmed, to be started once its total and its preflight have been checked.
	Draft bool `json:"draft,omitempty"`
}

func routes() []route {
	return slices.Concat(
		generalRoutes(), errorRoutes(), contentRoutes(), actionRoutes(), groupRoutes(),
		operationRoutes(), ruleRoutes(), resendRoutes(), deadLetterRoutes(), intakeRoutes(),
	)
}

func generalRoutes() []route {
	return []route{
		endpoint("GET /me", "Who you are and what you may do", func(c call, _ none) (access.Principal, error) {
			isEmpty := func(g access.Grant) bool { return len(g.Permissions) == 0 }
			grants := slices.DeleteFunc(append([]access.Grant{}, c.operator.Grants...), isEmpty)
			return access.Principal{Name: c.operator.Name, Grants: grants}, nil
		}),
		endpoint("GET /overview", "Counts, failures over time, and the service's health", func(c call, _ none) (operator.Overview, error) {
			return c.operator.Overview(c.ctx(), c.query.Get("window"), c.query.Get("team"))
		}).needs(access.View).takes(window, team),
		endpoint("GET /audit", "The audit trail, newest first", func(c call, _ none) (operator.AuditPage, error) {
			fold, err := c.flag("fold")
			if err != nil {
				return operator.AuditPage{}, err
			}
			return c.operator.Audit(c.ctx(), web.AuditQuery(c.query, fold), web.Paging(c.query))
		}).needs(access.View).takes(paging, param("user", "Part of the user's name."), param("action", "An entry's action."),
			param("service", "The service of the error, the problem or the operation."),
			param("message", "A whole key, message id, trace id or error id."), param("operation", "An operation's id."),
			param("from", "At or after, as for errors."), param("to", "At or before, likewise."),
			param("fold", "true leaves out an operation's entries about single errors, unless message is given.")),
	}
}

func errorRoutes() []route {
	return []route{
		endpoint("GET /errors", "List errors", func(c call, _ none) (operator.ErrorPage, error) {
			sort, page := web.Take(c.query, "sort"), web.Paging(c.query)
			return c.operator.Errors(c.ctx(), c.query, sort, page)
		}).needs(access.View).takes(filters(), paging,
			param("sort", "failedAt, createdAt, service, code, type, topic or state; a minus before it reverses. Default: -failedAt.")),
		endpoint("GET /facets", "The services, teams, types and codes to filter by", func(c call, _ none) (operator.Facets, error) {
			return c.operator.Facets(c.ctx())
		}).needs(access.View),
		endpoint("GET /errors/{id}", "An error, its attempts and its audit trail", func(c call, _ none) (operator.Detail, error) {
			return c.operator.Error(c.ctx(), web.ID(c))
		}).needs(access.View),
		endpoint("GET /errors/{id}/newer", "The record that has overtaken an error", func(c call, _ none) (operator.Newer, error) {
			return c.operator.Newer(c.ctx(), web.ID(c))
		}).needs(access.View),
		endpoint("POST /errors/{id}/edit-and-resend", "Send a changed message, and keep the original",
			func(c call, edit operator.Edit) (none, error) {
				return none{}, c.operator.EditAndResend(c.ctx(), web.ID(c), edit)
			}).needs(access.EditPayload, access.Resend).orProposes(true),
		endpoint("GET /errors/{id}/editable", "A message as the text or JSON that an edit starts from",
			func(c call, _ none) (operator.Editable, error) {
				return c.operator.Editable(c.ctx(), web.ID(c))
			}).needs(access.View, access.EditPayload, access.Resend),
		endpoint("POST /errors/{id}/derive-repair", "The repair that makes this edit, for a bulk resend; sends nothing",
			func(c call, edit operator.Edit) (operator.Repair, error) {
				return c.operator.DeriveRepair(c.ctx(), web.ID(c), edit)
			}).needs(access.View, access.EditPayload, access.Resend),
	}
}

func actionRoutes() (all []route) {
	for _, a := range operator.Actions() {
		pattern, summary := "POST /errors/{id}/"+string(a.Name), a.Summary
		if a.NeedsReason {
			summary += "; needs a reason"
		}
		act := func(c call, body reason) (*operator.Erased, error) {
			effect, err := c.operator.Act(c.ctx(), a.Name, web.ID(c), body.Reason)
			if effect.CopiesLeft == 0 {
				return nil, err
			}
			return &effect.Erased, err
		}
		r := endpoint(pattern, summary+". The answer has a body if copies remain", act)
		if !a.ReachesCopies {
			r.summary, r.response, r.status = summary, nil, http.StatusNoContent
		}
		all = append(all, r.needs(a.Permission).orProposes(a.Name == errorstate.ActionErase))
	}
	return all
}

func groupRoutes() []route {
	return []route{
		endpoint("GET /groups", "List problems, the new, regressed and growing ones first",
			func(c call, _ none) (operator.GroupPage, error) {
				return c.operator.Groups(c.ctx(), web.GroupQuery(c.query), web.Paging(c.query))
			}).needs(access.ViewGroups).takes(paging, window, team,
			param("state", "Problems with an error in these states. Default: unresolved."), param("service", "The failing service."),
			param("mark", "new, regressed or growing."),
			param("sort", "priority, unresolved, service, firstSeen or lastSeen; a minus before it reverses. Default: -priority.")),
		endpoint("GET /groups/{id}", "A problem", func(c call, _ none) (operator.GroupDetail, error) {
			return c.operator.Group(c.ctx(), web.ID(c), c.query.Get("window"))
		}).needs(access.ViewGroups).takes(window),
		endpoint("PATCH /groups/{id}", "Set a problem's ticket and notes", func(c call, edit operator.GroupEdit) (none, error) {
			return none{}, c.operator.EditGroup(c.ctx(), web.ID(c), edit)
		}).needs(access.EditGroups),
		endpoint("POST /groups/{id}/merge", "Make other problems part of this one", func(c call, r operator.MergeRequest) (none, error) {
			return none{}, c.operator.Merge(c.ctx(), web.ID(c), r)
		}).needs(access.EditGroups),
		endpoint("POST /groups/{id}/unmerge", "Make a merged problem one of its own again", func(c call, _ none) (none, error) {
			return none{}, c.operator.Unmerge(c.ctx(), web.ID(c))
		}).needs(access.EditGroups),
		endpoint("POST /groups/{id}/ticket", "Have the tracker create the problem's ticket; the problem then names it",
			func(c call, _ none) (none, error) {
				return none{}, c.operator.CreateTicket(c.ctx(), web.ID(c))
			}).needs(access.EditGroups),
	}
}

func operationRoutes() []route {
	actions := operator.ListActions(func(operator.Action) bool { return true })
	irreversible := operator.ListActions(func(a operator.Action) bool { return a.Irreversible != "" })
	summary := strings.ToUpper(actions[:1]) + actions[1:] + " all errors that match the query now; also needs that action's permission"
	all := []route{
		endpoint("POST /operations", summary, prepare).
			needs(access.View).takes(filters(), param("all", "true allows an operation without a filter, except "+irreversible+".")),
		endpoint("GET /operations", "List operations, newest first", func(c call, _ none) (operator.OperationPage, error) {
			return c.operator.Operations(c.ctx(), true, web.Paging(c.query))
		}).needs(access.View).takes(paging),
		endpoint("GET /operations/{id}", "An operation's progress", func(c call, _ none) (operator.Operation, error) {
			return c.operator.Operation(c.ctx(), web.ID(c))
		}).needs(access.View),
		endpoint("GET /operations/{id}/items", "An operation's errors, each with its reason",
			func(c call, _ none) (operator.ItemPage, error) {
				return c.operator.Items(c.ctx(), web.ID(c), c.query.Get("state"), web.Paging(c.query))
			}).needs(access.View).takes(paging, param("state", "pending, done, skipped or failed. Default: failed.")),
		endpoint("POST /operations/{id}/repair", "Give your draft of a resend another repair, or none",
			func(c call, repair operator.Repair) (operator.Operation, error) {
				return c.operator.SetRepair(c.ctx(), web.ID(c), repair)
			}).needs(access.View, access.EditPayload, access.Resend),
		endpoint("GET /operations/{id}/preview", "What an operation does to its messages: counts, and samples before and after",
			func(c call, _ none) (operator.Preview, error) {
				return c.operator.Preview(c.ctx(), web.ID(c))
			}).needs(access.View, access.EditPayload, access.Resend),
	}
	for _, command := range operator.Commands() {
		all = append(all, endpoint("POST /operations/{id}/"+command, "The command "+command+"; also needs the action's permission",
			func(c call, terms operator.Terms) (operator.Operation, error) {
				return c.operator.Control(c.ctx(), web.ID(c), command, terms)
			}).needs(access.View))
	}
	return all
}

func prepare(c call, body newOperation) (operator.Operation, error) {
	all, err := c.flag("all")
	if err != nil {
		return operator.Operation{}, err
	}
	request := operator.OperationRequest{
		Action: body.Action, Filter: c.query, All: all, Confirmed: !body.Draft, Repair: body.Repair, Terms: body.Terms,
	}
	return c.operator.Prepare(c.ctx(), request)
}

func ruleRoutes() []route {
	const needs = "; needs resend for a rule that retries, and else close"
	return []route{
		endpoint("GET /rules", "The rules, and what each has done", func(c call, _ none) (operator.RuleList, error) {
			return c.operator.Rules(c.ctx())
		}).needs(access.View),
		endpoint("POST /groups/{id}/rules", "Close, mute or retry a problem's future errors"+needs,
			func(c call, r operator.RuleRequest) (operator.Rule, error) {
				return c.operator.CreateRule(c.ctx(), web.ID(c), r)
			}),
		endpoint("DELETE /rules/{id}", "End a rule"+needs, func(c call, _ none) (none, error) {
			return none{}, c.operator.EndRule(c.ctx(), web.ID(c))
		}),
	}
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
		endpoint("GET /operations/{id}/preflight", "What an operation's resends would do; of a draft, a dry run",
			func(c call, _ none) (operator.Preflight, error) {
				return c.operator.OperationPreflight(c.ctx(), web.ID(c))
			}).needs(access.View),
		endpoint("GET /holds", "The holds and pauses that keep automatic resends back", func(c call, _ none) (operator.Holds, error) {
			return c.operator.Holds(c.ctx())
		}).needs(access.View),
		endpoint("POST /groups/{id}/end-hold", "End a problem's hold", func(c call, _ none) (none, error) {
			return none{}, c.operator.EndHold(c.ctx(), web.ID(c))
		}).needs(access.Resend),
		endpoint("POST /pauses", "Pause the automatic resends of a problem, a service or all",
			func(c call, r operator.PauseRequest) (operator.Pause, error) {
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
			previews, err := c.flag("previews")
			if err != nil {
				return operator.DeadLetterPage{}, err
			}
			return c.operator.DeadLetters(c.ctx(), previews, web.Paging(c.query))
		}).needs(access.View).takes(paging, param("previews", "true adds the start of each key and value, and is audited.")),
		endpoint("GET /dead-letters/{id}", "A dead letter's content", func(c call, _ none) (operator.DeadLetterDetail, error) {
			return c.operator.DeadLetter(c.ctx(), c.Param("id"))
		}).needs(access.View),
		endpoint("POST /dead-letters/reactivate", "Put dead letters back on their error topic",
			func(c call, s operator.LetterSelection) (none, error) {
				return none{}, c.operator.Reactivate(c.ctx(), s)
			}).needs(access.Resend),
		endpoint("POST /dead-letters/dismiss", "Take dead letters off the list", func(c call, s operator.LetterSelection) (none, error) {
			return none{}, c.operator.Dismiss(c.ctx(), s)
		}).needs(access.Close),
	}
}
