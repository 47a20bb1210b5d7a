package app

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ehs/ehs/internal/input"
)

// setting reads one variable's value into its field.
type setting func(value string) error

func (c *Config) settings() map[string]setting {
	all := map[string]setting{
		"SYSTEM":            word(&c.System),
		"PREVIOUS_SYSTEM":   word(&c.PreviousSystem),
		"SERVICE_NAME":      word(&c.ServiceName),
		"DEAD_LETTER_TOPIC": word(&c.DeadLetterTopic),
		"ALLOWED_TOPICS":    list(&c.AllowedTopics),

		"KAFKA_CLUSTER_NAME": word(&c.ClusterName),
		"OTHER_CLUSTERS":     c.addClusters,

		"DATABASE_URL":           word(&c.Database.URL),
		"DATABASE_URL_FILE":      word(&c.Database.URLFile),
		"DATABASE_PASSWORD":      verbatim(&c.Database.Password),
		"DATABASE_PASSWORD_FILE": word(&c.Database.PasswordFile),
		"DATABASE_SCHEMA":        word(&c.Database.Schema),
		"DATABASE_POOL_SIZE":     parsed(&c.Database.PoolSize, input.Count),
		"DATABASE_MIGRATE":       parsed(&c.SkipMigration, not),
		"RETENTION":              parsed(&c.Retention, positive),

		"RESEND_RULES":          parsed(&c.Backoff.Rules, resendRules),
		"SCHEDULE_RESEND":       word(&c.Schedules.Resend),
		"SCHEDULE_OUTCOMES":     word(&c.Schedules.Outcomes),
		"SCHEDULE_TASKS":        word(&c.Schedules.Tasks),
		"SCHEDULE_OPERATIONS":   word(&c.Schedules.Operations),
		"SCHEDULE_HOUSEKEEPING": word(&c.Schedules.Housekeeping),
		"SCHEDULE_GAUGES":       word(&c.Schedules.Gauges),

		"HTTP_ADDR":        parsed(&c.HTTP.Addr, address),
		"HTTP_BASE_PATH":   word(&c.HTTP.BasePath),
		"PUBLIC_URL":       word(&c.HTTP.PublicURL),
		"PROBE_ADDR":       parsed(&c.HTTP.ProbeAddr, address),
		"LOG_URL":          word(&c.LogURL),
		"TICKET_URL":       word(&c.TicketURL),
		"SEARCH_TIME":      parsed(&c.SearchTime, positive),
		"SHUTDOWN_TIMEOUT": parsed(&c.ShutdownTimeout, positive),
		"LOG_LEVEL":        c.setLogLevel,
	}
	for name, set := range policySettings(&c.Backoff.Policy) {
		all["RESEND_"+name] = set
	}
	maps.Copy(all, c.accessSettings())
	maps.Copy(all, c.taskSettings())
	maps.Copy(all, c.intakeSettings())
	maps.Copy(all, c.pollingSettings())
	maps.Copy(all, c.resendSettings())
	maps.Copy(all, c.clusterSettings())
	for _, cluster := range c.OtherClusters {
		for name, set := range cluster.clusterSettings() {
			all[cluster.prefix()+name] = set
		}
	}
	return all
}

// ReadEnv applies the EHS_ variables among the NAME=value entries. A blank one counts as unset.
func (c *Config) ReadEnv(environment []string) {
	for _, entry := range environment { // it decides which other settings there are
		if variable, names, _ := strings.Cut(entry, "="); strings.EqualFold(strings.TrimSpace(variable), "EHS_OTHER_CLUSTERS") {
			_ = c.addClusters(names)
		}
	}
	settings, given := c.settings(), map[string]bool{}
	for _, entry := range slices.Sorted(slices.Values(environment)) {
		variable, value, _ := strings.Cut(entry, "=")
		name, ours := strings.CutPrefix(strings.ToUpper(strings.TrimSpace(variable)), "EHS_")
		if !ours || strings.TrimSpace(value) == "" {
			continue
		}
		set, known := settings[name]
		if !known {
			// No error, since Kubernetes injects names such as EHS_PORT.
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s is no setting and is ignored; the nearest is EHS_%s", variable, nearest(name, settings)))
		} else if err := set(value); err != nil {
			c.Problems = append(c.Problems, fmt.Errorf("%s: %w", variable, err))
		}
		given[name] = known
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if given[name] && given[name+"_FILE"] {
			c.Problems = append(c.Problems, fmt.Errorf("EHS_%[1]s and EHS_%[1]s_FILE: set only one of them", name))
		}
	}
}

func (c *Config) setLogLevel(value string) error {
	if c.LogLevel.UnmarshalText([]byte(strings.ToLower(bare(value)))) != nil {
		return fmt.Errorf("%q is not a level: write info, warn or error", value)
	}
	return nil
}

// bare drops the spaces, and the quotes that an env file passes on.
func bare(value string) string {
	value = strings.TrimSpace(value)
	if n := len(value); n >= 2 && value[0] == value[n-1] && strings.ContainsRune(`"'`, rune(value[0])) {
		return strings.TrimSpace(value[1 : n-1])
	}
	return value
}

func parsed[T any](field *T, parse func(string) (T, error)) setting {
	return func(value string) error {
		v, err := parse(bare(value))
		if err == nil {
			*field = v
		}
		return err
	}
}

func word(field *string) setting {
	return parsed(field, func(s string) (string, error) { return s, nil })
}

func list(field *[]string) setting {
	return parsed(field, func(s string) ([]string, error) { return input.List(s), nil })
}

// verbatim keeps spaces and quotes, which a password may hold.
func verbatim(field *string) setting {
	return func(value string) error {
		*field = strings.TrimRight(value, "\r\n")
		return nil
	}
}

func not(s string) (bool, error) {
	b, err := input.Bool(s)
	return !b, err
}

func positive(s string) (time.Duration, error) {
	d, err := input.Duration(s)
	if err == nil && d == 0 {
		err = fmt.Errorf("%q is too short: make it positive", s)
	}
	return d, err
}

func address(s string) (string, error) {
	if _, err := input.Count(s); err == nil {
		return "", fmt.Errorf("%q names no host: write 127.0.0.1:%[1]s, or :%[1]s for every interface", s)
	}
	return s, nil
}

func nearest(name string, settings map[string]setting) string {
	return slices.MinFunc(slices.Sorted(maps.Keys(settings)), func(a, b string) int { return distance(name, a) - distance(name, b) })
}

// distance counts the letters to insert and delete to turn a into b, so that a left-out word is near too.
// Deleting counts twice, since people shorten a name more often than they add to it.
func distance(a, b string) int {
	common := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			above := common[j+1]
			if common[j+1] = max(above, common[j]); a[i] == b[j] {
				common[j+1] = diagonal + 1
			}
			diagonal = above
		}
	}
	return 2*len(a) + len(b) - 3*common[len(b)]
}
