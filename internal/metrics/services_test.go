package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs/errorstate"
)

func TestTheGaugesByServiceAreBoundedAndAddUp(t *testing.T) {
	teamOf := func(service string) string { return map[bool]string{true: "ops"}[strings.HasSuffix(service, "0")] }
	parts := []Load{{Service: "s7", Open: 5}, {Service: otherServices, Open: 9}, {Service: "s7", OpenGroups: 1}}
	for i := range 1000 {
		parts = append(parts, Load{Service: fmt.Sprint("s", i), Open: 1, Retrying: 2})
	}
	loads := BoundLoads(parts, []Load{{Service: "gone", Open: 4}}, teamOf)
	byTeam := map[string]int64{}
	for _, load := range loads {
		byTeam[load.Team] += load.Open + load.Retrying
	}
	if len(loads) > maxServices+2 || byTeam["ops"] != 300 || byTeam[""] != 2714 {
		t.Errorf("%d series, which add up to %v", len(loads), byTeam)
	}
	m, response := New(), httptest.NewRecorder()
	m.SetSample(Sample{ByService: loads})
	m.Handler().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	for _, line := range []string{
		`eh_permanent_open_by_service{causing_service="s7",team=""} 6`,
		`eh_temporary_retry_pending_by_service{causing_service="s0",team="ops"} 2`,
		`eh_error_groups_with_open_errors_by_service{causing_service="s7",team=""} 1`,
		`eh_error_groups_with_open_errors_by_service{causing_service="(other)",team="ops"} 0`,
	} {
		if !strings.Contains(response.Body.String(), line+"\n") {
			t.Errorf("%s is missing", line)
		}
	}
}

func TestAServiceWithoutErrorsStaysAtZero(t *testing.T) {
	previous := []Load{{Service: "billing", Team: "old", Open: 4}, {Service: otherServices, Open: 1}}
	loads := BoundLoads(nil, previous, func(string) string { return "new" })
	if len(loads) != 1 || loads[0] != (Load{Service: "billing", Team: "new"}) {
		t.Error(loads)
	}
}

func TestNamesFromReportsMakeNoSeriesWithoutEnd(t *testing.T) {
	m, clusters := New(), map[string]int64{}
	for i := range 5000 {
		m.Escalated(errorstate.Error{Failure: errorstate.Failure{Service: fmt.Sprint("anonymous.", i%2500)}})
		clusters[fmt.Sprint("cluster", i)] = 1
	}
	m.SetSample(Sample{ByCluster: BoundClusters(clusters, map[string]int64{"gone": 1}, slices.Values([]string{"main"}))})
	scrape := httptest.NewRecorder()
	m.Handler().ServeHTTP(scrape, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	for text, want := range map[string]int{
		"eh_created_permanent_errors_total{": maxCounted + 1, `{causing_service="anonymous.0"} 2`: 1, `{causing_service="(other)"} 4000`: 1,
		"eh_open_errors_by_cluster{": maxServices + 1, `{cluster="main"} 0`: 1, `{cluster="(other)"} 4901`: 1,
	} {
		if got := strings.Count(scrape.Body.String(), text); got != want {
			t.Errorf("%s comes %d times, not %d", text, got, want)
		}
	}
}
