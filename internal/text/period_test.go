package text

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestParsePeriod(t *testing.T) {
	now := time.Date(2026, 12, 28, 23, 30, 0, 0, time.UTC)
	for typed, want := range map[string]string{
		"2026-12-28 9:30 [Europe/Zurich]":     "2026-12-28T08:30:00Z 1m0s",
		" 28.12.2026,  9.30 [Europe/Zurich] ": "2026-12-28T08:30:00Z 1m0s",
		"2026/12/28 9:30 pm [Europe/Zurich]":  "2026-12-28T20:30:00Z 1m0s",
		"2026-12-28 12:05 AM utc":             "2026-12-28T00:05:00Z 1m0s",
		"2026-12-28t09:30:15z":                "2026-12-28T09:30:15Z 1s",
		"2026-12-28T09:30:15.25-0500":         "2026-12-28T14:30:15.25Z 10ms",
		"2026-12-28T09:30:00 01:00":           "2026-12-28T08:30:00Z 1s",
		"2026-12-28T09:30+01:00 [Asia/Tokyo]": "2026-12-28T08:30:00Z 1m0s",
		"14:30 [Europe/Zurich]":               "2026-12-29T13:30:00Z 1m0s",
		"2026-3-29 [Europe/Zurich]":           "2026-03-28T23:00:00Z 23h0m0s",
		"2026-10-25 02:30 [Europe/Zurich]":    "2026-10-25T00:30:00Z 1h1m0s",
		"2026-03-29 02:30 [Europe/Zurich]":    "the clocks skip",
		"2026-02-30 [Europe/Zurich]":          "no such day",
		"2026-13-01Z":                         "no such day",
		"2026-12-28 24:10Z":                   "no such time",
		"2026-12-28 9:30+25:00":               "no such offset",
		"2026-12-28 9:30":                     "names no zone",
		"2026-12-28 14 [Europe/Zurich]":       "no time",
		"2026-12-28 9:30 [Mars]":              "zone is unknown",
		"03/04/2026 9:30 [Europe/Zurich]":     "either way",
		"9:30-11:00 [Europe/Zurich]":          "reads as a range",
		"yesterday":                           "no time",
		"":                                    "no time",
	} {
		period, err := ParsePeriod(typed, now)
		got := fmt.Sprint(period.First.Format(time.RFC3339Nano), " ", period.Last.Sub(period.First)+1)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}
