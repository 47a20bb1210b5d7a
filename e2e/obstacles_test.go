package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/internal/operator"
)

// awaitObstacle waits until the cause is the only one, and the overview gives the advice. No cause means that intake reads.
func (in instance) awaitObstacle(t *testing.T, cause, advice string) {
	t.Helper()
	await(t, "the obstacle "+cause, func() bool {
		var status operator.IntakeStatus
		in.call(t, http.MethodGet, "/intake", &status)
		_, page := get(in.url + "/")
		if cause == "" {
			return status.Reading && strings.Contains(page, "Nothing is failing")
		}
		if strings.Contains(page, "Nothing is failing") {
			t.Fatalf("nothing is failing, though %+v", status)
		}
		return len(status.Obstacles) == 1 && status.Obstacles[0].Cause == cause && strings.Contains(page, advice)
	})
}

func TestAWrongConnectionIsNamedWithWhatToChange(t *testing.T) {
	t.Parallel()
	silent, err := servers.StartProxy(kafka.Addr)
	ok(t, err)
	t.Cleanup(silent.Close)
	silent.Set(servers.Disturbance{Stall: true})
	closed, err := servers.FreeAddrs(1)
	ok(t, err)
	brokers, trust := "EHS_KAFKA_BROKERS=", "EHS_KAFKA_CA_FILE="+kafka.CAFile
	for name, c := range map[string]struct {
		settings      []string
		cause, advice string
	}{
		"TLS on a plain port":   {[]string{"EHS_KAFKA_TLS=true"}, "handshake", "unset EHS_KAFKA_TLS"},
		"no TLS on a TLS port":  {[]string{brokers + kafka.SASLAddr}, "handshake", "set EHS_KAFKA_TLS=true"},
		"an unknown issuer":     {[]string{brokers + kafka.SASLAddr, "EHS_KAFKA_TLS=true"}, "tls", "Set EHS_KAFKA_CA_FILE"},
		"no client certificate": {[]string{brokers + kafka.MutualAddr, trust}, "tls", "Set EHS_KAFKA_CERT_FILE"},
		"no SASL":               {[]string{brokers + kafka.SASLAddr, trust}, "handshake", "EHS_KAFKA_SASL_MECHANISM"},
		"a wrong password": {
			sasl("SCRAM-SHA-512", servers.Admin, "EHS_KAFKA_PASSWORD=wrong-s3cr3t"), "authentication", "EHS_KAFKA_PASSWORD",
		},
		"a closed port":   {[]string{brokers + closed[0]}, "unreachable", "EHS_KAFKA_BROKERS"},
		"a silent broker": {[]string{brokers + silent.Addr}, "unreachable", "EHS_KAFKA_BROKERS"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newSystem(t).serve(c.settings...).awaitObstacle(t, c.cause, c.advice)
		})
	}
}

func TestEachMissingRightIsAnObstacleUntilItIsGranted(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	in := s.serve(sasl("SCRAM-SHA-512", servers.Limited, "EHS_KAFKA_PASSWORD="+servers.Password)...)
	in.awaitObstacle(t, "topic-denied", "READ on the topic")
	s.allow(sarama.AclOperationDescribe, sarama.AclResourceTopic, s.errorTopic)
	in.awaitObstacle(t, "group-denied", "READ on the group")
	s.allow(sarama.AclOperationRead, sarama.AclResourceGroup, s.name+"-error-handling-service")
	in.awaitObstacle(t, "topic-denied", "READ on the topic") // only a fetch shows this one
	s.allow(sarama.AclOperationRead, sarama.AclResourceTopic, s.errorTopic)
	in.awaitObstacle(t, "", "")
}

// It is not parallel, since all tests share the broker.
func TestTheFirstLookAtAFrozenKafkaShowsNoLag(t *testing.T) {
	in := newSystem(t).serve()
	var overview operator.Overview
	look := func() bool {
		overview = operator.Overview{}
		in.call(t, http.MethodGet, "/overview", &overview)
		return overview.IntakeLag != nil
	}
	await(t, "the lag", look)
	defer kafka.Freeze()()
	if look() || !overview.KafkaSilent {
		t.Errorf("the overview says %+v", overview)
	}
}
