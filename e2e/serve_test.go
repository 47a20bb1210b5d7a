package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/ehs/ehs/errorstate"
)

func TestAReportWrittenWithKcatIsStoredAndResent(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	instances := []instance{s.serve(), s.serve("EHS_RESEND_DELY=1s")}
	s.awaitLog(instances[1], "the nearest is EHS_RESEND_DELAY")

	s.kcat(`{"order": 1}`, "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders)
	if e := s.awaitState(1, errorstate.Permanent)[0]; string(e.Event.Value) != `{"order": 1}` || e.Event.Topic != s.orders {
		t.Errorf("stored %+v", e)
	}

	s.kcat(`k:{"order": 2}`, "-P", "-t", s.errorTopic, "-K:", "-H", "tenant=ch", "-H", "EHS-Topic= "+s.orders, "-H", "ehs-partition=1",
		"-H", "ehs-service=billing", "-H", "ehs-temporality=Temporary")
	e := s.awaitState(1, errorstate.TemporaryRetried)[0]
	want := fmt.Sprintf(`1 k {"order": 2} tenant=ch,jeap_eh_target_service=billing,`+
		`jeap_eh_error_handling_service=%s-error-handling-service,ehs-resend-id=%s,ehs-resend-topic=%s`, s.name, e.ID, s.orders)
	if got := s.kcat("", "-C", "-e", "-t", s.orders, "-f", "%p %k %s %h"); got != want {
		t.Errorf("resent:\n got %s\nwant %s", got, want)
	}
	for _, in := range instances {
		s.stop(in)
	}
}

func TestTheOtherInstanceTakesOverFromOneThatIsKilled(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	first := s.serve()
	s.reportTemporary()
	s.awaitState(1, errorstate.TemporaryRetried)
	s.serve()
	first.Stop(syscall.SIGKILL)
	s.reportTemporary()
	s.awaitState(2, errorstate.TemporaryRetried)
}

func TestMigrationAsAStepOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	output, err := s.command("serve", "EHS_DATABASE_MIGRATE=false", "EHS_HTTP_ADDR=127.0.0.1:0").CombinedOutput()
	if err == nil || !strings.Contains(string(output), `run "ehs migrate"`) {
		t.Errorf("serve on an empty database: %v\n%s", err, output)
	}
	migrate := s.command("migrate")
	migrate.Env = []string{"EHS_DATABASE_URL=" + s.databaseURL}
	ok(t, migrate.Run())
	if status, body := get(s.serve("EHS_DATABASE_MIGRATE=false").url + "/healthz"); status != http.StatusOK {
		t.Errorf("healthz: %d %s", status, body)
	}
}

func TestOddQueryValuesCauseNoServerError(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	in := s.serve()
	s.kcat("v", "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders)
	e := s.awaitState(1, errorstate.Permanent)[0]
	for _, value := range []string{"%00", "%FF", "'", "%5C", "%3F", "%25", "99999999999999999999", "0001-01-01T00:00:00Z"} {
		routes := []string{
			"/errors/" + value, "/groups/" + value, "/operations/" + value, "/groups?service=" + value, "/overview?window=" + value,
		}
		const parameters = "state from to service topic type code group ticket id stuck reason q stack payload sort cursor limit"
		for name := range strings.FieldsSeq(parameters) {
			routes = append(routes, "/errors?"+name+"="+value)
		}
		for _, route := range routes {
			if status, body := get(in.url + "/api/v1" + route); status == 0 || status >= 500 {
				t.Errorf("%s: %d %s", route, status, body)
			}
		}
	}
	in.send(t, http.MethodPost, "/errors/"+e.ID.String()+"/close", `{"reason": "a\u0000b"}`, nil)
	if got := s.awaitState(1, errorstate.Deleted)[0].ClosingReason; got != "a\uFFFDb" {
		t.Errorf("closed for %q", got)
	}
}
