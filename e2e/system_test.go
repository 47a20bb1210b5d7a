package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// system is a business system with its own topics and database, served by cmd/ehs processes.
type system struct {
	*testing.T
	name, databaseURL               string
	orders, errorTopic, deadLetters string
	store                           persistence.Store
	admin                           sarama.ClusterAdmin
}

func newSystem(t *testing.T) *system {
	name, url := newDatabase(t)
	s := &system{
		T: t, name: name, databaseURL: url, store: openStore(t, persistence.Config{URL: url}),
		orders: name + "-orders", errorTopic: name + "-messageprocessing-failed", deadLetters: name + "-messageprocessing-deadletter",
	}
	var err error
	s.admin, err = sarama.NewClusterAdmin([]string{kafka.Addr}, nil)
	ok(t, err)
	t.Cleanup(func() { _ = s.admin.Close() })
	for _, topic := range []string{s.orders, s.errorTopic, s.deadLetters} {
		ok(t, s.admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: 2, ReplicationFactor: 1}, false))
	}
	return s
}

func (s *system) command(command string, settings ...string) *exec.Cmd {
	cmd := exec.Command(binary, command)
	cmd.Env = append([]string{
		"EHS_SYSTEM=" + s.name, "EHS_KAFKA_BROKERS=" + kafka.Addr,
		"EHS_DATABASE_URL=" + s.databaseURL, "EHS_AUTH=none", "EHS_RESEND_DELAY=1ms",
	}, settings...)
	return cmd
}

type instance struct {
	*servers.Process
	url string
	pid int
}

func (s *system) serve(settings ...string) instance {
	s.Helper()
	return s.start(s.command("serve", settings...), "")
}

// start runs a program on a free port until the test ends, and waits until it is ready under the prefix.
func (s *system) start(cmd *exec.Cmd, prefix string) instance {
	s.Helper()
	addrs, err := servers.FreeAddrs(1)
	ok(s, err)
	cmd.Env = append(cmd.Env, "EHS_HTTP_ADDR="+addrs[0])
	in := instance{url: "http://" + addrs[0] + prefix}
	in.Process, err = servers.Start(cmd, filepath.Join(s.TempDir(), "log"), func() error {
		if status, body := get(in.url + "/readyz"); status != http.StatusOK {
			return errors.New(body)
		}
		return nil
	})
	ok(s, err)
	in.pid = cmd.Process.Pid
	s.Cleanup(func() {
		in.Stop(syscall.SIGKILL)
		if strings.Contains(in.Output(), "s3cr3t") {
			s.Error("the log holds a secret")
		}
		if s.Failed() {
			s.Logf("the log:\n%.3000s", in.Output())
		}
	})
	return in
}

func (s *system) stop(in instance) {
	s.Helper()
	if code := in.Stop(syscall.SIGTERM); code != 0 {
		s.Errorf("exit code %d after SIGTERM", code)
	}
}

func (in instance) call(t *testing.T, method, path string, answer any) {
	t.Helper()
	in.send(t, method, path, "", answer)
}

// send makes a request of the API, which must succeed. The answer may be nil.
func (in instance) send(t *testing.T, method, path, content string, answer any) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, in.url+"/api/v1"+path, strings.NewReader(content))
	ok(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	ok(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	ok(t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s: %s", method, path, response.Status, body)
	}
	if answer != nil {
		ok(t, json.Unmarshal(body, answer))
	}
}

func (s *system) awaitLog(in instance, text string) {
	s.Helper()
	await(s, "the log to say "+text, func() bool { return strings.Contains(in.Output(), text) })
}

func get(url string) (status int, body string) {
	response, err := http.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

func (s *system) kcat(input string, args ...string) string {
	s.Helper()
	cmd := exec.Command("kcat", append([]string{"-q", "-b", kafka.Addr}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("kcat: %v\n%s", err, output)
	}
	return string(output)
}

func (s *system) reportTemporary() {
	s.Helper()
	s.kcat("payload-s3cr3t", "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders, "-H", "ehs-temporality=temporary")
}

func (s *system) awaitState(n int, state errorstate.State) (errs []errorstate.Error) {
	s.Helper()
	await(s, "errors in "+string(state), func() bool {
		errs, _ = s.store.Find(s.Context(), persistence.Query{
			Filter: persistence.Filter{persistence.Is(persistence.State, state)}, Content: true,
		})
		return len(errs) == n
	})
	return errs
}

// peakMiB is the most memory that the instance has had resident.
func (in instance) peakMiB(t *testing.T) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", in.pid))
	ok(t, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(line, &kib)
	ok(t, err)
	return kib >> 10
}
