package app

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/resend"
)

func env(environment ...string) Option { return FromEnv(func() []string { return environment }) }

func read(environment ...string) *Config { return NewConfig(env(environment...)) }

func minimalEnv(more ...string) []string {
	required := []string{"EHS_SYSTEM=Shop", "EHS_KAFKA_BROKERS=127.0.0.1:1", "EHS_DATABASE_URL=postgres://127.0.0.1:1/ehs", "EHS_AUTH=none"}
	return append(required, more...)
}

func TestDefaults(t *testing.T) {
	c := read(minimalEnv("EHS_ERROR_TOPICS= ", "PATH=/bin")...)
	got := []any{c.Validate(), c.Warnings, c.ServiceName, c.ErrorTopics, c.DeadLetterTopic, c.HTTP, c.Retention}
	want := []any{
		nil, []string(nil), "shop-error-handling-service", []string{"shop-messageprocessing-failed"}, "shop-messageprocessing-deadletter",
		HTTP{Addr: "127.0.0.1:8080", PublicURL: "http://127.0.0.1:8080"}, 180 * 24 * time.Hour,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	c := read(`EHS_SYSTEM="shop"`, "EHS_KAFKA_BROKERS=a:1, b:2,", "ehs_error_topics=x y,x\r", "EHS_AUTH= None ",
		"EHS_DATABASE_URL='postgresql://127.0.0.1:1/d' ",
		"EHS_RETENTION=30D", "EHS_DATABASE_MIGRATE=No", "EHS_RESEND_MAX_RETRIES=0", "EHS_RESEND_JITTER=10%",
		"EHS_HTTP_BASE_PATH=errors/", "EHS_HTTP_ADDR=:80",
		"EHS_RESEND_RULES=service=billing, code = 'BANK DOWN' delay=5s;\n;Topic=audit.* MAX_RETRIES=0 max-delay=1d;")
	got := []any{c.Validate(), c.System, c.Kafka.Brokers, c.ErrorTopics, c.Retention, c.SkipMigration, c.HTTP, c.Strategy}
	want := []any{nil, "shop", []string{"a:1", "b:2"}, []string{"x", "y"}, 720 * time.Hour, true,
		HTTP{Addr: ":80", BasePath: "/errors", PublicURL: "http://localhost:80/errors"},
		resend.Backoff{Policy: resend.Policy{MaxRetries: resend.None, Jitter: 0.1}, Rules: []resend.Rule{
			{Service: "billing", Code: "BANK DOWN", Policy: resend.Policy{Delay: 5 * time.Second}},
			{Topic: "audit.*", Policy: resend.Policy{MaxRetries: resend.None, MaxDelay: 24 * time.Hour}},
		}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEachMistakeNamesItsSettingAndNoSecret(t *testing.T) {
	for setting, want := range map[string]string{
		"EHS_RESEND_DELAY=30":                                 "EHS_RESEND_DELAY: \"30\" is not a duration",
		"EHS_RESEND_FACTOR=1,5":                               "decimal point",
		"EHS_RESEND_RULES=servise=a":                          `rule 1: "servise" is none of`,
		"EHS_RESEND_RULES=code=a delay=1s code=b":             "code stands twice",
		"EHS_RESEND_RULES=billing":                            `"billing" is not key=value`,
		"EHS_KAFKA_BROKERS=kafka://b:1":                       "is not host:port",
		"EHS_KAFKA_PASSWORD=s3cr3t":                           "use PLAIN, SCRAM-SHA-256",
		"EHS_KAFKA_SASL_MECHANISM=plain":                      "needs a username and a password",
		"EHS_KAFKA_CA_FILE=missing.pem":                       "missing.pem",
		"EHS_KAFKA_CERT_FILE=config.go":                       "client certificate needs",
		"EHS_DATABASE_URL=postgres://u:s3cr3t%zz@127.0.0.1/d": "percent-encode",
		"EHS_DATABASE_URL=mysql://u:s3cr3t@127.0.0.1/d":       "write postgres://",
		"EHS_DATABASE_URL=sqlite:ehs.db":                      "WithDatabaseDriver",
		"EHS_DATABASE_URL_FILE=config.go":                     "set only one of them",
		"EHS_DATABASE_SCHEMA=a;b":                             `schema "a;b"`,
		"EHS_DEAD_LETTER_TOPIC=shop-messageprocessing-failed": "is an error topic too",
		"EHS_ALLOWED_TOPICS=^orders$":                         "not a topic pattern",
		"EHS_HTTP_ADDR=8080":                                  "write 127.0.0.1:8080",
		"EHS_PUBLIC_URL=ehs.example.org":                      "EHS_PUBLIC_URL",
		"EHS_SCHEDULE_HOUSEKEEPING=nightly":                   "EHS_SCHEDULE_HOUSEKEEPING",
	} {
		name, _, _ := strings.Cut(setting, "=")
		environment := slices.DeleteFunc(minimalEnv(), func(s string) bool { return strings.HasPrefix(s, name+"=") })
		err := read(append(environment, setting)...).Validate()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

func TestAnUnknownNameWarnsWithTheNearest(t *testing.T) {
	for name, want := range map[string]string{
		"EHS_BROKERS": "EHS_KAFKA_BROKERS", "EHS_ERROR_TOPIC": "EHS_ERROR_TOPICS", "EHS_DB_URL": "EHS_DATABASE_URL",
	} {
		if c := read(minimalEnv(name + "=x")...); c.Validate() != nil || len(c.Warnings) != 1 || !strings.HasSuffix(c.Warnings[0], want) {
			t.Errorf("%s: %v, %q", name, c.Validate(), c.Warnings)
		}
	}
}

type interceptor struct{}

func (interceptor) OnSend(*sarama.ProducerMessage) {}

func TestTheSaramaHookCannotUndoTheGuarantees(t *testing.T) {
	hook := func(s *sarama.Config) {
		s.RackID = "east"
		s.Producer.RequiredAcks, s.Producer.Idempotent, s.Producer.Retry.Max = sarama.NoResponse, false, 0
		s.Producer.Interceptors = []sarama.ProducerInterceptor{interceptor{}}
		s.Producer.Transaction.ID, s.Metadata.AllowAutoTopicCreation = "tx", true
		s.Consumer.Offsets.Initial, s.Consumer.IsolationLevel, s.Consumer.Fetch.Max = sarama.OffsetNewest, sarama.ReadUncommitted, 1
		s.Consumer.Offsets.AutoCommit.Enable, s.Producer.Partitioner = false, sarama.NewRandomPartitioner
		s.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategyCooperativeSticky()}
	}
	c := NewConfig(env(minimalEnv()...), Set(func(c *Config) { c.SaramaHook = hook }))
	s, err := c.Kafka.Sarama()
	if err != nil {
		t.Fatal(err)
	}
	partition, _ := s.Producer.Partitioner("t").Partition(&sarama.ProducerMessage{Partition: 4711}, 1<<30)
	got := []any{
		s.RackID, s.Producer.RequiredAcks, s.Producer.Idempotent, len(s.Producer.Interceptors), s.Producer.Transaction.ID,
		s.Metadata.AllowAutoTopicCreation, partition,
		s.Consumer.Offsets.Initial, s.Consumer.IsolationLevel, s.Consumer.Fetch.Max,
		s.Consumer.Offsets.AutoCommit.Enable, s.Consumer.Group.Rebalance.GroupStrategies[0].Name(),
	}
	want := []any{
		"east", sarama.WaitForAll, true, 0, "", false, int32(4711), sarama.OffsetOldest, sarama.ReadCommitted, int32(0), true, "sticky",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
