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

// databaseFault is why a database cannot be used.
type databaseFault struct {
	// Cause quotes nothing, so it can be shown without sign-in. It is empty if the error says it best.
	Cause string
	// Permanent means that waiting cannot fix it.
	Permanent bool
}

// ExplainDatabaseError puts the cause before the error, which may be nil.
func ExplainDatabaseError(err error, c *Config) error {
	if cause := diagnoseDatabase(err, c).Cause; cause != "" {
		return fmt.Errorf("%s: %w", cause, err)
	}
	return err
}

// diagnoseDatabase classifies an error of a Store. An unknown error counts as temporary.
func diagnoseDatabase(err error, c *Config) databaseFault {
	if err == nil {
		return databaseFault{}
	}
	if errors.Is(err, errOtherSystem) || errors.Is(err, persistence.ErrIncompatible) || errors.Is(err, errors.ErrUnsupported) {
		return databaseFault{Permanent: true}
	}
	// A refused password may soon be replaced if it comes from a file, or if the Store is the user's own.
	passwordMayChange := c.Store != nil || c.Database.PasswordFile+c.Database.URLFile != ""
	if failed, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return connectFault(failed, passwordMayChange)
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return statementFault(answer)
	}
	// This compares texts, because SQLite's error type would link SQLite into every program.
	if mentions(err, "readonly database", "unable to open database file", "file is not a database") {
		return databaseFault{"the SQLite file cannot be written: " +
			"check the path in EHS_DATABASE_URL, and the rights to the file and its folder", true}
	}
	return databaseFault{}
}

func mentions(err error, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// connectFault classifies pgx's attempts, one for each address with and without TLS. If any may work later, the fault is temporary.
func connectFault(failed *pgconn.ConnectError, passwordMayChange bool) databaseFault {
	attempts := []error{failed.Unwrap()}
	if joined, ok := attempts[0].(interface{ Unwrap() []error }); ok {
		attempts = joined.Unwrap()
	}
	oneHost, needsTLS := true, failed.Config.TLSConfig != nil
	for _, other := range failed.Config.Fallbacks {
		oneHost = oneHost && other.Host == failed.Config.Host && other.Port == failed.Config.Port
		needsTLS = needsTLS && other.TLSConfig != nil
	}
	fault := databaseFault{Cause: "the database cannot be reached: check that it runs, and the host and port in EHS_DATABASE_URL"}
	temporary := false
	for _, attempt := range attempts {
		// A server often listens on only one of a name's addresses.
		if oneHost && errors.Is(attempt, syscall.ECONNREFUSED) || !needsTLS && mentions(attempt, refusedTLS) {
			continue
		}
		found := attemptFault(attempt, passwordMayChange)
		if found.Cause != "" {
			fault = found
		}
		temporary = temporary || !found.Permanent
	}
	fault.Permanent = fault.Permanent && !temporary
	return fault
}

// refusedTLS is an error of pgx that has no type.
const refusedTLS = "server refused TLS connection"

func attemptFault(err error, passwordMayChange bool) databaseFault {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusalFault(answer, passwordMayChange)
	}
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	_, otherName := errors.AsType[x509.HostnameError](err)
	_, invalid := errors.AsType[x509.CertificateInvalidError](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	switch {
	case mentions(err, refusedTLS):
		return databaseFault{"the database offers no TLS: turn it on there, or set sslmode=disable in EHS_DATABASE_URL", true}
	case unknownCA:
		return databaseFault{"the database's TLS certificate is not trusted: name its CA's file as sslrootcert in EHS_DATABASE_URL", true}
	case otherName:
		return databaseFault{"the database's TLS certificate is for another host: " +
			"use that name in EHS_DATABASE_URL, or sslmode=verify-ca", true}
	case invalid:
		return databaseFault{"the database's TLS certificate has expired, or is not valid", false}
	case mentions(err, "remote error: tls:"):
		return databaseFault{"the database refuses the TLS handshake: check sslcert and sslkey in EHS_DATABASE_URL", false}
	case mentions(err, "channel binding", "require_auth"):
		return databaseFault{"the database cannot sign in as channel_binding or require_auth in EHS_DATABASE_URL demand", false}
	case mentions(err, "ValidateConnect"):
		return databaseFault{"no host of the database is in the role that EHS_DATABASE_URL asks for, as during a failover", false}
	case unresolved:
		return databaseFault{"the database's host name is not found: check it in EHS_DATABASE_URL", false}
	}
	return databaseFault{}
}

// refusalFault classifies a server's refusal to connect. PgBouncer uses one code for all its errors, so the text counts too.
func refusalFault(answer *pgconn.PgError, passwordMayChange bool) databaseFault {
	switch code := answer.Code; {
	case mentions(answer, "server login has been failing"):
		return databaseFault{"the connection pooler cannot reach the database", false}
	case code == "28P01" || mentions(answer, "authentication failed", "no such user"):
		return databaseFault{"the database refuses the user or the password: " +
			"check EHS_DATABASE_URL and EHS_DATABASE_PASSWORD, or their files", !passwordMayChange}
	case code == "28000":
		return databaseFault{"the database does not admit this user from here: " +
			"check the user and sslmode in EHS_DATABASE_URL, and pg_hba.conf", !passwordMayChange}
	case code == "3D000" || mentions(answer, "no such database"):
		return databaseFault{"the database does not exist: " +
			"unless it is being restored, create it or correct its name in EHS_DATABASE_URL", false}
	case code == "42501":
		return databaseFault{"the user has no right to connect to the database, or to set a parameter of EHS_DATABASE_URL: grant it", true}
	case slices.Contains([]string{"42704", "42601", "42602", "22023", "55P02"}, code) || mentions(answer, "unsupported startup parameter"):
		return databaseFault{"the database refuses a parameter of EHS_DATABASE_URL: correct or remove it", true}
	case code == "53300":
		return databaseFault{"the database has no connection left", false}
	}
	return databaseFault{"the database takes no connections now, as while it starts, stops or recovers", false}
}

func statementFault(answer *pgconn.PgError) databaseFault {
	switch answer.Code {
	case "42501", "3F000":
		return databaseFault{"the database's user has no right to the schema or its tables: grant it, or set EHS_DATABASE_SCHEMA", true}
	case "25006":
		return databaseFault{"the database is read-only: unless a failover is under way, name the primary in EHS_DATABASE_URL", false}
	}
	return databaseFault{}
}
