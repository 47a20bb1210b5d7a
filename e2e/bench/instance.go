package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ehs/ehs/e2e/servers"
)

// instance is a process of cmd/ehs. Its name is its consumer group's.
type instance struct {
	name, addr string
	pid        int
	process    *servers.Process
}

// build makes cmd/ehs of the tree. For profiles it adds a file, so no file of the product changes.
func (r *rig) build(ctx context.Context) error {
	args := []string{"./cmd/ehs"}
	if r.profiles != "" {
		here, errHere := os.Getwd()
		overlay := filepath.Join(r.dir, "overlay.json")
		added, _ := json.Marshal(map[string]any{
			"Replace": map[string]string{"cmd/ehs/profile.go": filepath.Join(here, "testdata", "profile.go")},
		})
		if err := errors.Join(errHere, os.WriteFile(overlay, added, 0o600), os.MkdirAll(r.profiles, 0o750)); err != nil {
			return err
		}
		args = []string{"-overlay", overlay, "./cmd/ehs"}
	}
	return servers.Build(ctx, "../..", filepath.Join(r.dir, "ehs"), args...)
}

// onInstance starts a process for a measure, without waiting for it to be ready, and stops it in good order.
func (r *rig) onInstance(
	ctx context.Context, label string, db *database, errorTopic string, settings []string, measure func(*instance) error,
) error {
	addrs, err := servers.FreeAddrs(1)
	if err != nil {
		return err
	}
	program := filepath.Join(r.dir, "ehs")
	if db.previous {
		program, label = r.previous, label+"-previous"
	}
	in := &instance{name: r.newName(label), addr: addrs[0]}
	cmd := exec.Command(program, "serve")
	cmd.Env = slices.Concat([]string{
		"EHS_SYSTEM=shop", "EHS_AUTH=none", "EHS_SERVICE_NAME=" + in.name, "EHS_HTTP_ADDR=" + in.addr, "EHS_DATABASE_URL=" + db.url,
		"EHS_KAFKA_BROKERS=" + r.kafka.Addr, "EHS_ERROR_TOPICS=" + errorTopic, "EHS_DEAD_LETTER_TOPIC=" + r.deadLetterTopic,
		// The default periods. As intervals, they would run at the start of every measure too.
		"EHS_SCHEDULE_GAUGES=*/15 * * * * *", "EHS_SCHEDULE_HOUSEKEEPING=0 0 * * * *",
		"PROFILE=" + filepath.Join(r.profiles, in.name),
	}, settings, r.settings)
	in.process, err = servers.Start(cmd, filepath.Join(r.dir, in.name+".log"), func() error { return nil })
	if err != nil {
		return err
	}
	in.pid = cmd.Process.Pid
	if err = measure(in); err == nil && r.profiles != "" && !db.previous {
		in.process.Signal(syscall.SIGUSR1)
		err = in.await(ctx, "the profiles", func() bool { return strings.Contains(in.process.Output(), "the profiles are written") })
	}
	if code := in.process.Stop(syscall.SIGTERM); err != nil || code != 0 {
		output := in.process.Output()
		return errors.Join(err,
			fmt.Errorf("%s ended with code %d, and its log with:\n%s", in.name, code, output[max(0, len(output)-3000):]))
	}
	r.logWarnings(in)
	return nil
}

// logWarnings shows what may have slowed a measure down.
func (r *rig) logWarnings(in *instance) {
	for line := range strings.Lines(in.process.Output()) {
		if !strings.Contains(line, `"level":"info"`) {
			r.logf("%s: %s", in.name, line)
		}
	}
}

func (in *instance) await(ctx context.Context, what string, done func() bool) error {
	return await(ctx, what, func() (bool, error) {
		if in.process.Exited() {
			return false, errors.New("the instance has ended")
		}
		return done(), nil
	})
}

func (in *instance) awaitReady(ctx context.Context) error {
	return in.await(ctx, "the instance", func() bool {
		_, err := in.request(ctx, http.MethodGet, "/readyz", "")
		return err == nil
	})
}

func (in *instance) request(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+in.addr+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(answer))
	}
	return answer, err
}

// api decodes the answer into result, unless that is nil.
func (in *instance) api(ctx context.Context, method, path, body string, result any) error {
	answer, err := in.request(ctx, method, "/api/v1"+path, body)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(answer, result)
}

// counter returns what reads the sum of the metrics whose names start with the prefix.
func (in *instance) counter(ctx context.Context, prefix string) func() (int, error) {
	return func() (sum int, err error) {
		metrics, err := in.request(ctx, http.MethodGet, "/metrics", "")
		for line := range strings.Lines(string(metrics)) {
			if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
				value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
				sum += int(value)
			}
		}
		return sum, err
	}
}

// peakMB is the most memory that the process has had resident.
func (in *instance) peakMB() (float64, error) {
	kib, err := procValue(fmt.Sprintf("/proc/%d/status", in.pid), "VmHWM")
	if err != nil {
		return 0, err
	}
	peak, err := strconv.ParseFloat(strings.TrimSuffix(kib, " kB"), 64)
	return peak * 1024 / 1e6, err
}
