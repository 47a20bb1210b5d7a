package app

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

// Config is the whole set-up of a service. The options in package ehs describe the fields.
type Config struct {
	System, PreviousSystem, ServiceName string

	// Cluster is the main one, which has the dead letter topic.
	Cluster
	OtherClusters   []*Cluster
	SaramaHook      func(*sarama.Config)
	DeadLetterTopic string
	AllowedTopics   []string

	Database      persistence.Config
	Drivers       map[string]Driver
	Store         persistence.Store
	Locks         persistence.LockProvider
	SkipMigration bool
	Retention     time.Duration

	Backoff  resend.Backoff
	Strategy resend.ResendingStrategy
	Resends
	Intake
	Polling
	Tasks

	Schedules Schedules
	HTTP      HTTP
	NoServer  bool

	Access
	LogURL, TicketURL string
	SearchTime        time.Duration

	ShutdownTimeout time.Duration
	Now             func() time.Time
	Logger          *zap.Logger
	LogLevel        zap.AtomicLevel

	// Problems and Warnings are what reading the environment found.
	Problems []error
	Warnings []string
}

// The default names are the system's, in lower case, with these after it.
const (
	ServiceNameSuffix = "-error-handling-service"
	ErrorTopicSuffix  = "-messageprocessing-failed"
)

// Driver opens the Store for one kind of database URL.
type Driver = func(persistence.Config) (persistence.Store, error)

// Schedules mirrors ehs.Schedules.
type Schedules struct{ Resend, Outcomes, Tasks, Operations, Housekeeping, Gauges string }

// HTTP mirrors ehs.HTTP.
type HTTP struct{ Addr, BasePath, PublicURL, ProbeAddr string }

// FillDefaults gives every unset field its default.
func (c *Config) FillDefaults() {
	c.System, c.PreviousSystem = strings.TrimSpace(c.System), strings.TrimSpace(c.PreviousSystem)
	prefix := strings.ToLower(c.System)
	c.ServiceName = cmp.Or(c.ServiceName, prefix+ServiceNameSuffix)
	c.fillClusterDefaults(prefix)
	c.DeadLetterTopic = cmp.Or(c.DeadLetterTopic, prefix+"-messageprocessing-deadletter")

	c.Retention = cmp.Or(c.Retention, 180*24*time.Hour)
	c.ShutdownTimeout = cmp.Or(c.ShutdownTimeout, 20*time.Second)
	c.Schedules = Schedules{
		Resend: cmp.Or(c.Schedules.Resend, "1s"), Outcomes: cmp.Or(c.Schedules.Outcomes, "1s"), Tasks: cmp.Or(c.Schedules.Tasks, "1s"), Operations: cmp.Or(c.Schedules.Operations, "1s"),
		Housekeeping: cmp.Or(c.Schedules.Housekeeping, "1h"), Gauges: cmp.Or(c.Schedules.Gauges, "15s"),
	}
	c.HTTP.fillDefaults()
	c.SearchTime = cmp.Or(c.SearchTime, 5*time.Second)
	if c.Redactor == nil && len(c.RedactRules.Fields)+len(c.RedactRules.Patterns) > 0 {
		var err error
		if c.Redactor, err = redact.New(c.RedactRules); err != nil {
			c.Problems = append(c.Problems, fmt.Errorf("EHS_REDACT_*: %w", err))
		}
	}
	if c.Strategy == nil {
		c.Strategy = c.Backoff
	}
	c.fillPollingDefaults()
	c.fillResendDefaults()
	c.fillTaskDefaults()
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Logger == nil {
		c.Logger = jobs.DefaultLogger().WithOptions(zap.IncreaseLevel(c.LogLevel))
	}
}

func (h *HTTP) fillDefaults() {
	h.Addr = cmp.Or(h.Addr, "127.0.0.1:8080")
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

func distinct(names []string) []string {
	var once []string
	for _, name := range names {
		if !slices.Contains(once, name) {
			once = append(once, name)
		}
	}
	return once
}
