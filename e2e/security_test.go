package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
)

func sasl(mechanism, user string, more ...string) []string {
	return append([]string{
		"EHS_KAFKA_BROKERS=" + kafka.SASLAddr, "EHS_KAFKA_CA_FILE=" + kafka.CAFile,
		"EHS_KAFKA_SASL_MECHANISM=" + mechanism, "EHS_KAFKA_USERNAME=" + user,
	}, more...)
}

// allow gives the limited user a right.
func (s *system) allow(operation sarama.AclOperation, kind sarama.AclResourceType, name string) {
	ok(s, s.admin.CreateACLs([]*sarama.ResourceAcls{{
		Resource: sarama.Resource{ResourceType: kind, ResourceName: name, ResourcePatternType: sarama.AclPatternLiteral},
		Acls: []*sarama.Acl{
			{Principal: "User:" + servers.Limited, Host: "*", Operation: operation, PermissionType: sarama.AclPermissionAllow},
		},
	}}))
}

// tokenServer grants the unsigned tokens that Kafka's default OAUTHBEARER validator takes.
func tokenServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		client, secret, _ := r.BasicAuth()
		if secret != servers.Password || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "kafka write" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, secret+r.FormValue("client_secret"))
			return
		}
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub": %q, "iat": %d, "exp": %d}`, client, time.Now().Unix()-5, time.Now().Unix()+3600)
		_, _ = fmt.Fprintf(w, `{"access_token": "%s.%s.", "token_type": "Bearer", "expires_in": 3600}`, encode([]byte(`{"alg":"none"}`)),
			encode(claims))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEachSASLMechanismNamesAWrongPasswordAndPicksUpTheRightOne(t *testing.T) {
	t.Parallel()
	for mechanism, complaint := range map[string]string{
		"plain": "SASL Authentication failed", "SCRAM-SHA-256": "SASL Authentication failed", "scram_sha_512": "SASL Authentication failed",
		"OAUTHBEARER": "401 Unauthorized invalid_client",
	} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			s, file := newSystem(t), filepath.Join(t.TempDir(), "password")
			ok(t, os.WriteFile(file, []byte("wrong-s3cr3t"), 0o600))
			in := s.serve(sasl(mechanism, servers.Admin, "EHS_KAFKA_PASSWORD_FILE="+file, "EHS_KAFKA_OAUTH_TOKEN_URL="+tokenServer(t),
				"EHS_KAFKA_OAUTH_SCOPES=kafka, write")...)
			s.reportTemporary()
			s.awaitLog(in, complaint)
			ok(t, os.WriteFile(file, []byte(servers.Password+"\n"), 0o600))
			s.awaitState(1, errorstate.TemporaryRetried)
		})
	}
}

func TestMutualTLSBesideAnInstanceThatCannotConnect(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.awaitLog(s.serve("EHS_KAFKA_BROKERS="+kafka.MutualAddr, "EHS_KAFKA_TLS=true"), "certificate signed by unknown authority")
	s.serve("EHS_KAFKA_BROKERS="+kafka.MutualAddr, "EHS_KAFKA_CA_FILE="+kafka.CAFile, "EHS_KAFKA_CERT_FILE="+kafka.ClientFile,
		"EHS_KAFKA_KEY_FILE="+kafka.ClientFile)
	s.reportTemporary()
	s.awaitState(1, errorstate.TemporaryRetried)
}

func TestEachMissingACLIsNamedAndTheDocumentedOnesSuffice(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	in := s.serve(sasl("SCRAM-SHA-512", servers.Limited, "EHS_KAFKA_PASSWORD="+servers.Password, "EHS_SCHEDULE_OUTCOMES=200ms")...)
	s.reportTemporary()
	s.awaitLog(in, "topic "+s.errorTopic+": kafka server: The client is not authorized to access this topic")
	s.allow(sarama.AclOperationRead, sarama.AclResourceTopic, s.errorTopic)
	s.awaitLog(in, "not authorized to access this group")
	s.allow(sarama.AclOperationRead, sarama.AclResourceGroup, s.name+"-error-handling-service")
	await(t, "a refused resend", func() bool {
		reason := s.awaitState(1, errorstate.TemporaryRetryPending)[0].Setback.Reason
		return strings.Contains(reason, "needs WRITE on topic "+s.orders) && strings.Contains(reason, "not authorized")
	})
	s.allow(sarama.AclOperationWrite, sarama.AclResourceTopic, s.orders)
	s.allow(sarama.AclOperationWrite, sarama.AclResourceTopic, s.deadLetters)
	s.awaitState(1, errorstate.TemporaryRetried)
	s.kcat("junk", "-P", "-t", s.errorTopic)
	s.awaitLog(in, "sent a record to the dead letter topic")

	// The rights that only add knowledge.
	group := s.name + "-billing"
	errs := s.reportAll(group, "first", "second")
	if d := in.preflight(t, errs[0]); d.GroupState != "unknown" || len(d.Unknown) != 3 ||
		!strings.Contains(d.Unknown[1], "not authorized") {
		t.Errorf("without the rights to describe: %+v", d)
	}
	in.call(t, http.MethodPost, "/errors/"+errs[0].ID.String()+"/resend", nil)
	in.awaitOutcome(t, errs[0], errorstate.OutcomeUnknown, "not authorized to access this group")
	s.allow(sarama.AclOperationDescribe, sarama.AclResourceGroup, group)
	s.allow(sarama.AclOperationDescribeConfigs, sarama.AclResourceTopic, s.orders)
	await(t, "a preflight that knows all", func() bool { return len(in.preflight(t, errs[1]).Unknown) == 0 })
	in.call(t, http.MethodPost, "/errors/"+errs[1].ID.String()+"/resend", nil)
	in.awaitOutcome(t, errs[1], errorstate.OutcomeWaiting, "is down")

	s.kcat("copy", "-P", "-t", s.errorTopic, "-H", "x-original-topic="+s.orders, "-H", "x-original-partition=0", "-H",
		"x-original-offset=0")
	if e := s.awaitState(1, errorstate.Permanent)[0]; !strings.Contains(strings.Join(e.Warnings, ""), "not authorized") {
		t.Errorf("without the right to read the original: %+v", e)
	}
}
