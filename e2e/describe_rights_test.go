package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
)

func TestWithoutDescribeRightsUnsafeResendsGoToAnOperator(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	for _, topic := range []string{s.errorTopic, s.orders} {
		s.allow(sarama.AclOperationRead, sarama.AclResourceTopic, topic)
	}
	s.allow(sarama.AclOperationWrite, sarama.AclResourceTopic, s.orders)
	s.allow(sarama.AclOperationRead, sarama.AclResourceGroup, s.name+"-error-handling-service")
	s.kcat("a:old\nb:same\na:new\n", "-P", "-t", s.orders, "-p", "0", "-K", ":")
	s.serve(sasl("SCRAM-SHA-512", servers.Limited, "EHS_KAFKA_PASSWORD="+servers.Password)...)
	report := func(record string, offset int, service string) {
		s.kcat(record, "-P", "-t", s.errorTopic, "-K", ":", "-H", "ehs-topic="+s.orders, "-H", "ehs-temporality=temporary", "-H",
			"ehs-partition=0",
			"-H", fmt.Sprint("ehs-offset=", offset), "-H", "ehs-service="+service, "-H", "ehs-group="+s.name+"-billing")
	}
	report("a:old", 0, "billing")
	report("b:same", 1, "billing")
	report("a:new", 2, "")

	if sent := s.awaitState(1, errorstate.TemporaryRetried)[0]; string(sent.Event.Value) != "same" {
		t.Errorf("%q was sent", sent.Event.Value)
	}
	want := map[string]string{"old": "DESCRIBE_CONFIGS", "new": "the groups may not be described"}
	for _, e := range s.awaitState(2, errorstate.Permanent) {
		if !strings.Contains(e.Escalation, want[string(e.Event.Value)]) {
			t.Errorf("%q went to an operator because: %s", e.Event.Value, e.Escalation)
		}
	}
}
