package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
)

// shell runs commands with its variables.
type shell struct {
	t   *testing.T
	env map[string]string
}

type result struct {
	t              *testing.T
	stdout, stderr string
}

func shellAt(t *testing.T, address string) shell {
	return shell{t, map[string]string{"EHS_URL": address}}
}

func (s shell) process(stdout, stderr io.Writer) Process {
	return Process{Getenv: func(name string) string { return s.env[name] }, Stdout: stdout, Stderr: stderr}
}

// exits runs a command, and checks its exit code.
func (s shell) exits(code int, args ...string) result {
	s.t.Helper()
	return s.exitsUnder(s.t.Context(), code, args...)
}

func (s shell) exitsUnder(ctx context.Context, code int, args ...string) result {
	s.t.Helper()
	var stdout, stderr strings.Builder
	if got := Run(ctx, args, s.process(&stdout, &stderr)); got != code {
		s.t.Fatalf("%q exits with %d, not %d:\n%s%s", args, got, code, &stdout, &stderr)
	}
	return result{s.t, stdout.String(), stderr.String()}
}

func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, want := range texts {
		if !strings.Contains(strings.Join(strings.Fields(r.stdout+r.stderr), " "), want) {
			r.t.Errorf("%q is missing in:\n%s%s", want, r.stdout, r.stderr)
		}
	}
	return r
}

// ids returns the id in each line of JSON, of which there must be n.
func (r result) ids(n int) (ids []string) {
	r.t.Helper()
	for line := range strings.Lines(r.stdout) {
		var item struct{ ID string }
		if err := json.Unmarshal([]byte(line), &item); err != nil {
			r.t.Fatalf("%v in %s", err, line)
		}
		ids = append(ids, item.ID)
	}
	if len(ids) != n {
		r.t.Fatalf("got %d lines, want %d:\n%s", len(ids), n, r.stdout)
	}
	return ids
}

// shop is a service whose consumer billing fails until it is fixed.
type shop struct {
	*ehstest.Instance
	shell
	fixed atomic.Bool
}

func startShop(t *testing.T, failures int, options ...ehs.Option) *shop {
	t.Parallel()
	s := &shop{Instance: ehstest.Start(t, options...)}
	s.shell = shellAt(t, s.URL())
	s.Consume("billing", "orders", func(context.Context, *sarama.ConsumerMessage) error {
		if s.fixed.Load() {
			return nil
		}
		return consumer.Permanent(errors.New("the card was declined"), "DECLINED", "")
	})
	for i := range failures {
		s.Produce(consumer.Record{Topic: "orders", Key: []byte("order-" + strconv.Itoa(i)), Value: []byte(`{"amount": 7}`)})
	}
	s.Settle()
	return s
}

// behind returns a shell whose requests pass a gateway, which may hand them to the service.
func (s *shop) behind(gateway func(w http.ResponseWriter, r *http.Request, service http.Handler)) shell {
	target, _ := url.Parse(s.URL())
	service := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { gateway(w, r, service) }))
	s.t.Cleanup(server.Close)
	return shellAt(s.t, server.URL)
}

type terminal struct{ bytes.Buffer }

func (*terminal) Stat() (fs.FileInfo, error) {
	return fstest.MapFS{"tty": {Mode: fs.ModeDevice | fs.ModeCharDevice}}.Stat("tty")
}
