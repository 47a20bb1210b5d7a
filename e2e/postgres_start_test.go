package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/e2e/servers"
)

// start is an instance that connects to its database, and never reaches Kafka.
type start struct {
	*testing.T
	service *ehs.Service
	ended   chan error
}

func startOn(t *testing.T, system string, database ehs.Database) start {
	t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	service, err := ehs.New(ehs.WithSystem(system), ehs.WithKafka(ehs.Kafka{Brokers: []string{"127.0.0.1:1"}}), ehs.WithDatabase(database),
		ehs.WithoutAuthentication(), ehs.WithoutHTTPServer(), ehs.WithLogger(zap.New(core)))
	ok(t, err)
	s := start{t, service, make(chan error, 1)}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.ended <- service.Run(ctx) })
	t.Cleanup(func() {
		stop()
		running.Wait()
		for _, entry := range logs.All() {
			s.wantNoSecret(fmt.Sprint(entry.Message, entry.ContextMap()))
		}
	})
	return s
}

func (s start) wantNoSecret(text string) string {
	if strings.Contains(text, "s3cr3t") {
		s.Errorf("a secret in: %s", text)
	}
	return text
}

func (s start) get(path string) string {
	response := httptest.NewRecorder()
	s.service.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return s.wantNoSecret(response.Body.String())
}

// outcome returns "ok", or "ends: " and Run's error, or the first cause for waiting.
func (s start) outcome() (outcome string) {
	await(s, "an outcome", func() bool {
		outcome = strings.TrimSpace(s.get("/readyz"))
		if len(s.ended) > 0 {
			outcome = s.wantNoSecret(fmt.Sprint("ends: ", <-s.ended))
		}
		return !strings.HasPrefix(outcome, "not started")
	})
	return outcome
}

func (s start) want(beginning string) start {
	s.Helper()
	if got := s.outcome(); !strings.HasPrefix(got, beginning) {
		s.Errorf("got %q, want %q", got, beginning)
	} else if page := s.get("/"); strings.HasPrefix(got, "waiting") && !strings.HasPrefix(page, beginning) {
		s.Errorf("the page says %q", page)
	}
	return s
}

func (s start) wantReady() {
	s.Helper()
	await(s, "the instance", func() bool { return len(s.ended) > 0 || s.get("/readyz") == "ok\n" })
	s.want("ok")
}

func TestDatabaseURLsWorkOrEndTheStart(t *testing.T) {
	t.Parallel()
	name, url := newDatabase(t)
	const odd = "/s3cr3t@ #?:s3cr3t"
	ok(t, pg.Exec(name, fmt.Sprintf("CREATE USER odd_%s PASSWORD '%s'", name, odd),
		"CREATE SCHEMA closed", "CREATE SCHEMA odd AUTHORIZATION odd_"+name))
	pooled, bouncer, err := pg.StartPgBouncer(name)
	ok(t, err)
	t.Cleanup(func() { bouncer.Stop(syscall.SIGKILL) })
	jdbc := fmt.Sprintf("jdbc:postgresql://%s/%s?user=%[2]s&password=%s", pg.Addr, name, servers.DatabasePassword)
	oddURL := fmt.Sprintf("postgres://odd_%s:%s@%s/%[1]s", name, odd, pg.Addr)
	const parameter, noRight = "ends: the database refuses a parameter", "ends: the database's user has no right to the schema"
	for _, c := range [][2]string{
		{jdbc + "&currentSchema=Java&reWriteBatchedInserts=true&ApplicationName=ehs&targetServerType=primary&ssl=false", "ok"},
		{url + "?currentSchema=plain&stringtype=unspecified", "ok"},
		{pooled + "?currentSchema=pooled", "ok"},
		{oddURL + "?currentSchema=odd", "ok"},
		{oddURL, noRight},
		{url + "?currentSchema=closed", noRight},
		{url + "?search_path=missing", noRight},
		{url + "?colour=red", parameter},
		{url + "?statement_timeout=soon", parameter},
		{pooled + "?colour=red", parameter},
		{strings.Replace(url, servers.DatabasePassword, odd, 1), "ends: the database refuses the user or the password"},
		{jdbc + "&ssl=true", "ends: the database offers no TLS"},
		{strings.Replace(url, pg.Addr, "127.0.0.1:1", 1), "waiting for the database: the database cannot be reached"},
		{
			strings.Replace(url, pg.Addr, "127.0.0.1:1,"+pg.Addr, 1) + "?sslmode=require",
			"waiting for the database: the database offers no TLS",
		},
		{url + "?default_transaction_read_only=on", "waiting for the database: the database is read-only"},
		{url + "?currentSchema=plain&default_transaction_read_only=on", "waiting for the database: the database is read-only"},
	} {
		t.Run("", func(t *testing.T) { startOn(t, "shop", ehs.Database{URL: c[0]}).want(c[1]) })
	}
	ok(t, pg.Exec(name, "SELECT FROM java.ehs_errors, plain.ehs_errors, pooled.ehs_errors, odd.ehs_errors"))
}

func TestTemporaryDatabaseFaultsAtTheStartAreShownAndWaitedOut(t *testing.T) {
	t.Parallel()
	name, url := newDatabase(t)
	file := filepath.Join(t.TempDir(), "password")
	ok(t, os.WriteFile(file, []byte("/old-s3cr3t\n"), 0o600))
	ok(t, pg.Exec("postgres", "DROP DATABASE "+name))
	s := startOn(t, "shop", ehs.Database{URL: url, PasswordFile: file}).want("waiting for the database: the database refuses the user")
	ok(t, os.WriteFile(file, []byte(servers.DatabasePassword), 0o600))
	says := func(cause string) { await(t, cause, func() bool { return strings.Contains(s.get("/readyz"), cause) }) }
	says("does not exist")
	ok(t, pg.Exec("postgres", fmt.Sprintf("CREATE DATABASE %[1]s OWNER %[1]s CONNECTION LIMIT 0", name)))
	says("no connection left")
	ok(t, pg.Exec("postgres", fmt.Sprintf("ALTER DATABASE %s CONNECTION LIMIT -1", name)))
	s.wantReady()
}

func TestTheDatabasesCertificateIsChecked(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "ehs-e2e") // unlike t.TempDir, the server's user can reach it
	ok(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	server, err := servers.StartPostgres(dir)
	ok(t, err)
	t.Cleanup(func() { server.Crash() })
	certificate := filepath.Join(dir, "server.pem")
	_, err = servers.WriteCertificate(certificate, "db")
	ok(t, err)
	owner, err := os.Stat(dir)
	ok(t, err)
	ok(t, os.Chown(certificate, int(owner.Sys().(*syscall.Stat_t).Uid), -1))
	name, url, err := server.NewDatabase()
	ok(t, err)
	ok(t, server.Exec(name, "ALTER SYSTEM SET ssl = on",
		"ALTER SYSTEM SET ssl_cert_file = '"+certificate+"'", "ALTER SYSTEM SET ssl_key_file = '"+certificate+"'"))
	server.Crash()
	jdbc := fmt.Sprintf("jdbc:postgresql://%s/%s?user=%[2]s&password=%s&ssl=true", server.Addr, name, servers.DatabasePassword)
	trusting := jdbc + "&sslrootcert=" + certificate
	early := startOn(t, "shop", ehs.Database{URL: trusting}).want("waiting for the database: the database cannot be reached")
	ok(t, server.Start())
	early.wantReady()
	for url, want := range map[string]string{
		url + "?ssl=true": "ok", jdbc + "&sslfactory=org.postgresql.ssl.NonValidatingFactory": "ok",
		jdbc: "ends: the database's TLS certificate is not trusted",
		strings.Replace(trusting, "127.0.0.1", "localhost", 1): "ends: the database's TLS certificate is for another host",
	} {
		t.Run("", func(t *testing.T) { startOn(t, "shop", ehs.Database{URL: url}).want(want) })
	}
}

const foreign = "ends: the database belongs to another system"

func TestOfTwoSystemsThatStartAtOnceOneEnds(t *testing.T) {
	t.Parallel()
	_, url := newDatabase(t)
	shop, depot := startOn(t, "shop", ehs.Database{URL: url}), startOn(t, "depot", ehs.Database{URL: url})
	if shop.outcome() == "ok" {
		depot.want(foreign)
	} else {
		depot.want("ok")
	}
}

func TestAnImportRefusesAnotherSystemsDatabase(t *testing.T) {
	t.Parallel()
	l := newLegacy(t, jeapFirstVersion)
	l.sql("SELECT fail('a', 'PERMANENT', 'm')")
	startOn(t, "shop", ehs.Database{URL: l.databaseURL}).want("ok")
	from := ehs.JEAPImport{URL: l.url(), Password: servers.DatabasePassword}
	for i, system := range []string{"depot", "shop"} {
		err := ehs.ImportJEAP(t.Context(), from, ehs.WithSystem(system), ehs.WithDatabase(ehs.Database{URL: l.databaseURL}))
		if stored := len(l.errorsWhere()); stored != i || (err == nil) != (system == "shop") {
			t.Errorf("as %s: %d errors, %v", system, stored, err)
		}
	}
}

func TestTheFirstReleasesDatabaseRefusesAnotherSystem(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	dialects()["postgres"].restore(s, "testdata/stored/v0.1.0/postgres.sql")
	database := ehs.Database{URL: s.databaseURL}
	startOn(t, "depot", database).want(foreign + ": it holds the errors of stored")
	startOn(t, "Stored", database).want("ok")
}
