package app

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ehs/ehs/persistence"
)

// DatabaseFault is why a database cannot be used.
type DatabaseFault struct {
	// Cause quotes nothing, so it can be shown without sign-in. It is empty if the error says it best.
	Cause string
	// Lasting means that waiting cannot mend it.
	Lasting bool
}

// ExplainDatabaseError puts the cause before the error, which may be nil.
func ExplainDatabaseError(err error, c *Config) error {
	if cause := DiagnoseDatabase(err, c).Cause; cause != "" {
		return fmt.Errorf("%s: %w", cause, err)
	}
	return err
}

// DiagnoseDatabase takes an error of a Store. What it does not know may pass.
func DiagnoseDatabase(err error, c *Config) DatabaseFault {
	if err == nil {
		return DatabaseFault{}
	}
	if errors.Is(err, errForeign) || errors.Is(err, persistence.ErrIncompatible) || errors.Is(err, errors.ErrUnsupported) {
		return DatabaseFault{Lasting: true}
	}
	// A Store of the user's own may read its password anew, as ours does from a file.
	rotates := c.Store != nil || c.Database.PasswordFile+c.Database.URLFile != ""
	if failed, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return ofConnecting(failed, rotates)
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return ofStatement(answer)
	}
	// SQLite's own type would link it into every program.
	if mentions(err, "readonly database", "unable to open database file", "file is not a database") {
		return DatabaseFault{"the SQLite file cannot be written: check the path in EHS_DATABASE_URL, and the rights to the file and its folder", true}
	}
	return DatabaseFault{}
}

func mentions(err error, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// ofConnecting judges pgx's attempts, one for each address with and without TLS. If any may work later, the fault may pass.
func ofConnecting(failed *pgconn.ConnectError, rotates bool) DatabaseFault {
	attempts := []error{failed.Unwrap()}
	if joined, ok := attempts[0].(interface{ Unwrap() []error }); ok {
		attempts = joined.Unwrap()
	}
	oneHost, needsTLS := true, failed.Config.TLSConfig != nil
	for _, other := range failed.Config.Fallbacks {
		oneHost = oneHost && other.Host == failed.Config.Host && other.Port == failed.Config.Port
		needsTLS = needsTLS && other.TLSConfig != nil
	}
	fault, passes := DatabaseFault{Cause: "the database cannot be reached: check that it runs, and the host and port in EHS_DATABASE_URL"}, false
	for _, attempt := range attempts {
		// A server often listens on only one of a name's addresses.
		if oneHost && errors.Is(attempt, syscall.ECONNREFUSED) || !needsTLS && mentions(attempt, refusedTLS) {
			continue
		}
		found := ofAttempt(attempt, rotates)
		if found.Cause != "" {
			fault = found
		}
		passes = passes || !found.Lasting
	}
	fault.Lasting = fault.Lasting && !passes
	return fault
}

// refusedTLS is an error of pgx that has no type.
const refusedTLS = "server refused TLS connection"

func ofAttempt(err error, rotates bool) DatabaseFault {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return ofAnswer(answer, rotates)
	}
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	_, otherName := errors.AsType[x509.HostnameError](err)
	_, invalid := errors.AsType[x509.CertificateInvalidError](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	switch {
	case mentions(err, refusedTLS):
		return DatabaseFault{"the database offers no TLS: turn it on there, or set sslmode=disable in EHS_DATABASE_URL", true}
	case unknownCA:
		return DatabaseFault{"the database's TLS certificate is not trusted: name its CA's file as sslrootcert in EHS_DATABASE_URL", true}
	case otherName:
		return DatabaseFault{"the database's TLS certificate is for another host: use that name in EHS_DATABASE_URL, or sslmode=verify-ca", true}
	case invalid:
		return DatabaseFault{"the database's TLS certificate has expired, or is not valid", false}
	case mentions(err, "remote error: tls:"):
		return DatabaseFault{"the database refuses the TLS handshake: check sslcert and sslkey in EHS_DATABASE_URL", false}
	case mentions(err, "channel binding", "require_auth"):
		return DatabaseFault{"the database cannot sign in as channel_binding or require_auth in EHS_DATABASE_URL demand", false}
	case mentions(err, "ValidateConnect"):
		return DatabaseFault{"no host of the database is in the role that EHS_DATABASE_URL asks for, as during a failover", false}
	case unresolved:
		return DatabaseFault{"the database's host name is not found: check it in EHS_DATABASE_URL", false}
	}
	return DatabaseFault{}
}

// ofAnswer judges a server's refusal to connect. PgBouncer gives one code to all of its own, so their words count too.
func ofAnswer(answer *pgconn.PgError, rotates bool) DatabaseFault {
	switch code := answer.Code; {
	case mentions(answer, "server login has been failing"):
		return DatabaseFault{"the connection pooler cannot reach the database", false}
	case code == "28P01" || mentions(answer, "authentication failed", "no such user"):
		return DatabaseFault{"the database refuses the user or the password: check EHS_DATABASE_URL and EHS_DATABASE_PASSWORD, or their files", !rotates}
	case code == "28000":
		return DatabaseFault{"the database does not admit this user from here: check the user and sslmode in EHS_DATABASE_URL, and pg_hba.conf", !rotates}
	case code == "3D000" || mentions(answer, "no such database"):
		return DatabaseFault{"the database does not exist: unless it is being restored, create it or correct its name in EHS_DATABASE_URL", false}
	case code == "42501":
		return DatabaseFault{"the user has no right to connect to the database, or to set a parameter of EHS_DATABASE_URL: grant it", true}
	case slices.Contains([]string{"42704", "42601", "42602", "22023", "55P02"}, code) || mentions(answer, "unsupported startup parameter"):
		return DatabaseFault{"the database refuses a parameter of EHS_DATABASE_URL: correct or remove it", true}
	case code == "53300":
		return DatabaseFault{"the database has no connection left", false}
	}
	return DatabaseFault{"the database takes no connections now, as while it starts, stops or recovers", false}
}

func ofStatement(answer *pgconn.PgError) DatabaseFault {
	switch answer.Code {
	case "42501", "3F000":
		return DatabaseFault{"the database's user has no right to the schema or its tables: grant it, or set EHS_DATABASE_SCHEMA", true}
	case "25006":
		return DatabaseFault{"the database is read-only: unless a failover is under way, name the primary in EHS_DATABASE_URL", false}
	}
	return DatabaseFault{}
}
