package jobs

import (
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/ehs/ehs/internal/text"
)

// ParseSchedule reads an interval such as "10s", or a cron expression with or without seconds.
func ParseSchedule(spec string) (cron.Schedule, error) {
	if d, err := text.Duration(strings.TrimPrefix(strings.TrimSpace(spec), "@every")); err == nil && d >= time.Millisecond {
		return every(d), nil
	}
	parser := cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	// The parser panics on a zone with nothing after it.
	if len(strings.Fields(spec)) > 1 || !strings.Contains(spec, "TZ=") {
		if schedule, err := parser.Parse(strings.Join(strings.Fields(spec), " ")); err == nil && !schedule.Next(time.Now()).IsZero() {
			return schedule, nil
		}
	}
	return nil, fmt.Errorf(`%q is not a schedule: use an interval such as "10s", or a cron expression such as "0 40 0 * * *"`, spec)
}

// every ticks at multiples of its interval, so that all instances tick together and the lock picks one.
type every time.Duration

func (e every) Next(t time.Time) time.Time { return t.Truncate(time.Duration(e)).Add(time.Duration(e)) }
