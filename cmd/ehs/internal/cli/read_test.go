package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/google/uuid"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/internal/operator"
)

func TestListAndShow(t *testing.T) {
	s := startShop(t, 3)
	problem := s.exits(0, "problems", "--json", "--service", "Billing").ids(1)[0]
	s.exits(0, "problems").says(problem+" 3 0", "billing DECLINED")
	s.exits(0, "show", problem).says("3 open, 0 retrying")
	s.exits(0, "errors", "--limit=2", "--json").says("first 2").ids(2)
	id := s.exits(0, "errors", "--problem", problem, "-identifier", "order-1", "--json").ids(1)[0]
	s.exits(0, "ERRORS", id).says(id+" open", "billing orders DECLINED the card was declined")
	s.exits(0, "show", strings.ToUpper(id)).says("State: open", "Key: order-1", `Value: {"amount": 7}`)
	s.exits(0, "show", id, "--json").says(`"content":{"key":{"text":"order-1"}`).ids(1)

	s.exits(exitNoMatch, "errors", "--code", "OTHER").ids(0)
	s.exits(exitNoMatch, "problems", "--state", "closed").ids(0)
	s.exits(exitNoMatch, "show", uuid.NewString())
	s.exits(exitNoMatch, "show", id, "--wait")
	s.exits(exitUsage, "errors", "--state", "opne").says("is no state")
	for _, suffix := range []string{"/", "/api/v1", "/api/v1/"} {
		s.exits(0, "errors", "--url", s.URL()+suffix)
	}
	s.exits(0, "errors", "--url", strings.TrimPrefix(s.URL(), "http://"))
	s.exits(exitFailed, "show", id, "--url", s.URL()+"/api/v1/wrong").says("Check the address")
}

func TestAListFollowsItsPagesAlsoPastAnEmptyOne(t *testing.T) {
	s := startShop(t, 3)
	s.behind(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		query := r.URL.Query()
		switch query.Get("cursor") {
		case "":
			_, _ = io.WriteString(w, `{"errors": [], "cutShort": true, "next": "start"}`)
			return
		case "start":
			query.Del("cursor")
		}
		query.Set("limit", "1")
		r.URL.RawQuery = query.Encode()
		service.ServeHTTP(w, r)
	}).exits(0, "errors", "--limit", "0", "--json").ids(3)
}

func TestReportsCannotSteerATerminal(t *testing.T) {
	const steering = "\x1b\u009b\u202e\r\b\x7f"
	s := startShop(t, 0)
	s.Consume("mail", "letters", func(context.Context, *sarama.ConsumerMessage) error {
		return consumer.Permanent(errors.New("a"+steering+"[31m"), "C"+steering+"D", "b"+steering+"c")
	})
	s.Produce(consumer.Record{Topic: "letters", Key: []byte("k\u202ey"), Value: []byte("v\u009b\rw")})
	stored := s.Errors()[0]
	for _, args := range [][]string{{"errors"}, {"problems"}, {"show", stored.ID.String()}, {"show", stored.GroupID.String()}} {
		for _, form := range []string{"--json=false", "--json"} {
			if out := s.exits(0, append(args, form)...).says(`\u001b`).stdout; strings.ContainsAny(out, steering) {
				t.Errorf("%s %s: %q", args, form, out)
			}
		}
	}
	var shown operator.Detail
	err := json.Unmarshal([]byte(s.exits(0, "show", stored.ID.String(), "--json").stdout), &shown)
	if err != nil || shown.Code != stored.Failure.Code {
		t.Errorf("the JSON has the code %q, not %q: %v", shown.Code, stored.Failure.Code, err)
	}
	var screen terminal
	if code := Run(t.Context(), []string{"export"}, s.process(&screen, io.Discard)); code != exitUsage || screen.Len() > 0 {
		t.Errorf("an export to a terminal exits with %d, and shows %q", code, &screen)
	}
}

func TestExport(t *testing.T) {
	s := startShop(t, 3)
	s.exits(0, "export", "--service", "billing").says("amount").ids(3)
	s.exits(exitNoMatch, "export", "--service", "other", "--format", "csv")
	s.exits(exitUsage, "export", "--format", "pdf")
	dir := t.TempDir()
	s.exits(exitUsage, "export", "--output", dir)
	file := filepath.Join(dir, "errors.CSV")
	s.exits(0, "export", "--output", file)

	cut := s.behind(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/export") {
			service.ServeHTTP(w, r)
			return
		}
		_, _ = io.WriteString(w, "{}\n")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	cut.exits(exitFailed, "export").says("cut short")
	cut.exits(exitFailed, "export", "--output", file).says("cut short")
	content, _ := os.ReadFile(file)
	if files, _ := os.ReadDir(dir); len(files) != 1 || !strings.HasPrefix(string(content), "id,state,") {
		t.Errorf("the first export is not all that is left: %v, %q", files, content)
	}
}
