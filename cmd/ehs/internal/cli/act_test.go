package cli

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
)

func (s *shop) hasOpen(n int) []string {
	s.t.Helper()
	s.Settle()
	return s.exits(0, "errors", "--state", "open", "--json").ids(n)
}

func TestResend(t *testing.T) {
	s := startShop(t, 3)
	s.fixed.Store(true)
	s.exits(0, "resend", "--code", "DECLINED", "--dry-run").says("Would resend: 3", "3 to orders, for billing", "billing running")
	draft := s.exits(0, "resend", "--all", "--dry-run", "--json").says(`"preflight":{"messages":3`).ids(1)[0]
	s.exits(exitStopped, "show", draft, "--wait").says("cancelled")
	ids := s.hasOpen(3)

	started := s.exits(0, "resend", ids[0], "--json").ids(1)[0]
	s.exits(0, "show", started, "--wait").says("1 worked")
	var screen terminal
	code := Run(t.Context(), []string{"resend", "--service=billing", "--wait"}, s.process(io.Discard, &screen))
	if bars := screen.String(); code != 0 || !strings.Contains(bars, "\r[####################] 2/2") || !strings.HasSuffix(bars, "\n") {
		t.Errorf("exits with %d, and shows %q", code, bars)
	}
	s.exits(exitNoMatch, "resend", "--service=billing")
}

func TestAResendThatFailsAgain(t *testing.T) {
	s := startShop(t, 3)
	s.exits(exitIncomplete, "resend", "--all", "--guarded=false", "--wait").says("3 failed again", "--failed-in")
	s.exits(exitStopped, "resend", "--all", "--wait").says("halted", "Obstacle:")
}

func TestAResendThatIsRefused(t *testing.T) {
	s := startShop(t, 1, ehs.WithDestination(func(errorstate.Error) string { return "missing" }))
	s.exits(exitIncomplete, "resend", "--all", "--dry-run").says("missing")
	s.exits(exitIncomplete, "resend", "--all", "--wait").says("1 refused", s.hasOpen(1)[0]+": ")
}

func TestClose(t *testing.T) {
	s := startShop(t, 4)
	s.exits(0, "close", "--all", "--dry-run").says("Would close: 4")
	ids := s.hasOpen(4)
	s.exits(0, "close", ids[0]+"\n"+ids[1], "--reason", "Refunded", strings.ToUpper(ids[0]), "--wait").says("2 done")
	s.exits(0, "errors", "--reason", "refunded", "--json").ids(2)
	s.exits(exitIncomplete, "close", ids[2], uuid.NewString(), "--reason=--", "--wait").says("1 of the 2 ids")
	s.hasOpen(1)
}

func TestAnUnsetVariableChangesNothing(t *testing.T) {
	s := startShop(t, 1)
	for _, args := range [][]string{
		{}, {""}, {"--service", " "}, {"--service="}, {"--service"}, {"--state", "all"}, {"--stack", "|"}, {"--all", "--url", ""},
		{"--service", "billing", ""}, {"--service", "billing", "--service", ""}, {"--all", "--servise", "x"}, {"--all", "billing"},
		{"--all", "--reason", "--dry-run"}, {"--all", "--reason", "-dry-run"}, {"--all", "--reason", "-h"},
	} {
		s.exits(exitUsage, append([]string{"close", "--reason", "Done"}, args...)...)
	}
	s.exits(exitUsage, "resend", "--state", "all").says("--all")
	s.exits(exitUsage, "close", "--all").says("--reason")
	s.exits(exitUsage, "export", "--service", "").says("unset variable")
	s.hasOpen(1)
}

func TestAProposalWaitsForApproval(t *testing.T) {
	approval := ehs.WithApproval(ehs.Approval{Bulk: true, BulkSize: 1})
	s := startShop(t, 2, ehs.WithBasicAuth(access.Basic{Users: "anna:sesame-1234"}), approval)
	s.env["EHS_USER"], s.env["EHS_PASSWORD"] = "anna", "sesame-1234"
	s.exits(0, "resend", "--all", "--dry-run").says("approve")
	proposal := s.exits(exitProposed, "resend", "--all", "--json").ids(1)[0]
	s.exits(exitProposed, "show", proposal, "--wait")
	s.hasOpen(2)
}

func TestEndingAWaitLeavesTheOperationRunning(t *testing.T) {
	s := startShop(t, 2)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	gateway := s.behind(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if r.Method != http.MethodGet {
			service.ServeHTTP(w, r)
			return
		}
		interrupt()
		<-r.Context().Done()
	})
	op := gateway.exitsUnder(ctx, exitInterrupted, "close", "--all", "--reason", "Done", "--wait", "--json").says("goes on").ids(1)[0]
	gateway.exits(exitTimeout, "show", op, "--wait", "--timeout", "10ms")
	s.exits(0, "show", op, "--wait").says("2 done")
}

func TestAWaitOutlastsARestart(t *testing.T) {
	s := startShop(t, 1)
	var polls atomic.Int32
	s.behind(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if r.Method == http.MethodGet && polls.Add(1) <= 2 {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			service.ServeHTTP(w, r)
		}
	}).exits(0, "close", "--all", "--reason", "Done", "--wait").says("1 done")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestLostOutputIsAFailure(t *testing.T) {
	s := startShop(t, 1)
	for _, command := range []string{"errors", "export"} {
		if code := Run(t.Context(), []string{command}, s.process(fullDisk{}, io.Discard)); code != exitFailed {
			t.Errorf("%s exits with %d", command, code)
		}
	}
}
