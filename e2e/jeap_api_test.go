package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/testkit/scenario"
)

func TestJEAPRoutes(t *testing.T) { scenario.RunJEAPRoutes(t, realServers()) }

func TestJEAPRoutesShowTimesInTheServersZone(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	in := s.serve("TZ=Europe/Zurich", "EHS_HTTP_BASE_PATH=/error-handling")
	s.kcat("v", "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders, "-H", "ehs-failed-at=2025-07-01T22:30:00Z")
	s.awaitState(1, errorstate.Permanent)
	if status, body := get(in.url + "/error-handling/api/error/permanent"); status != http.StatusOK ||
		!strings.Contains(body, `"timestamp":"2025-07-02 00:30:00"`) {
		t.Errorf("%d %s", status, body)
	}
}
