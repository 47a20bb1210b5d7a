package jobs

import (
	"strings"
	"testing"
	"time"
)

func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{
		"10s", "@every 1d", "@every -1s", "@daily", "0 40 0 * * *", "*/0 * * * *", "0 0 30 2 *",
		"TZ=UTC", "TZ=UTC\t", "CRON_TZ=UTC 0 1 * * MON-FRI", ", * * * *",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		schedule, err := ParseSchedule(spec)
		if now := time.Now(); err == nil && !schedule.Next(now).After(now) {
			t.Errorf("%q is next due at %v", spec, schedule.Next(now))
		} else if err != nil && !strings.Contains(err.Error(), "is not a schedule") {
			t.Errorf("%q: %v", spec, err)
		}
	})
}
