package app

import (
	"slices"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/tasksync"
	"github.com/ehs/ehs/internal/text"
)

// ownership is what a rule in EHS_SERVICES says about who looks after its services.
type ownership struct {
	pattern, team, project string
	// destination is nil unless the rule has a webhook.
	destination *tasksync.Destination
}

// owners has an entry for each rule.
type owners []ownership

// of goes by the first rule that matches, as resends do.
func (all owners) of(service string) ownership {
	for _, o := range all {
		if text.Matches(o.pattern, service) {
			return o
		}
	}
	return ownership{}
}

func (all owners) teams() operator.Teams {
	teams := operator.Teams{Of: func(service string) string { return all.of(service).team }}
	for _, o := range all {
		if o.team != "" && !slices.Contains(teams.Names, o.team) {
			teams.Names = append(teams.Names, o.team)
		}
	}
	return teams
}

func (all owners) haveWebhook() bool {
	return slices.ContainsFunc(all, func(o ownership) bool { return o.destination != nil })
}

func (all owners) haveProject() bool {
	return slices.ContainsFunc(all, func(o ownership) bool { return o.project != "" })
}

// route returns nil if all tasks go to one place.
func (all owners) route() func(service string) *tasksync.Destination {
	if !all.haveWebhook() {
		return nil
	}
	return func(service string) *tasksync.Destination { return all.of(service).destination }
}
