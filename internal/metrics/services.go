package metrics

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// maxServices bounds the series, since a service's name is whatever a report says.
	maxServices = 100
	// maxCounted is the same for counters, which cannot choose the largest.
	maxCounted = 500
	// otherServices is the label of those beyond the bound.
	otherServices = "(other)"
)

// serviceLabels gives the first services that an instance counts a label of their own. A counter's series cannot be merged later.
type serviceLabels struct {
	mu    sync.Mutex
	known map[string]bool
}

func (s *serviceLabels) label(service string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string]bool{}
	}
	if !s.known[service] && len(s.known) >= maxCounted {
		return otherServices
	}
	s.known[service] = true
	return service
}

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

// BoundClusters keeps the counts of the clusters that are set up and of the largest others, which reports have named, and sums up
// the rest. While there is room, a cluster of the previous sample stays at zero.
func BoundClusters(counts, previous map[string]int64, setUp iter.Seq[string]) map[string]int64 {
	bound := map[string]int64{}
	for name := range setUp {
		bound[name] = counts[name]
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(counts)), maps.Keys(previous))
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	for _, name := range slices.Compact(names) {
		if _, kept := bound[name]; name != otherServices && (kept || len(bound) < maxServices) {
			bound[name] = counts[name]
		} else {
			bound[otherServices] += counts[name]
		}
	}
	return bound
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
