package ehs

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/app"
	"github.com/ehs/ehs/resend"
)

func env(line string) Option {
	return Option(app.FromEnv(func() []string { return strings.Fields(line) }))
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %+v\nwant %+v", what, got, want)
	}
}

type tokens struct{ sarama.AccessTokenProvider }

// fill gives a field a value that is not zero.
func fill(t *testing.T, field reflect.Value) {
	switch field.Kind() {
	case reflect.String:
		field.SetString("/x")
	case reflect.Bool:
		field.SetBool(true)
	case reflect.Int, reflect.Int64:
		field.SetInt(7)
	case reflect.Slice:
		field.Set(reflect.MakeSlice(field.Type(), 1, 1))
	case reflect.Map:
		field.Set(reflect.ValueOf(map[string]string{"a": "b"}))
	case reflect.Func:
		field.Set(reflect.MakeFunc(field.Type(), nil))
	case reflect.Interface:
		field.Set(reflect.ValueOf(struct {
			tokens
			registry.Registry
		}{}))
	default:
		t.Fatalf("fill needs a case for %s", field.Type())
	}
}

// leaves lists the fields of a struct, and of the structs in it.
func leaves(of reflect.Type) (paths [][]int) {
	for field := range of.Fields() {
		if field.Type.Kind() != reflect.Struct {
			paths = append(paths, field.Index)
			continue
		}
		for _, path := range leaves(field.Type) {
			paths = append(paths, slices.Concat(field.Index, path))
		}
	}
	return paths
}

// keepsEachField sets one field at a time, before and after an option that leaves all at zero.
// So it also fails for a new field that no setting declares.
func keepsEachField[T any](t *testing.T, option func(T) Option, stored func(*app.Config) T) {
	of := reflect.TypeFor[T]()
	for _, path := range leaves(of) {
		var one, zero T
		field, name := reflect.ValueOf(&one).Elem().FieldByIndex(path), of.String()+"."+of.FieldByIndex(path).Name
		fill(t, field)
		for _, options := range [][]Option{{option(one), option(zero)}, {option(zero), option(one)}} {
			var result T
			configure(append(options, set(func(c *app.Config) { result = stored(c) }))) // before the defaults
			got := reflect.ValueOf(result).FieldByIndex(path)
			if field.Kind() == reflect.Func {
				equal(t, name+" is nil", got.IsNil(), false)
			} else {
				equal(t, name, got.Interface(), field.Interface())
			}
		}
	}
}

func TestAStructOptionKeepsTheFieldsThatItLeavesAtZero(t *testing.T) {
	keepsEachField(t, WithHTTP, func(c *app.Config) HTTP { return HTTP(c.HTTP) })
	keepsEachField(t, WithKafka, func(c *app.Config) Kafka { return c.Kafka })
	keepsEachField(t, WithDatabase, func(c *app.Config) Database { return c.Database })
	keepsEachField(t, WithSchedules, func(c *app.Config) Schedules { return Schedules(c.Schedules) })
	keepsEachField(t, WithOIDC, func(c *app.Config) access.OIDC { return c.OIDC })
	keepsEachField(t, WithBasicAuth, func(c *app.Config) access.Basic { return c.Basic })
	keepsEachField(t, WithScraper, func(c *app.Config) access.Scraper { return c.Scraper })
	keepsEachField(t, WithAmazon, func(c *app.Config) Amazon { return Amazon(c.Amazon) })
	far := func(cluster Cluster) Option {
		cluster.Name = "/x"
		return WithCluster(cluster)
	}
	keepsEachField(t, far, func(c *app.Config) Cluster {
		got := c.OtherCluster("/x")
		return Cluster{got.ClusterName, got.Kafka, got.ErrorTopics, got.Topics, got.Registry}
	})
}

func TestAnOptionAndTheEnvironmentAddUpInEitherOrder(t *testing.T) {
	for _, test := range []struct {
		env    string
		option Option
		got    func(*app.Config) []any
		want   []any
	}{
		{"EHS_PROBE_ADDR=:9090", WithHTTP(HTTP{Addr: ":80"}),
			func(c *app.Config) []any { return []any{c.HTTP.ProbeAddr, c.HTTP.Addr} }, []any{":9090", ":80"}},
		{"EHS_KAFKA_TLS=on EHS_KAFKA_PASSWORD=p", WithKafka(Kafka{Brokers: []string{"a:1"}}),
			func(c *app.Config) []any { return []any{c.Kafka.TLS, c.Kafka.Password, c.Kafka.Brokers[0]} }, []any{true, "p", "a:1"}},
		{"EHS_DATABASE_URL=sqlite:a EHS_DATABASE_PASSWORD=p", WithDatabase(Database{PoolSize: 3}),
			func(c *app.Config) []any { return []any{c.Database} }, []any{Database{URL: "sqlite:a", Password: "p", PoolSize: 3}}},
		{"EHS_SCHEDULE_TASKS=5s", WithSchedules(Schedules{Resend: "2s"}),
			func(c *app.Config) []any { return []any{c.Schedules.Tasks, c.Schedules.Resend, c.Schedules.Gauges} },
			[]any{"5s", "2s", "15s"}},
		{"EHS_OIDC_SESSION_LIFETIME=1h EHS_JEAP_RESOURCE_ID=r", WithOIDC(access.OIDC{ClientID: "ehs"}),
			func(c *app.Config) []any { return []any{c.Auth, c.OIDC} },
			[]any{"oidc", access.OIDC{ClientID: "ehs", SessionLifetime: time.Hour, JEAP: access.JEAP{ResourceID: "r"}}}},
		{"EHS_BASIC_USERS=a:b", WithBasicAuth(access.Basic{}),
			func(c *app.Config) []any { return []any{c.Auth, c.Basic.Users} }, []any{"basic", "a:b"}},
		{"EHS_METRICS_PASSWORD=p", WithScraper(access.Scraper{User: "u"}),
			func(c *app.Config) []any { return []any{c.Scraper} }, []any{access.Scraper{User: "u", Password: "p"}}},
		{"EHS_CLUSTER_FAR_KAFKA_PASSWORD=p EHS_CLUSTER_FAR_SCHEMA_REGISTRY_URL=http://127.0.0.1:1",
			WithCluster(Cluster{Name: "far", Topics: []string{"t"}}),
			func(c *app.Config) []any {
				far := c.OtherCluster("far")
				return []any{c.ClusterNames(), far.Kafka.Password, far.Registry != nil, far.Topics}
			}, []any{[]string{"default", "far"}, "p", true, []string{"t"}}},
	} {
		for _, c := range []*app.Config{configure([]Option{env(test.env), test.option}), configure([]Option{test.option, env(test.env)})} {
			equal(t, test.env, test.got(c), test.want)
			equal(t, test.env+": warnings", c.Warnings, []string(nil))
		}
	}
}

// keepsOrReplaces checks that an empty list keeps an earlier one, and that another replaces it.
func keepsOrReplaces[T any](t *testing.T, option func(...T) Option, stored func(*app.Config) []T, a, b T) {
	t.Helper()
	equal(t, "after an empty list", stored(configure([]Option{option(a), option(), option([]T{}...)})), []T{a})
	equal(t, "after another list", stored(configure([]Option{option(a), option(b)})), []T{b})
}

type decoder struct {
	failure.Decoder
	name string
}

func TestAnEmptyListKeepsTheEarlierOne(t *testing.T) {
	keepsOrReplaces(t, WithErrorTopics, func(c *app.Config) []string { return c.ErrorTopics }, "a", "b")
	keepsOrReplaces(t, WithAllowedTopics, func(c *app.Config) []string { return c.AllowedTopics }, "a", "b")
	keepsOrReplaces(t, WithClusterTopics, func(c *app.Config) []string { return c.Topics }, "a", "b")
	keepsOrReplaces(t, WithSources, func(c *app.Config) []failure.Source { return c.Sources },
		failure.Source{Topic: "a"}, failure.Source{Topic: "b"})
	keepsOrReplaces(t, WithServices, func(c *app.Config) []resend.Service { return c.Services },
		resend.Service{Name: "a"}, resend.Service{Name: "b"})
	keepsOrReplaces(t, WithAccessRules, func(c *app.Config) []access.Rule { return c.AccessRules },
		access.Rule{Claim: "a"}, access.Rule{Claim: "b"})
	keepsOrReplaces[failure.Decoder](t, WithDecoders, func(c *app.Config) []failure.Decoder { return c.Decoders },
		decoder{name: "a"}, decoder{name: "b"})
}

func TestTheLaterOfTwoAlternativesCounts(t *testing.T) {
	inCode, inEnv := WithDatabase(Database{URL: "u", Password: "p"}), env("EHS_DATABASE_URL_FILE=uf EHS_DATABASE_PASSWORD_FILE=pf")
	equal(t, "files after values", configure([]Option{inCode, inEnv}).Database, Database{URLFile: "uf", PasswordFile: "pf"})
	equal(t, "values after files", configure([]Option{inEnv, inCode}).Database, Database{URL: "u", Password: "p"})

	kafka := configure([]Option{WithKafka(Kafka{TLS: true, Tokens: tokens{}}), env("EHS_KAFKA_TLS=false EHS_KAFKA_PASSWORD=p")}).Kafka
	equal(t, "a variable that is false, and a password after a token source", []any{kafka.TLS, kafka.Tokens}, []any{false, nil})
}

func TestASecretIsNotSentToAnotherServer(t *testing.T) {
	kafka := Kafka{Brokers: []string{"a:1"}, TokenURL: "a", PasswordFile: "f", TLS: true}
	password := func(c *app.Config) bool { return c.Kafka.PasswordFile != "" }
	oidc := access.OIDC{Issuer: "a", ClientSecret: "s"}
	oidc.JEAP = access.JEAP{Issuers: []access.JEAPIssuer{{Issuer: "http://a:1"}}, IntrospectionSecret: "s"}
	for _, test := range []struct {
		earlier Option
		// same names the earlier server again. With b for a, it names another.
		same   string
		secret func(*app.Config) bool
	}{
		{WithKafka(kafka), "EHS_KAFKA_BROKERS=a:1", password},
		{WithKafka(kafka), "EHS_KAFKA_OAUTH_TOKEN_URL=a", password},
		{WithKafka(Kafka{Brokers: kafka.Brokers, Tokens: tokens{}}), "EHS_KAFKA_BROKERS=a:1",
			func(c *app.Config) bool { return c.Kafka.Tokens != nil }},
		{WithCluster(Cluster{Name: "far", Kafka: kafka}), "EHS_CLUSTER_FAR_KAFKA_BROKERS=a:1",
			func(c *app.Config) bool { return c.OtherCluster("far").Kafka.PasswordFile != "" }},
		{WithDatabase(Database{URL: "a", Password: "p"}), "EHS_DATABASE_URL=a",
			func(c *app.Config) bool { return c.Database.Password != "" }},
		{WithOIDC(oidc), "EHS_OIDC_ISSUER=a", func(c *app.Config) bool { return c.OIDC.ClientSecret != "" }},
		{WithOIDC(oidc), "EHS_JEAP_ISSUERS=http://a:1", func(c *app.Config) bool { return c.OIDC.JEAP.IntrospectionSecret != "" }},
	} {
		c := configure([]Option{test.earlier, env(test.same)})
		equal(t, test.same+": secret and warnings", []any{test.secret(c), len(c.Warnings)}, []any{true, 0})
		other := strings.ReplaceAll(test.same, "a", "b")
		c = configure([]Option{test.earlier, env(other)})
		equal(t, other+": secret and warnings", []any{test.secret(c), len(c.Warnings)}, []any{false, 1})
	}

	c := configure([]Option{env("EHS_KAFKA_BROKERS=a:1 EHS_KAFKA_PASSWORD=p EHS_KAFKA_TLS=on"), WithKafka(Kafka{Brokers: []string{"b:1"}})})
	const warning = "the earlier EHS_KAFKA_PASSWORD is ignored, " +
		"because a later option names another server in EHS_KAFKA_BROKERS: give the two together"
	equal(t, "an option after the environment", []any{c.Kafka.Password, c.Kafka.TLS, c.Warnings}, []any{"", true, []string{warning}})

	c = configure([]Option{env("EHS_KAFKA_BROKERS=a:1 EHS_KAFKA_PASSWORD=p"), env("EHS_KAFKA_OAUTH_TOKEN_URL=http://b:1")})
	equal(t, "a token URL after the brokers' password", []any{c.Kafka.Password, len(c.Warnings)}, []any{"", 1})
	c = configure([]Option{env("EHS_KAFKA_OAUTH_TOKEN_URL=http://b:1 EHS_KAFKA_PASSWORD=p"), env("EHS_KAFKA_BROKERS=a:1")})
	equal(t, "brokers after the token URL's password", []any{c.Kafka.Password, len(c.Warnings)}, []any{"p", 0})
}
