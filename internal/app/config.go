package app

import (
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ehs/ehs/internal/jobs"
)

// Config is all that the options and the environment have set.
// Each embedded struct is in a settings_*.go file, beside the declarations of its settings.
type Config struct {
	systemConfig
	kafkaConfig
	jmsConfig
	databaseConfig
	intakeConfig
	resendConfig
	taskConfig
	accessConfig
	processConfig

	// Warnings name what was given but is ignored.
	Warnings []string
	// errs are the mistakes that were found while reading and completing the settings.
	errs []error
}

// settings returns every declaration, bound to c's fields. Those of the further clusters come last.
func (c *Config) settings() []setting {
	boundTo := func(cluster *Cluster) []setting {
		return slices.Concat(
			c.systemSettings(cluster), c.kafkaSettings(cluster), cluster.registrySettings(), c.databaseSettings(), c.intakeSettings(),
			c.jmsSettings(), c.resendSettings(), c.taskSettings(), c.accessSettings(), c.jeapSettings(), c.processSettings(),
		)
	}
	all := boundTo(&c.Cluster)
	for _, cluster := range c.otherClusters {
		for _, s := range boundTo(cluster) {
			if s.perCluster {
				all = append(all, s.forCluster(cluster.prefix()))
			}
		}
	}
	return all
}

// NewConfig applies the options in order, and then the defaults.
func NewConfig(options ...Option) *Config {
	// A first pass finds the clusters' names, because they decide which variables exist.
	first, c := &Config{}, &Config{}
	first.apply(options)
	c.addClustersOf(first)
	c.apply(options)
	c.applyDefaults()
	return c
}

// applyDefaults fills the unset fields, and builds the parts that the settings describe.
func (c *Config) applyDefaults() {
	c.System, c.PreviousSystem = strings.TrimSpace(c.System), strings.TrimSpace(c.PreviousSystem)
	for _, s := range c.settings() {
		if s.def != "" && !s.isSet() {
			c.checker(s.name, s.option).add(s.parse(strings.ReplaceAll(s.def, "<system>", strings.ToLower(c.System))))
		}
	}
	c.completeClusters()
	c.completeTasks()
	c.completeRedactor()
	c.HTTP.complete()
	if c.Strategy == nil {
		c.Strategy = c.backoff
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Logger == nil {
		c.Logger = jobs.DefaultLogger().WithOptions(zap.IncreaseLevel(c.logLevel))
	}
}

// Validate returns every mistake, one to a line. It opens nothing but the files that are named.
func (c *Config) Validate() error { return c.validate(c.settings()) }

// ValidateDatabase is Validate for a command that needs only the database.
func (c *Config) ValidateDatabase() error { return c.validate(c.databaseSettings()) }

func (c *Config) validate(settings []setting) error {
	errs := slices.Clone(c.errs)
	for _, s := range settings {
		for _, check := range []func(checker){s.checkKind, s.check} {
			if check != nil {
				check(checker{name: s.name, option: s.option, errs: &errs})
			}
		}
	}
	return errors.Join(errs...)
}

// checker reports the mistakes that are found before Validate runs.
func (c *Config) checker(name, option string) checker {
	return checker{name: name, option: option, errs: &c.errs}
}
