package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
)

var stackFrame = regexp.MustCompile(`(?m)^\t.*\n`)

// jvm runs a class of jvm/src.
type jvm struct {
	*servers.Process
	t *testing.T
}

// java starts a JVM that ends with the test at the latest. The arguments are any properties, the main class, and its own.
func (s *system) java(args ...string) jvm {
	s.Helper()
	dir, err := filepath.Abs("jvm")
	ok(s, err)
	if _, err := os.Stat(dir + "/classes"); err != nil {
		s.Fatalf(`run "make e2e", which compiles the Java services: %v`, err)
	}
	cmd := servers.Java(dir+"/classes:"+dir+"/libs/*",
		append([]string{"-Dbrokers=" + kafka.Addr, "-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}, args...)...)
	cmd.Dir = s.TempDir()
	process, err := servers.Start(cmd, filepath.Join(cmd.Dir, "log"), func() error { return nil })
	ok(s, err)
	s.Cleanup(func() {
		process.Stop(syscall.SIGKILL)
		if s.Failed() {
			s.Logf("the JVM's log, without stack frames:\n%s", stackFrame.ReplaceAllString(process.Output(), ""))
		}
	})
	return jvm{process, s.T}
}

// newProtocolConsumer starts a Java consumer on the group protocol of KIP-848. It commits each record, after reporting
// one whose value starts with "bad" to the error topic as a permanent failure. Its service name is the group's.
// Stop(syscall.SIGTERM) makes it leave the group.
func (s *system) newProtocolConsumer(group, topic string) jvm {
	s.Helper()
	return s.java("ehs.NewProtocolConsumer", topic, group, s.errorTopic)
}

// received returns the records that the JVM's consumers have accepted so far.
func (j jvm) received() []errorstate.Record { return printed[errorstate.Record](j, "received ") }

// printed returns the JSON of each whole line that starts with the prefix.
func printed[T any](j jvm, prefix string) (values []T) {
	for line := range strings.Lines(j.Output()) {
		if text, found := strings.CutPrefix(line, prefix); found && strings.HasSuffix(line, "\n") {
			var value T
			if err := json.Unmarshal([]byte(text), &value); err != nil {
				j.t.Errorf("the JVM printed %q: %v", line, err)
			}
			values = append(values, value)
		}
	}
	return values
}

func TestSpringFilterSkipsResendsForOtherServices(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	const target = "jeap_eh_target_service="
	own, here := target+s.orders+"-billing", "ehs-resend-topic="+s.orders
	var want []string
	for _, c := range []struct {
		name      string
		headers   []string
		processed bool
	}{
		{"for all", []string{here}, true},
		{"for another", []string{target + "shipping", here}, false},
		{"for another, from jEAP", []string{target + "shipping"}, false},
		{"for another, by the last header", []string{own, target + "shipping", here}, false},
		{"copied from another topic", []string{target + "shipping", "ehs-resend-topic=payments"}, true},
		{"for null", []string{"jeap_eh_target_service", here}, true},
		{"for this one", []string{own, here}, true},
	} {
		produce(t, s.orders, errorstate.Record{Value: []byte(c.name), Headers: headersOf(append(c.headers, "ehs-resend-id=1")...)})
		if c.processed {
			want = append(want, c.name)
		}
	}
	spring := s.java("ehs.Services", "spring="+s.orders)
	var got []string
	await(t, "the last record", func() bool {
		got = nil
		for _, r := range spring.received() {
			got = append(got, string(r.Value))
		}
		return len(got) > 0 && got[len(got)-1] == want[len(want)-1]
	})
	if !reflect.DeepEqual(got, want) {
		t.Errorf("processed %q, want %q", got, want)
	}
}

func TestJavaConsumerOnTheNewGroupProtocol(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	group := s.name + "-billing"
	consumer := s.newProtocolConsumer(group, s.orders)
	records := produce(t, s.orders, errorstate.Record{Value: []byte("good")},
		errorstate.Record{Key: []byte("k"), Value: []byte("bad"), Headers: awkwardHeaders})
	in := s.serve()
	errs := in.expect(t, failed{records[1], group, "BAD_VALUE", "The value is bad.", "native"})
	in.expectOriginal(t, errs[0], consumer.received, records[1])
	await(t, "the resend's commit", func() bool {
		offsets, err := s.admin.ListConsumerGroupOffsets(group, map[string][]int32{s.orders: {0}})
		return err == nil && offsets.GetBlock(s.orders, 0) != nil && offsets.GetBlock(s.orders, 0).Offset == 3
	})

	// This request describes no group of the classic protocol.
	members := func() int {
		response, err := (&kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}}).RequestWith(t.Context(), franz(t))
		ok(t, err)
		return len(response.Groups[0].Members)
	}
	before := members()
	consumer.Stop(syscall.SIGTERM)
	if after := members(); before != 1 || after != 0 {
		t.Errorf("the group had %d members, and %d after the stop", before, after)
	}
}
