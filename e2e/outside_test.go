package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/ehs/ehs/errorstate"
)

func testReplaced(s *system, program string) {
	taskFolder := s.TempDir()
	in := s.serveMain(program, "", "PAYLOAD_KEY="+strings.Repeat("5e", 32), "TASK_FOLDER="+taskFolder, "EHS_RESEND_DELAY=1h")
	for _, code := range []string{"TIMEOUT", "REFUSED"} {
		s.kcat(code+"-s3cr3t", "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders, "-H", "ehs-partition=0", "-H",
			"ehs-temporality=temporary", "-H", "ehs-code="+code)
	}
	retried, open := s.awaitState(1, errorstate.TemporaryRetried)[0], s.awaitState(1, errorstate.Permanent)[0]
	s.wantOrders("TIMEOUT-s3cr3t")
	for _, e := range []errorstate.Error{retried, open} {
		if len(e.Event.Value) == 0 || bytes.Contains(e.Event.Value, []byte("s3cr3t")) {
			s.Errorf("the database holds %q", e.Event.Value)
		}
	}
	route := in.url + "/api/v1/errors/" + open.ID.String()
	s.wantPage(route+"/payload", "REFUSED-s3cr3t")
	s.wantPage(in.url+"/api/v1/errors?payload=REFUSED-s3", open.ID.String())
	task := filepath.Join(taskFolder, open.TaskID.String())
	if text, err := os.ReadFile(task); !strings.Contains(string(text), "REFUSED") {
		s.Errorf("the task says %q, %v", text, err)
	}

	in.send(s.T, "POST", "/errors/"+open.ID.String()+"/edit-and-resend", `{"value": "+edited-s3cr3t"}`, nil)
	if edited := s.awaitState(1, errorstate.PermanentRetried)[0].Edited; bytes.Contains(edited.Value, []byte("s3cr3t")) {
		s.Errorf("the database holds %q", edited.Value)
	}
	s.wantOrders("TIMEOUT-s3cr3t+edited-s3cr3t")
	s.wantPage(route+"/payload", "REFUSED-s3cr3t")
	if _, err := os.Stat(task); !os.IsNotExist(err) {
		s.Errorf("the task is still open: %v", err)
	}
	s.stop(in)
	ok(s, pg.Exec(s.name, "DO $$ BEGIN ASSERT NOT EXISTS (SELECT FROM ehs_locks), 'the bundled locks were used'; END $$"))
}

func testMounted(s *system, program string) {
	in := s.serveMain(program, "/ehs")
	s.wantPage(strings.TrimSuffix(in.url, "ehs"), "the shop")
	s.kcat("order 1", "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders)
	id := s.awaitState(1, errorstate.Permanent)[0].ID.String()
	s.wantPage(in.url+"/errors", `href="/ehs/errors/`+id)
	s.wantPage(in.url+"/errors/"+id, "order 1")
	in.call(s.T, "POST", "/errors/"+id+"/resend", nil)
	s.awaitState(1, errorstate.PermanentRetried)
	s.wantOrders("order 1")
	s.stop(in)
}
