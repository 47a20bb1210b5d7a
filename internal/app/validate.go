package app

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/persistence/postgres"
)

var plainPath = regexp.MustCompile(`^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*$`)

// problems collects what is wrong, each under the setting and the option that change it.
type problems []error

func (p *problems) add(where string, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			p.add(where, err)
		}
	} else if err != nil {
		*p = append(*p, fmt.Errorf("%s: %w", where, err))
	}
}

func (p *problems) unless(ok bool, where, format string, args ...any) {
	if !ok {
		p.add(where, fmt.Errorf(format, args...))
	}
}

// Validate returns every problem, one to a line. It opens nothing but the files that are named.
func (c *Config) Validate() error {
	p := problems(slices.Clone(c.Problems))
	p.unless(c.System != "", "EHS_SYSTEM (WithSystem)", "name the business system, such as shop")
	p.unless(c.System == "" || broker.CheckTopicName(c.System) == nil, "EHS_SYSTEM (WithSystem)", "%q may hold only letters, digits, dots, _ and -", c.System)
	c.validateAccess(&p)
	c.validateKafka(&p)
	c.validateIntake(&p)
	c.validateResends(&p)
	c.validateTasks(&p)
	p = append(p, c.ValidateDatabase())
	c.validateHTTP(&p)
	if strategy, ok := c.Strategy.(interface{ Validate() error }); ok {
		p.add("EHS_RESEND_* (WithResendingStrategy)", strategy.Validate())
	}
	for _, schedule := range [][2]string{
		{"RESEND", c.Schedules.Resend}, {"OUTCOMES", c.Schedules.Outcomes}, {"TASKS", c.Schedules.Tasks}, {"OPERATIONS", c.Schedules.Operations},
		{"HOUSEKEEPING", c.Schedules.Housekeeping}, {"GAUGES", c.Schedules.Gauges},
	} {
		_, err := jobs.ParseSchedule(schedule[1])
		p.add("EHS_SCHEDULE_"+schedule[0]+" (WithSchedules)", err)
	}
	p.unless(c.StallTime > 0, "EHS_STALL_TIME (WithStallTime)", "%s is not positive", c.StallTime)
	p.unless(c.Retention > 0, "EHS_RETENTION (WithRetention)", "%s is not positive", c.Retention)
	p.unless(c.ShutdownTimeout > 0, "EHS_SHUTDOWN_TIMEOUT (WithShutdownTimeout)", "%s is not positive", c.ShutdownTimeout)
	return errors.Join(p...)
}

func (c *Config) validateHTTP(p *problems) {
	for _, addr := range [][2]string{{"EHS_HTTP_ADDR", c.HTTP.Addr}, {"EHS_PROBE_ADDR", c.HTTP.ProbeAddr}} {
		_, _, err := net.SplitHostPort(addr[1])
		p.unless(addr[1] == "" || err == nil, addr[0]+" (WithHTTP)", "%q is not host:port or :port", addr[1])
	}
	p.unless(plainPath.MatchString(c.HTTP.BasePath), "EHS_HTTP_BASE_PATH (WithHTTP)", "%q is not a plain path, such as /error-handling", c.HTTP.BasePath)
	p.unless(c.HTTP.ProbeAddr != c.HTTP.Addr, "EHS_PROBE_ADDR (WithHTTP)", "it is the main address: name another, or leave it out")
	public, err := url.Parse(c.HTTP.PublicURL)
	p.unless(err == nil && isWebURL(c.HTTP.PublicURL) && plainPath.MatchString(public.Path) && public.RawQuery == "" && public.User == nil,
		"EHS_PUBLIC_URL (WithHTTP)", "write it as https://host/path, without a user or a query")
	for _, link := range [][3]string{{"EHS_LOG_URL (WithLogURL)", c.LogURL, "{traceId}"}, {"EHS_TICKET_URL (WithTicketURL)", c.TicketURL, "{ticket}"}} {
		p.unless(link[1] == "" || isWebURL(link[1]) && strings.Contains(link[1], link[2]), link[0], "write an http or https URL that holds %s", link[2])
	}
	p.unless(c.SearchTime > 0, "EHS_SEARCH_TIME (WithSearchTime)", "%s is not positive", c.SearchTime)
}

func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// ValidateDatabase returns the problems of the database settings alone.
func (c *Config) ValidateDatabase() error {
	if c.Store != nil {
		return nil
	}
	var p problems
	_, urlErr := input.ReadSecret("", c.Database.URLFile)
	_, passwordErr := input.ReadSecret("", c.Database.PasswordFile)
	p.add("EHS_DATABASE_URL_FILE (WithDatabase)", urlErr)
	p.add("EHS_DATABASE_PASSWORD_FILE (WithDatabase)", passwordErr)
	if len(p) == 0 {
		_, err := c.driver()
		p.add("EHS_DATABASE_URL (WithDatabase)", err)
	}
	p.unless(c.Database.PoolSize >= 0, "EHS_DATABASE_POOL_SIZE (WithDatabase)", "%d is not positive", c.Database.PoolSize)
	return errors.Join(p...)
}

// OpenStore returns the user's Store or opens the database's, and says how to let go of it.
func (c *Config) OpenStore() (store persistence.Store, release func(), err error) {
	if c.Store != nil {
		return c.Store, func() {}, nil
	}
	open, err := c.driver()
	if err != nil {
		return nil, nil, err
	}
	store, err = open(c.Database)
	return store, func() { _ = store.Close() }, err
}

func (c *Config) driver() (Driver, error) {
	location, err := input.ReadSecret(c.Database.URL, c.Database.URLFile)
	if err != nil {
		return nil, err
	}
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(location)), ":")
	if driver, found := c.Drivers[scheme]; found {
		return driver, nil
	}
	switch {
	case database.IsPostgresURL(location):
		// Opening connects to nothing, and checks the rest of the URL.
		store, err := postgres.Open(c.Database)
		if err != nil {
			return nil, err
		}
		return postgres.Open, store.Close()
	case scheme == "sqlite":
		return nil, errors.New(`this program has no SQLite: add ehs.WithDatabaseDriver("sqlite", sqlite.Open)`)
	}
	var other string
	if _, linked := c.Drivers["sqlite"]; linked {
		other = " or sqlite:PATH"
	}
	return nil, fmt.Errorf("write postgres://user:password@host/database%s", other)
}
