package database

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var errUnreadable = errors.New("it cannot be read: write postgres://user:password@host:5432/database?name=value&name=value or " +
	"a JDBC URL, and percent-encode special characters in the password, as in %25 for % and %26 for &")

var (
	// urlStart also matches the prefixes of wrapping drivers, such as jdbc:aws-wrapper:.
	urlStart   = regexp.MustCompile(`(?i)^(jdbc[a-z:-]*:)?postgres(?:ql)?://`)
	queryStart = regexp.MustCompile(`\?(?:\w+&)*([\w.]+)=`)
	hostList   = regexp.MustCompile(`^(?:(?:\[[^\]]*\]|[\pL\w.%-]*)(?::\d*)?(?:,|$))*$`)
	keyword    = regexp.MustCompile(`(?s)^\s*([\w.]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:\\.|\S)*))`)
	escaped    = regexp.MustCompile(`(?s)\\(.)`)
	// misplaced finds a password that a wrong separator has made part of another value.
	misplaced = regexp.MustCompile(`(?i)(password|pwd)\s*=|[\r\n]`)
)

// Address is a parsed PostgreSQL URL.
type Address struct {
	*pgx.ConnConfig
	// Schema is the first that currentSchema names.
	Schema string
}

// IsPostgresURL reports whether the text is meant for PostgreSQL.
func IsPostgresURL(text string) bool {
	return urlStart.MatchString(unquote(text)) || keyword.MatchString(unquote(text))
}

func unquote(text string) string {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : n-1]
	}
	return text
}

// ParsePostgresURL reads an address. A user or a password that is given replaces its own. No error quotes a password.
func ParsePostgresURL(text, user, password string) (Address, error) {
	parts, err := split(unquote(text))
	if err != nil {
		return Address{}, err
	}
	settings, schema, err := parts.translate()
	if err != nil {
		return Address{}, err
	}
	if user != "" {
		settings.Set("user", user)
	}
	config, err := pgx.ParseConfig("postgres://" + parts.hosts + "/?" + strings.ReplaceAll(settings.Encode(), "+", "%20"))
	if refusal, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		refusal.ConnString = ""
		reason := strings.TrimPrefix(refusal.Error(), "cannot parse ``: ")
		return Address{}, fmt.Errorf("check its parameters and the files they name: %s", reason)
	} else if err != nil {
		return Address{}, errUnreadable
	}
	config.Password = cmp.Or(password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	return Address{config, schema}, nil
}

// parts are an address, split and decoded.
type parts struct {
	// driver is JDBC's prefix, if any.
	driver string
	hosts  string
	// parameters are in their order, and begin with what a URL has before its query.
	parameters []parameter
}

type parameter struct {
	name, value string
	// afterPassword means that it may be the rest of a password that holds the separator.
	afterPassword bool
}

func split(text string) (p parts, err error) {
	if start := urlStart.FindStringSubmatch(text); start != nil {
		p.driver = strings.ToLower(start[1])
		err = p.readURL(text[len(start[0]):])
	} else {
		err = p.readKeywords(text)
	}
	if err != nil || strings.Contains(text, "\x00") || slices.ContainsFunc(p.parameters, func(given parameter) bool {
		return !isPassword(given.name) && misplaced.MatchString(given.value)
	}) {
		return p, errUnreadable
	}
	return p, nil
}

func isPassword(name string) bool { return strings.HasSuffix(strings.ToLower(name), "password") }

func (p *parts) readKeywords(text string) error {
	for afterPassword := false; text != ""; {
		match := keyword.FindStringSubmatch(text)
		if match == nil {
			return errUnreadable
		}
		p.parameters = append(p.parameters, parameter{match[1], escaped.ReplaceAllString(match[2]+match[3], "$1"), afterPassword})
		text, afterPassword = text[len(match[0]):], afterPassword || isPassword(match[1])
	}
	return nil
}

func (p *parts) readURL(text string) error {
	// A password may hold any character, so it runs to the last @ before the query.
	head := beforeQuery(text)
	at := strings.LastIndex(head, "@")
	user, password, _ := strings.Cut(head[:max(at, 0)], ":")
	if strings.Contains(user, "/") {
		at, user, password = -1, "", ""
	}
	location, query, _ := strings.Cut(text[at+1:], "?")
	hosts, database, hasPath := strings.Cut(location, "/")
	// What seems a password with a / may be a port and a path that has an @ in it.
	if !hostList.MatchString(hosts) || strings.Contains(password, "/") && (!hasPath || misplaced.MatchString(password)) {
		return errUnreadable
	}
	p.hosts = hosts
	for _, part := range [][2]string{{"user", user}, {"password", password}, {"dbname", database}} {
		value, err := url.PathUnescape(part[1])
		if err != nil {
			return err
		}
		if value != "" {
			p.parameters = append(p.parameters, parameter{name: part[0], value: value})
		}
	}
	return p.readQuery(query)
}

// beforeQuery cuts the text at ?name=. Before the first /, an unknown name with an @ after it is part of the password.
func beforeQuery(text string) string {
	authority, _, _ := strings.Cut(text, "/")
	for _, match := range queryStart.FindAllStringSubmatchIndex(text, -1) {
		if match[0] > strings.LastIndex(authority, "@") || known(text[match[2]:match[3]]) {
			return text[:match[0]]
		}
	}
	return text
}

func (p *parts) readQuery(query string) error {
	if p.driver != "" {
		query = strings.ReplaceAll(query, "+", "%20")
	}
	afterPassword := false
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, raw, _ := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(raw)
		// An @ in an unknown parameter is more likely the end of a password that holds a question mark.
		if err != nil || strings.Contains(pair, "@") && !known(name) {
			return errUnreadable
		}
		p.parameters = append(p.parameters, parameter{name, value, afterPassword})
		afterPassword = afterPassword || isPassword(name)
	}
	return nil
}
