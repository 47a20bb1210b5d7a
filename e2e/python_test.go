package e2e

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
	adapter "github.com/ehs/ehs/internal/broker/kafka"
)

// python runs the manual's consumer on the system's orders, until the test ends at the latest.
func (s *system) python(service, errorTopic string) *servers.Process {
	s.Helper()
	const script = "../examples/consumer/python/consumer.py"
	cmd := exec.Command("../.ci/python/venv/bin/python", script, kafka.Addr, service, s.orders, errorTopic)
	process, err := servers.Start(cmd, filepath.Join(s.TempDir(), "log"), func() error { return nil })
	if err != nil {
		s.Fatalf(`run "make e2e", which installs the Python client: %v`, err)
	}
	s.Cleanup(func() {
		process.Stop(syscall.SIGKILL)
		if s.Failed() {
			s.Logf("the output of %s:\n%s", service, process.Output())
		}
	})
	return process
}

// firstPartitionCommit returns what the group has committed on partition 0 of the orders.
func (s *system) firstPartitionCommit(group string) sarama.OffsetFetchResponseBlock {
	commits, err := s.admin.ListConsumerGroupOffsets(group, map[string][]int32{s.orders: {0}})
	if err != nil || commits.GetBlock(s.orders, 0) == nil { // the group's coordinator may still be loading
		return sarama.OffsetFetchResponseBlock{Offset: -1}
	}
	return *commits.GetBlock(s.orders, 0)
}

func TestThePythonConsumerReportsAndSkipsResendsForOthers(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	bad := errorstate.Record{Key: []byte("k"), Value: []byte("{"), Headers: headersOf("a=1", "a=2", "null")}
	copied := headersOf("jeap_eh_target_service=mail", "ehs-resend-topic=payments")
	produce(t, s.orders, errorstate.Record{Value: []byte(`{"id": 1}`), Headers: copied}, bad)
	billing, shipping := s.name+"-billing", s.name+"-shipping"
	outputs := map[string]*servers.Process{billing: s.python(billing, s.errorTopic), shipping: s.python(shipping, s.errorTopic)}
	in := s.serve()
	for _, e := range s.awaitState(2, errorstate.Permanent) {
		stored := errorstate.Record{Key: e.Event.Key, Value: e.Event.Value, Headers: e.Event.Headers}
		if !reflect.DeepEqual(stored, bad) || e.Event.Offset != 1 || e.Event.Timestamp.IsZero() || len(e.Warnings) > 0 ||
			e.Failure.Code != "JSONDecodeError" || !strings.Contains(e.Failure.StackTrace, "in print_order") {
			t.Errorf("stored %+v", e)
		}
		if e.Failure.Service == billing {
			in.send(t, http.MethodPost, "/errors/"+e.ID.String()+"/edit-and-resend", `{"value": "{\"id\": 2}"}`, nil)
		}
	}
	for service, want := range map[string]string{billing: "order 1\norder 2\n", shipping: "order 1\n"} {
		await(t, "the commit of the resend", func() bool { return s.firstPartitionCommit(service).Offset == 3 })
		var orders strings.Builder
		for line := range strings.Lines(outputs[service].Output()) {
			if strings.HasPrefix(line, "order ") { // the client may log too
				orders.WriteString(line)
			}
		}
		if orders.String() != want {
			t.Errorf("%s processed %q, want %q", service, orders.String(), want)
		}
		metadata := s.firstPartitionCommit(service).Metadata
		if stamp, skips := adapter.ReadStamp(metadata); !skips || stamp.Service != service {
			t.Errorf("%s committed the metadata %q, which reads as %+v", service, metadata, stamp)
		}
	}
}

func TestThePythonConsumerDoesNotCommitPastARefusedReport(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	billing, refusing := s.name+"-billing", s.name+"-refusing"
	ok(t, s.admin.CreateTopic(refusing, &sarama.TopicDetail{
		NumPartitions: 1, ReplicationFactor: 1, ConfigEntries: map[string]*string{"max.message.bytes": new("100")},
	}, false))
	produce(t, s.orders, errorstate.Record{Value: []byte(`{"id": 1}`)}, errorstate.Record{Value: []byte("{")})
	process := s.python(billing, refusing)
	await(t, "the consumer to stop", process.Exited)
	if got := s.firstPartitionCommit(billing).Offset; got != 1 || !strings.Contains(process.Output(), "MSG_SIZE_TOO_LARGE") {
		t.Errorf("committed %d, want 1 and Kafka's refusal", got)
	}
}
