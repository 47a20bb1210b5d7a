package database

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// These lists are in lower case.
var (
	// passed are libpq's and pgx's parameters, and the server's settings that URLs often hold.
	passed = strings.Fields(`host port dbname database user password passfile service servicefile options application_name connect_timeout
		sslmode sslrootcert sslcert sslkey sslpassword sslcertmode sslnegotiation sslsni channel_binding require_auth krbsrvname krbspn
		target_session_attrs min_protocol_version max_protocol_version statement_cache_capacity description_cache_capacity
		default_query_exec_mode search_path timezone client_encoding statement_timeout lock_timeout idle_in_transaction_session_timeout`)
	// renamed are JDBC's names for some of them.
	renamed = map[string]string{
		"username": "user", "applicationname": "application_name", "connecttimeout": "connect_timeout", "channelbinding": "channel_binding",
	}
	// translated have a case of their own in translate.
	translated = strings.Fields("currentschema schema ssl sslfactory targetservertype socketfactory")
	// ignored only tune JDBC's driver, or a pool. The server would refuse them.
	ignored = strings.Fields(`adaptivefetch adaptivefetchmaximum adaptivefetchminimum allowencodingchanges assumeminserverversion autosave
		binarytransfer binarytransferdisable binarytransferenable cancelsignaltimeout characterencoding charset cleanupsavepoints
		databasemetadatacachefields databasemetadatacachefieldsmib defaultrowfetchsize disablecolumnsanitiser escapesyntaxcallmode
		groupstartupparameters hideunprivilegedobjects hostrecheckseconds loadbalancehosts loggerfile loggerlevel logintimeout loglevel
		logservererrordetail logunclosedconnections maxresultbuffer preferquerymode preparedstatementcachequeries
		preparedstatementcachesizemib preparethreshold protocolversion readonly readonlymode receivebuffersize rewritebatchedinserts
		sendbuffersize servertimezone sockettimeout sslresponsetimeout stringtype tcpkeepalive tcpnodelay unknownlength useunicode
		pgbouncer pool_max_conns pool_min_conns keepalives keepalives_idle keepalives_interval keepalives_count`)
)

func known(name string) bool {
	name = strings.ToLower(name)
	return renamed[name] != "" || slices.Contains(slices.Concat(passed, translated, ignored), name)
}

// translate returns the parameters as pgx knows them, and the schema.
func (p parts) translate() (settings url.Values, schema string, err error) {
	settings, special := url.Values{}, map[string]string{}
	for _, given := range p.parameters {
		name, value := strings.ToLower(given.name), given.value
		if !isPassword(name) {
			value = strings.TrimSpace(value)
		}
		name = cmp.Or(renamed[name], name)
		switch {
		case name == "sslmode":
			settings.Set(name, strings.ToLower(value))
		case name == "database":
			settings.Set("dbname", value)
		case slices.Contains(passed, name):
			settings.Set(name, value)
		case slices.Contains(translated, name):
			special[name] = cmp.Or(value, map[string]string{"ssl": "true"}[name])
		case slices.Contains(ignored, name), p.driver != "" && p.driver != "jdbc:": // a wrapping driver has parameters of its own
		case given.afterPassword:
			return nil, "", errors.New("an unknown parameter follows the password: " +
				"if it is part of the password, percent-encode or quote that; otherwise remove it, or put the password last")
		case p.driver != "":
			return nil, "", fmt.Errorf("the parameter %q is unknown: correct or remove it", given.name)
		default:
			settings.Set(given.name, value) // the server takes it as a setting, or refuses it
		}
	}
	if special["socketfactory"] != "" {
		return nil, "", errors.New("socketFactory needs Java: remove it, and name the host of the database or of its proxy")
	}
	if target := strings.ToLower(special["targetservertype"]); target == "primary" || target == "master" {
		settings.Set("target_session_attrs", "read-write")
	}
	if mode := p.sslMode(special); mode != "" && !settings.Has("sslmode") {
		settings.Set("sslmode", mode)
	}
	schema, _, _ = strings.Cut(cmp.Or(special["currentschema"], special["schema"]), ",")
	return settings, strings.TrimSpace(schema), nil
}

// sslMode returns what the parameter ssl stands for. JDBC checks the server's certificate then, and libpq does not.
func (p parts) sslMode(special map[string]string) string {
	switch ssl := strings.ToLower(special["ssl"]); {
	case ssl == "" || ssl == "false" || ssl == "0":
		return ""
	case p.driver == "" || strings.HasSuffix(special["sslfactory"], "NonValidatingFactory"):
		return "require"
	}
	return "verify-full"
}
