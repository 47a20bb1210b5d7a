package metrics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// maxServices bounds the series, since a service's name is whatever a report says.
	maxServices = 100
	// otherServices is the label of those beyond the bound.
	otherServices = "(other)"
)

// Load is what is unresolved in a service.
type Load struct {
	Team       string `json:"team,omitempty"`
	Service    string `json:"service"`
	Open       int64  `json:"open"`
	Retrying   int64  `json:"retrying"`
	OpenGroups int64  `json:"openGroups"`
}

// BoundLoads adds up the parts by service. It keeps the services with the most open errors, and sums up the others by team.
// While there is room, a service of the previous sample stays at zero, so that its series does not just end.
func BoundLoads(parts, previous []Load, teamOf func(service string) string) []Load {
	for _, load := range previous {
		if load.Service != otherServices {
			parts = append(parts, Load{Service: load.Service})
		}
	}
	loads := sumLoads(parts)
	for i := range loads {
		loads[i].Team = teamOf(loads[i].Service)
		if i >= maxServices {
			loads[i].Service = otherServices
		}
	}
	return sumLoads(loads)
}

// sumLoads returns one Load for each team and service, the largest first.
func sumLoads(parts []Load) []Load {
	sums := map[Load]Load{}
	for _, part := range parts {
		key := Load{Team: part.Team, Service: part.Service}
		sum := cmp.Or(sums[key], key)
		sum.Open += part.Open
		sum.Retrying += part.Retrying
		sum.OpenGroups += part.OpenGroups
		sums[key] = sum
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b Load) int {
		return cmp.Or(cmp.Compare(b.Open, a.Open), cmp.Compare(b.Retrying, a.Retrying), cmp.Compare(a.Service, b.Service))
	})
}

func collectLoads(out chan<- prometheus.Metric, loads []Load) {
	gauge := func(name, help string, value func(Load) int64) {
		// Prometheus would rename a label "service", which Kubernetes' scrape targets have too.
		desc := prometheus.NewDesc(name, help, []string{"causing_service", "team"}, nil)
		for _, load := range loads {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value(load)), load.Service, load.Team)
		}
	}
	gauge("eh_permanent_open_by_service", "Errors that wait for an operator.", func(l Load) int64 { return l.Open })
	gauge("eh_temporary_retry_pending_by_service", "Errors that wait for an automatic resend.", func(l Load) int64 { return l.Retrying })
	gauge("eh_error_groups_with_open_errors_by_service", "Problems with an error that waits for an operator.",
		func(l Load) int64 { return l.OpenGroups })
}
