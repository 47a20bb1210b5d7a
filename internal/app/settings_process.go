package app

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/text"
)

const leastBudget = 16 << 20

type processConfig struct {
	HTTP              HTTP
	NoServer          bool
	LogURL, TicketURL string
	SearchTime        time.Duration
	MemoryBudget      int
	Schedules         Schedules
	ShutdownTimeout   time.Duration
	Now               func() time.Time
	Logger            *zap.Logger

	// logLevel is used unless an option has given a Logger.
	logLevel zapcore.Level
}

// HTTP mirrors ehs.HTTP.
type HTTP struct{ Addr, BasePath, PublicURL, ProbeAddr string }

// Schedules mirrors ehs.Schedules.
type Schedules struct{ Resend, Outcomes, Tasks, Operations, Housekeeping, Gauges string }

func (c *Config) processSettings() []setting {
	h, every := &c.HTTP, &c.Schedules
	return slices.Concat(section{name: "http", option: "WithHTTP"}.of([]setting{
		{name: "HTTP_ADDR", value: address(&h.Addr), def: "127.0.0.1:8080", help: "The address to listen on. In a container, use `:8080`."},
		{name: "PUBLIC_URL", value: verbatim(&h.PublicURL), defText: "the listening address", check: h.checkPublicURL,
			help: "Where operators reach the service. Links, redirects and cookies use it."},
		{name: "HTTP_BASE_PATH", value: verbatim(&h.BasePath), defText: "the public URL's path", check: h.checkBasePath,
			help: "The prefix of every route. Routes answer with and without it, so an ingress may strip it or not. " +
				"If yours strips a prefix that is also a route, such as `/errors`, set this to `/`."},
		{name: "PROBE_ADDR", value: address(&h.ProbeAddr),
			check: func(k checker) {
				k.require(h.ProbeAddr != h.Addr, "it is the main address: name another, or leave it out")
			},
			help: "Moves `/healthz`, `/readyz`, `/metrics` and `/actuator` to an address of their own"},
		{name: "LOG_URL", value: linkTemplate(&c.LogURL, "{traceId}"), option: "WithLogURL",
			help: "Links an error to your logs. `{traceId}` stands for its trace id."},
		{name: "TICKET_URL", value: linkTemplate(&c.TicketURL, "{ticket}"), option: "WithTicketURL",
			help: "Links a problem to its ticket. `{ticket}` stands for the ticket's number."},
		{name: "SEARCH_TIME", value: duration(&c.SearchTime), def: "5s", option: "WithSearchTime",
			help: "How long one page of a search in texts, payloads or stack traces may take"},
		{name: "MEMORY_BUDGET", value: parsed(&c.MemoryBudget, text.Bytes), def: "96MiB", option: "WithMemoryBudget",
			check: func(k checker) {
				k.require(c.MemoryBudget >= leastBudget, "%d bytes are too few: give at least %dMiB", c.MemoryBudget, leastBudget>>20)
			},
			help: "The [memory for work in progress](limits.md#memory). Give the process twice as much, plus 160 MiB."},
		{name: "SHUTDOWN_TIMEOUT", value: duration(&c.ShutdownTimeout), def: "20s", option: "WithShutdownTimeout",
			help: "How long the service may take to finish its work when it is stopped"},
		{name: "LOG_LEVEL", value: parsed(&c.logLevel, logLevel), def: "info", option: "WithLogger", help: "`info`, `warn` or `error`"},
	}), section{name: "jobs", option: "WithSchedules"}.of([]setting{
		{name: "SCHEDULE_RESEND", value: schedule(&every.Resend), def: "1s", help: "Sends all resends that are due"},
		{name: "SCHEDULE_OUTCOMES", value: schedule(&every.Outcomes), def: "1s",
			help: "Watches the consumers of resends, and reviews the holds"},
		{name: "SCHEDULE_TASKS", value: schedule(&every.Tasks), def: "1s", help: "Creates and closes tasks"},
		{name: "SCHEDULE_OPERATIONS", value: schedule(&every.Operations), def: "1s", help: "Carries out bulk actions"},
		{name: "SCHEDULE_HOUSEKEEPING", value: schedule(&every.Housekeeping), def: "1h", help: "Deletes expired errors"},
		{name: "SCHEDULE_GAUGES", value: schedule(&every.Gauges), def: "15s", help: "Samples the gauges"},
	}))
}

func address(target *string) value {
	v := parsed(target, func(s string) (string, error) {
		if _, err := text.Count(s); err == nil {
			return "", fmt.Errorf("%q names no host: write 127.0.0.1:%[1]s, or :%[1]s for every interface", s)
		}
		return s, nil
	})
	v.checkKind = func(k checker) {
		_, _, err := net.SplitHostPort(*target)
		k.require(*target == "" || err == nil, "%q is not host:port or :port", *target)
	}
	return v
}

func linkTemplate(target *string, placeholder string) value {
	v := verbatim(target)
	v.checkKind = func(k checker) {
		valid := isWebURL(*target) && strings.Contains(*target, placeholder)
		k.require(*target == "" || valid, "write an http or https URL that holds %s", placeholder)
	}
	return v
}

func schedule(target *string) value {
	v := verbatim(target)
	v.checkKind = func(k checker) {
		_, err := jobs.ParseSchedule(*target)
		k.add(err)
	}
	return v
}

func logLevel(s string) (level zapcore.Level, _ error) {
	if level.UnmarshalText([]byte(strings.ToLower(s))) != nil {
		return level, fmt.Errorf("%q is not a level: write info, warn or error", s)
	}
	return level, nil
}

// complete derives the base path and the public URL from each other and from the address.
func (h *HTTP) complete() {
	if public, err := url.Parse(h.PublicURL); err == nil {
		h.BasePath = cmp.Or(h.BasePath, public.Path)
	}
	h.BasePath = strings.TrimSuffix("/"+strings.Trim(h.BasePath, "/ "), "/")
	if h.PublicURL == "" {
		host := strings.TrimPrefix(strings.TrimPrefix(h.Addr, "0.0.0.0"), "[::]")
		if strings.HasPrefix(host, ":") {
			host = "localhost" + host
		}
		h.PublicURL = "http://" + host
	}
	h.PublicURL = strings.TrimRight(h.PublicURL, "/")
	if public, err := url.Parse(h.PublicURL); err == nil && public.Path == "" {
		h.PublicURL += h.BasePath
	}
}

var plainPath = regexp.MustCompile(`^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*$`)

func (h *HTTP) checkBasePath(k checker) {
	k.require(plainPath.MatchString(h.BasePath), "%q is not a plain path, such as /error-handling", h.BasePath)
}

func (h *HTTP) checkPublicURL(k checker) {
	public, err := url.Parse(h.PublicURL)
	k.require(err == nil && isWebURL(h.PublicURL) && plainPath.MatchString(public.Path) && public.RawQuery == "" && public.User == nil,
		"write it as https://host/path, without a user or a query")
}
