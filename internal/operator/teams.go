package operator

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Teams says who owns the services. The zero Teams has no team.
type Teams struct {
	Names []string
	// Of returns one of the Names, or "".
	Of func(service string) string
}

func (t Teams) of(service string) string {
	if t.Of == nil {
		return ""
	}
	return t.Of(service)
}

// Team is a team, with those of its services that have errors which the operator may see.
type Team struct {
	Name     string   `json:"name"`
	Services []string `json:"services"`
}

// TeamNames returns, sorted, the teams that own a service whose errors or problems the operator may see.
func (o Operator) TeamNames() []string {
	ofErrors, allErrors := o.Scope(access.View)
	ofGroups, allGroups := o.Scope(access.ViewGroups)
	owners := mapped(slices.Concat(ofErrors, ofGroups), o.Teams.of)
	names := slices.DeleteFunc(append([]string{}, o.Teams.Names...), func(team string) bool {
		return !allErrors && !allGroups && !slices.Contains(owners, team)
	})
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return names
}

// findTeam takes a name in any letter case, and returns nil for a blank one.
func (o Operator) findTeam(ctx context.Context, typed string, permission access.Permission) (*Team, error) {
	scope, err := o.scope(permission)
	if typed = Trim(typed); err != nil || typed == "" {
		return nil, err
	}
	i := slices.IndexFunc(o.Teams.Names, func(name string) bool { return strings.EqualFold(name, typed) })
	if i < 0 {
		advice := "A service gets its team in EHS_SERVICES."
		if names := o.TeamNames(); len(names) > 0 {
			advice = "There are: " + strings.Join(names, ", ") + "."
		}
		return nil, invalid("%q is no team. %s", text.Name(typed), advice)
	}
	// Rules hold patterns, which the Store cannot match, so the stored names are tried one by one.
	team := &Team{Name: o.Teams.Names[i], Services: []string{}}
	tallies, err := o.Store.Count(ctx, p.CountQuery{Filter: scope, By: []p.Field{p.Service}})
	for _, tally := range tallies {
		if service := tally.Values[0]; o.Teams.of(service) == team.Name {
			team.Services = append(team.Services, service)
		}
	}
	slices.Sort(team.Services)
	return team, err
}

// narrow keeps the filter to the team's errors, if there is a team.
func (t *Team) narrow(filter p.Filter) p.Filter {
	if t == nil {
		return filter
	}
	return slices.Concat(filter, p.Filter{p.Is(p.Service, t.Services...)})
}

// dropOtherTeams takes the holds, pauses and operations that do not concern its team out of an overview.
func (o Operator) dropOtherTeams(ctx context.Context, v *Overview) error {
	other := func(service string) bool { return o.Teams.of(service) != v.Team.Name }
	v.Holds.Holds = slices.DeleteFunc(v.Holds.Holds, func(h Hold) bool { return other(h.Service) })
	v.Holds.Pauses = slices.DeleteFunc(v.Holds.Pauses, func(pause Pause) bool { return pause.Service != "" && other(pause.Service) })
	v.Holds.UnknownServices = slices.DeleteFunc(v.Holds.UnknownServices, other)

	ids := mapped(v.Operations, func(op Operation) uuid.UUID { return op.ID })
	stored, err := o.Store.FindOperations(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, ids...)}})
	ours := func(service string) bool { return slices.Contains(v.Team.Services, service) }
	for _, op := range stored {
		if services := servicesOf(op); len(services) > 0 && !slices.ContainsFunc(services, ours) {
			v.Operations = slices.DeleteFunc(v.Operations, func(shown Operation) bool { return shown.ID == op.ID })
		}
	}
	return err
}
