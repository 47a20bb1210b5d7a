package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/ehs/ehs/internal/testkit/issuertest"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/sqlite"
)

const errorTopic, deadLetters = "shop-messageprocessing-failed", "shop-messageprocessing-deadletter"

// patient is a set-up without faults.
type patient struct {
	*testing.T
	kafka *kfake.Cluster
	file  string
}

func newPatient(t *testing.T, options ...kfake.Opt) patient {
	t.Parallel()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(2), kfake.SeedTopics(1, errorTopic, deadLetters, "orders"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return patient{t, cluster, filepath.Join(t.TempDir(), "ehs.db")}
}

func (p patient) config(settings ...string) *Config {
	own := env("EHS_SYSTEM=shop", "EHS_AUTH=none", "EHS_KAFKA_BROKERS="+p.kafka.ListenAddrs()[0], "EHS_DATABASE_URL=sqlite:"+p.file)
	return NewConfig(own, env(settings...), Set(func(c *Config) { c.AddDriver("sqlite", sqlite.Open) }))
}

// want takes the patterns of some lines' starts. They must include every line that fails.
func (p patient) want(c *Config, lines ...string) {
	p.Helper()
	var out strings.Builder
	err := Doctor(p.Context(), &out, c)
	rest := out.String()
	for _, line := range lines {
		pattern := regexp.MustCompile(`(?m)^` + line + `.*$`)
		if !pattern.MatchString(rest) {
			p.Errorf("no line is %s", line)
		}
		rest = pattern.ReplaceAllString(rest, "")
	}
	failing := strings.Contains(out.String(), "FAIL  ")
	if strings.Contains(rest, "FAIL") || strings.Contains(out.String(), "s3cr3t") || (err != nil) != failing {
		p.Errorf("another fault, a secret, or the wrong result: %v", err)
	}
	if p.Failed() {
		p.Fatal("\n" + out.String())
	}
}

func (p patient) report(headers ...string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(p.kafka.ListenAddrs()...))
	if err != nil {
		p.Fatal(err)
	}
	defer client.Close()
	record := &kgo.Record{Topic: errorTopic, Value: []byte("s3cr3t")}
	for _, header := range headers {
		key, value, _ := strings.Cut(header, "=")
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	if err := client.ProduceSync(p.Context(), record).FirstErr(); err != nil {
		p.Fatal(err)
	}
}

func TestTheDoctorTellsFormatsAndChangesNothing(t *testing.T) {
	p := newPatient(t, kfake.AllowAutoTopicCreation())
	p.report("ehs-topic=orders", "ehs-group=billing\nFAIL")
	p.report("ehs-topic=gone")
	p.report("kafka_dlt-original-topic=orders")
	p.report()
	for range 2 { // the second run would find a topic that the first has created
		p.want(p.config("EHS_RESEND_DELY=1s"),
			"warn  settings: .*EHS_RESEND_DELAY", "ok    database: Its tables will be created",
			"ok    broker "+p.kafka.ListenAddrs()[1], "ok    error topic .* 7 days",
			`ok    error topic .*: native \(2\), spring-kafka \(1\)`,
			"warn  error topic .*reports: 1.*EHS_SOURCES", "ok    business topic orders: .*WRITE",
			"warn  business topic gone: It does not exist",
			"ok    service's group billing.FAIL:", "No faults")
	}
	if _, err := os.Stat(p.file); err == nil {
		t.Error("the database was created")
	}
	p.want(p.config("EHS_SOURCES=error-topic="+errorTopic+" topic=orders"), `ok    error topic .*stated \(1\)`, "ok    service's group")
}

func TestTheDoctorNamesFirstMistakes(t *testing.T) {
	p := newPatient(t)
	p.want(p.config("EHS_RETENTION=soon", "EHS_KAFKA_BROKERS=me:s3cr3t@host"),
		"FAIL  settings: .*EHS_RETENTION", "FAIL  settings: .*broker")
	p.want(p.config("EHS_ERROR_TOPICS=typo,none-*,shop-*", "EHS_DEAD_LETTER_TOPIC=lost", "EHS_ALLOWED_TOPICS=ord*,x*"),
		"FAIL  error topic typo: .*Create it", `FAIL  pattern none-\*: .*EHS_ERROR_TOPICS`, `ok    pattern shop-\*: .*2`,
		"FAIL  dead letter topic lost: .*Create it", `warn  pattern x\*`, "ok    business topic orders")
	p.want(p.config("EHS_DEAD_LETTER_TOPIC=lost", "EHS_OBSERVE_ONLY=true"), "No faults")
	p.want(p.config("EHS_OTHER_CLUSTERS=edge", "EHS_CLUSTER_EDGE_KAFKA_BROKERS=127.0.0.1:1"),
		"FAIL  broker 127.0.0.1:1 on edge: .*EHS_CLUSTER_EDGE_KAFKA_BROKERS", "ok    error topic")
}

func TestTheDoctorTriesNamedHeaders(t *testing.T) {
	p := newPatient(t)
	p.report("from=orders", "at=12x")
	const rule = "EHS_SOURCES=error-topic=" + errorTopic
	p.want(p.config(rule+" topic-header=form"), "FAIL  error topic .*add the header form")
	p.want(p.config(rule+" drop-headers=at"), "warn  error topic .*no reports: 1")
	p.want(p.config(rule+" topic-header=form topic=orders"), "warn  error topic .*headers: form[.]")
	p.want(p.config(rule+" topic-header=FROM message-header=wyh drop-headers=a*,tires"), "warn  error topic .*headers: wyh, tires[.]")
	p.want(p.config(rule+" topic-header=from partition-header=at"),
		`ok    error topic .*headers \(1\)`, "warn  error topic .*with warnings")
	p.report()
	p.want(p.config(rule+" topic-header=from"), "warn  error topic .*no reports: 1")
}

func TestTheDoctorAsksForAProducerUnlessItObserves(t *testing.T) {
	p := newPatient(t)
	var asked, code atomic.Int32
	p.kafka.ControlKey(int16(kmsg.InitProducerID), func(r kmsg.Request) (kmsg.Response, error, bool) {
		p.kafka.KeepControl()
		asked.Add(1)
		response := r.ResponseKind().(*kmsg.InitProducerIDResponse)
		response.ErrorCode = int16(code.Load())
		return response, nil, true
	})
	code.Store(int32(sarama.ErrOffsetsLoadInProgress))
	p.want(p.config(), "ok    producer")
	code.Store(int32(sarama.ErrClusterAuthorizationFailed))
	p.want(p.config(), "FAIL  producer: .*IDEMPOTENT_WRITE.*WriteDataIdempotently")
	p.want(p.config("EHS_OBSERVE_ONLY=true"), "No faults")
	if asked.Load() != 2 {
		t.Errorf("it asked %d times", asked.Load())
	}
}

// impatientDialer counts the connections to one address, and lets their reads time out at once.
type impatientDialer struct {
	addr  string
	dials atomic.Int32
}

func (d *impatientDialer) Dial(network, addr string) (net.Conn, error) {
	conn, err := net.Dial(network, addr)
	if err != nil || addr != d.addr {
		return conn, err
	}
	d.dials.Add(1)
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) SetReadDeadline(time.Time) error { return c.Conn.SetReadDeadline(time.Now()) }

func TestTheDoctorGoesOnPastASilentBroker(t *testing.T) {
	p := newPatient(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0") // the kernel takes its connections
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	addr := silent.Addr().String()

	// The check's own time may end first, or the connection's.
	c := p.config("EHS_KAFKA_BROKERS=" + addr)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if f := c.examineKafka(ctx)[0]; f.verdict != failed || !regexp.MustCompile("do not answer.*so far").MatchString(f.text) {
		t.Errorf("got %v", f)
	}
	dialer := &impatientDialer{addr: addr}
	c = p.config("EHS_KAFKA_BROKERS=" + addr + "," + p.kafka.ListenAddrs()[0])
	c.Kafka.Configure = func(s *sarama.Config) { s.Net.Proxy.Enable, s.Net.Proxy.Dialer = true, dialer }
	p.want(c, "FAIL  broker "+addr+": .*do not answer", "ok    error topic", "ok    dead letter topic")
	if dials := dialer.dials.Load(); dials != 1 {
		t.Errorf("it was dialled %d times", dials)
	}
}

func TestACheckThatHangsLeavesTimeForTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		examineEach(t.Context(), []int{1, 2}, func(ctx context.Context, _ int) findings {
			<-ctx.Done()
			return nil
		})
		if took := time.Since(start); took > doctorTime/3 {
			t.Errorf("it took %s", took)
		}
	})
}

func TestTheDoctorSamplesManyTopics(t *testing.T) {
	var topics []string
	for i := range checkedTopics + 1 {
		topics = append(topics, fmt.Sprint("many-", i))
	}
	p := newPatient(t, kfake.SeedTopics(1, topics...))
	p.want(p.config("EHS_ALLOWED_TOPICS=many-*"), "warn  business topics: .*covers 101. Only the first 100")
}

func TestTheCommandLinesVariablesAreNoMistakes(t *testing.T) {
	if c := NewConfig(env("EHS_URL=u", "EHS_TOKEN=t", "EHS_PASSWORD_FILE=f", "EHS_TOKENS=t")); len(c.Warnings) != 1 {
		t.Errorf("got %q", c.Warnings)
	}
}

func TestTheDoctorChecksTopicSettings(t *testing.T) {
	p := newPatient(t)
	admin, err := sarama.NewClusterAdmin(p.kafka.ListenAddrs(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = admin.Close() }()
	for topic, settings := range map[string]map[string]*string{
		"dlt-compact": {"cleanup.policy": new("compact")}, "dlt-brief": {"retention.ms": new("3600000")},
		"dlt-small": {"retention.bytes": new("1000")}, "dlt-large": {"retention.ms": new("-1"), "max.message.bytes": new("9000000")},
	} {
		detail := &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1, ConfigEntries: settings}
		if err := admin.CreateTopic(topic, detail, false); err != nil {
			t.Fatal(err)
		}
	}
	p.want(p.config("EHS_ERROR_TOPICS=dlt-*"), "FAIL  error topic dlt-compact: .*cleanup.policy", "warn  error topic dlt-brief: .*only 1h",
		"warn  error topic dlt-small: .*1000 bytes", "ok    error topic dlt-large: .*for ever", "warn  dead letter topic .* to 9000000")
	p.want(p.config("EHS_ERROR_TOPICS=dlt-large", "EHS_KAFKA_MAX_REQUEST_BYTES=8000000"),
		"warn  dead letter topic .*EHS_KAFKA_MAX_REQUEST_BYTES by 1001024")
}

// advertising makes a broker advertise a closed port.
type advertising struct{ net.Listener }

func (advertising) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

func TestTheDoctorTriesAdvertisedAddresses(t *testing.T) {
	var actual string
	p := newPatient(t, kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		actual = listener.Addr().String()
		return advertising{listener}, nil
	}))
	p.want(p.config("EHS_KAFKA_BROKERS="+actual),
		"ok    broker "+actual, "FAIL  broker 127.0.0.1:1: .*advertised.listeners", "warn  topics")
}

func TestTheDoctorChecksTheDatabase(t *testing.T) {
	p := newPatient(t)
	p.want(p.config("EHS_DATABASE_URL=sqlite:"+p.file+"/missing/ehs.db"), "FAIL  database: .*folder")
	p.want(p.config("EHS_DATABASE_URL=postgres://me:s3cr3t@127.0.0.1:1/ehs"), "FAIL  database: .*cannot be reached")
	p.want(p.config("EHS_DATABASE_MIGRATE=false"), "FAIL  database: .*ehs migrate")
	store, release, err := p.config().OpenStore()
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if err := PrepareDatabase(t.Context(), store, p.config("EHS_SYSTEM=bank")); err != nil {
		t.Fatal(err)
	}
	p.want(p.config(), "FAIL  database: .*errors of bank")
	p.want(p.config("EHS_PREVIOUS_SYSTEM=bank"), "ok    database: Its schema suits")
	p.want(p.config(), "FAIL  database: .*errors of bank")
}

func TestTheDoctorAsksOtherServersAndPostsNothing(t *testing.T) {
	p, issuer, schemas := newPatient(t), issuertest.Start(t), srfake.New()
	defer schemas.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, password, _ := r.BasicAuth()
		switch route := r.Method + " " + r.URL.Path; {
		case route == "HEAD /":
			w.WriteHeader(http.StatusNotFound)
		case r.Method != http.MethodGet && route != "POST /token" || strings.Contains(route, "hook"):
			t.Errorf("the doctor asked for %s", route)
		case password != "right-s3cr3t":
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"message": %q}`, password)
		case route == "POST /token":
			_, _ = fmt.Fprint(w, `{"access_token": "s3cr3t"}`)
		case strings.HasPrefix(route, "GET /rest/api/2/project/"):
			_, _ = fmt.Fprint(w, `{"issueTypes": [{"name": "Bug"}]}`)
		default:
			_, _ = fmt.Fprintf(w, `{"permissions": {"CREATE_ISSUES": {"havePermission": %t}}}`, r.FormValue("projectKey") == "OPS")
		}
	}))
	defer server.Close()
	with := func(more ...string) *Config {
		settings := map[string]string{
			"AUTH": "oidc", "OIDC_ISSUER": issuer.URL, "OIDC_CLIENT_ID": "ehs", "JEAP_ISSUERS": "issuer=" + issuer.URL,
			"SCHEMA_REGISTRY_URL": schemas.URL(), "JIRA_URL": server.URL, "JIRA_PROJECT": "OPS", "JIRA_USERNAME": "me",
			"JIRA_PASSWORD": "right-s3cr3t", "AGIR_URL": server.URL, "AGIR_TOKEN_URL": server.URL + "/token", "AGIR_CLIENT_ID": "ehs",
			"AGIR_CLIENT_SECRET": "right-s3cr3t", "SERVICES": "service=pay webhook-format=slack webhook=" + server.URL + "/hook-s3cr3t",
		}
		for _, setting := range more {
			name, value, _ := strings.Cut(setting, "=")
			settings[name] = value
		}
		var all []string
		for name, value := range settings {
			all = append(all, "EHS_"+name+"="+value)
		}
		return p.config(all...)
	}
	p.want(with(), "ok    schema registry", "ok    issuer: .*/auth/callback", "ok    jEAP issuer", "ok    tasks: Agir",
		"ok    tasks of pay", "ok    Jira")
	p.want(with("OIDC_ISSUER="+issuer.URL+"/", "JIRA_PASSWORD=wrong-s3cr3t", "AGIR_CLIENT_SECRET=wrong-s3cr3t",
		"SCHEMA_REGISTRY_URL="+server.URL, "SERVICES=service=pay webhook-format=slack webhook=http://127.0.0.1:1/hook-s3cr3t"),
		"FAIL  schema registry: .*401", "FAIL  issuer: .*EHS_OIDC_ISSUER", "FAIL  tasks: .*401", "FAIL  tasks of pay", "FAIL  Jira: .*401")
	p.want(with("JIRA_ISSUE_TYPE=Fault"), "FAIL  Jira: .*only .*Bug")
	issuer.Down.Store(true)
	p.want(with("SERVICES=service=pay jira-project=PAY"), "ok    Jira:", "FAIL  Jira PAY: .*Create Issues", "FAIL  issuer: .*503",
		"FAIL  jEAP issuer .*503")
}

// hungStore ignores its context.
type hungStore struct {
	persistence.Unimplemented
	end chan struct{}
}

func (s hungStore) Check(context.Context) error {
	<-s.end
	return errors.ErrUnsupported
}

// closedDialer keeps real connections out of a synctest bubble.
type closedDialer struct{}

func (closedDialer) Dial(string, string) (net.Conn, error) { return nil, net.ErrClosed }

func TestTheDoctorEndsThoughAStoreHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := hungStore{end: make(chan struct{})}
		defer close(store.end)
		c := NewConfig(env(minimalEnv()...), Set(func(c *Config) {
			c.Store = store
			c.SaramaHook = func(s *sarama.Config) { s.Net.Proxy.Enable, s.Net.Proxy.Dialer = true, closedDialer{} }
		}))
		start := time.Now()
		patient{T: t}.want(c, "FAIL  doctor: A check did not end", "FAIL  broker .*do not answer")
		if took := time.Since(start); took > time.Minute {
			t.Errorf("it took %s", took)
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var out strings.Builder
		if err := Doctor(ctx, &out, c); !errors.Is(err, context.DeadlineExceeded) || strings.Contains(out.String(), "FAIL") {
			t.Errorf("after an interruption: %v\n%s", err, &out)
		}
	})
}
