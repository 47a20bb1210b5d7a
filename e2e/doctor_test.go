package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
)

// awaitDoctor runs the doctor until it exits with the code and prints the lines, since a new ACL takes a moment.
func (s *system) awaitDoctor(settings []string, code int, lines ...string) {
	s.Helper()
	var last string
	await(s, "the doctor to say "+strings.Join(lines, " and "), func() bool {
		cmd := s.command("doctor", settings...)
		output, _ := cmd.CombinedOutput()
		if strings.Contains(string(output), "s3cr3t") {
			s.Fatalf("a secret in:\n%s", output)
		}
		if last != string(output) {
			last = string(output)
			s.Logf("\n%s", output)
		}
		missing := func(line string) bool { return !regexp.MustCompile(`(?m)^` + line).Match(output) }
		return cmd.ProcessState.ExitCode() == code && !slices.ContainsFunc(lines, missing)
	})
}

func TestTheDoctorNamesAWrongConnection(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	brokers, trust := "EHS_KAFKA_BROKERS=", "EHS_KAFKA_CA_FILE="+kafka.CAFile
	for advice, settings := range map[string][]string{
		"unset EHS_KAFKA_TLS":      {"EHS_KAFKA_TLS=true"},
		"set EHS_KAFKA_TLS=true":   {brokers + kafka.SASLAddr},
		"Set EHS_KAFKA_CA_FILE":    {brokers + kafka.SASLAddr, "EHS_KAFKA_TLS=true"},
		"Set EHS_KAFKA_CERT_FILE":  {brokers + kafka.MutualAddr, trust},
		"EHS_KAFKA_SASL_MECHANISM": {brokers + kafka.SASLAddr, trust},
		"turns the sign-in down":   sasl("SCRAM-SHA-512", servers.Admin, "EHS_KAFKA_PASSWORD=wrong-s3cr3t"),
	} {
		s.awaitDoctor(settings, 1, "FAIL  broker .*"+advice)
	}
}

func TestThePreflightAndTheLogExplainWrongTLS(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.kcat("v", "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders)
	first := s.serve()
	e := s.awaitState(1, errorstate.Permanent)[0]
	s.stop(first)
	const hint = "check whether its port expects TLS"
	in := s.serve("EHS_KAFKA_BROKERS=" + kafka.SASLAddr)
	if d := in.preflight(t, e); !strings.Contains(strings.Join(d.Unknown, ""), hint) {
		t.Errorf("the preflight says %+v", d)
	}
	await(t, "the hint in the log", func() bool { return regexp.MustCompile("cannot consume.*" + hint).MatchString(in.Output()) })
}

func TestTheDoctorThePreflightAndARefusalNameMissingRights(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	limited := sasl("SCRAM-SHA-512", servers.Limited, "EHS_KAFKA_PASSWORD="+servers.Password)
	group, billing := s.name+"-error-handling-service", s.name+"-billing"
	s.kcat("payload-s3cr3t", "-P", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders, "-H", "ehs-group="+billing)
	missing := []string{"FAIL  consumer group .* READ", "FAIL  error topic .* READ", "FAIL  dead letter topic .* WRITE"}
	s.awaitDoctor(limited, 1, append(missing, "ok    broker .*with TLS and with SASL SCRAM-SHA-512")...)

	// With these rights every question gets an answer, and only the list of rights shows what is missing.
	s.allow(sarama.AclOperationDescribe, sarama.AclResourceGroup, group)
	s.allow(sarama.AclOperationDescribeConfigs, sarama.AclResourceTopic, s.errorTopic)
	s.allow(sarama.AclOperationDescribe, sarama.AclResourceTopic, s.errorTopic)
	s.allow(sarama.AclOperationRead, sarama.AclResourceTopic, s.deadLetters)
	s.awaitDoctor(limited, 1, append(missing, "ok    error topic .*7 days", "ok    dead letter topic .*has READ")...)

	s.allow(sarama.AclOperationRead, sarama.AclResourceGroup, group)
	s.allow(sarama.AclOperationRead, sarama.AclResourceTopic, s.errorTopic)
	s.allow(sarama.AclOperationWrite, sarama.AclResourceTopic, s.deadLetters)
	s.allow(sarama.AclOperationRead, sarama.AclResourceTopic, s.orders)
	s.awaitDoctor(limited, 1, `ok    error topic .*native \(1\)`, "ok    business topic .*has READ", "FAIL  business topic .* WRITE",
		"warn  service's group .* DESCRIBE", "ehs: .* 1 failed")
	groups, err := s.admin.ListConsumerGroups()
	ok(t, err)
	if _, joined := groups[group]; joined || s.store.Check(t.Context()) == nil {
		t.Error("the doctor has joined the group or migrated the database")
	}

	in := s.serve(limited...)
	e := s.awaitState(1, errorstate.Permanent)[0]
	if d := in.preflight(t, e); !strings.Contains(d.Refusal, "Grant it WRITE") {
		t.Errorf("the preflight says %+v", d)
	}
	resend := "/errors/" + e.ID.String() + "/resend"
	response, err := http.Post(in.url+"/api/v1"+resend, "application/json", nil)
	ok(t, err)
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), "needs WRITE on topic "+s.orders) {
		t.Errorf("the resend got %s: %s", response.Status, body)
	}

	s.allow(sarama.AclOperationDescribe, sarama.AclResourceGroup, billing)
	s.allow(sarama.AclOperationWrite, sarama.AclResourceTopic, s.orders)
	s.awaitDoctor(limited, 0, "ok    producer", "ok    service's group", "ok    database: Its schema suits", "No faults")
	if d := in.preflight(t, e); d.Refusal != "" {
		t.Errorf("the preflight says %+v", d)
	}
	in.call(t, http.MethodPost, resend, nil)
}

func TestTheDoctorNamesMissingRightsInTheDatabase(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	execute := func(statements string) { ok(t, pg.Exec(s.name, fmt.Sprintf(statements, s.name+"_guest"))) }
	execute("CREATE ROLE %s LOGIN PASSWORD 'guest-s3cr3t'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	location, err := url.Parse(s.databaseURL)
	ok(t, err)
	location.User = url.UserPassword(s.name+"_guest", "guest-s3cr3t")
	guest := []string{"EHS_DATABASE_URL=" + location.String()}
	s.awaitDoctor(guest, 1, "FAIL  database: .*may not create the tables")
	s.awaitDoctor(append(guest, "EHS_DATABASE_SCHEMA=own"), 1, "FAIL  database: .*may not create the tables")
	s.awaitDoctor([]string{"EHS_DATABASE_SCHEMA=own"}, 0, "ok    database: Its tables will be created")
	s.awaitDoctor([]string{"EHS_DATABASE_MIGRATE=false"}, 1, "FAIL  database: .*ehs migrate")
	ok(t, s.store.Migrate(t.Context()))
	execute("GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO %s")
	s.awaitDoctor(guest, 1, "FAIL  database: .*lacks a right")
	execute("GRANT DELETE ON ALL TABLES IN SCHEMA public TO %s")
	s.awaitDoctor(guest, 0, "ok    database: Its schema suits")
	execute("ALTER ROLE %s SET default_transaction_read_only = on")
	s.awaitDoctor(guest, 1, "FAIL  database: .*read-only")
	execute("ALTER ROLE %s RESET ALL; GRANT CREATE ON SCHEMA public TO PUBLIC; DELETE FROM ehs_migrations WHERE version > 1")
	s.awaitDoctor(guest, 1, "FAIL  database: .*may not migrate")
}
