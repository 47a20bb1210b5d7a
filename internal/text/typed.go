package text

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

var days = regexp.MustCompile(`^([0-9.]+)(?:days?|d)(.*)$`)

var unitWords = strings.NewReplacer("seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h")

// Duration reads "30s", "1h30m", "1d", "180D", "2 hours" and ISO 8601's "PT30S". It is never negative.
func Duration(s string) (time.Duration, error) {
	invalid := fmt.Errorf("%q is not a duration: write a number and a unit, such as 30s, 5m, 2h or 1d", s)
	s = unitWords.Replace(strings.ToLower(strings.Join(strings.Fields(s), "")))
	if iso, found := strings.CutPrefix(s, "p"); found {
		date, clock, _ := strings.Cut(iso, "t")
		if date != "" && !strings.HasSuffix(date, "d") { // P1M is a month
			return 0, invalid
		}
		s = date + clock
	}
	var whole float64
	if match := days.FindStringSubmatch(s); match != nil {
		n, err := strconv.ParseFloat(match[1], 64)
		if err != nil {
			return 0, invalid
		}
		whole, s = n*float64(24*time.Hour), "0s"+match[2]
	}
	rest, err := time.ParseDuration(s)
	if err != nil || rest < 0 || whole+float64(rest) >= math.MaxInt64 {
		return 0, invalid
	}
	return time.Duration(whole) + rest, nil
}

// List splits at commas, semicolons and white space, and drops empty items.
func List(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

// Keyword returns a name in upper case and without separators, for comparing.
func Keyword(s string) string {
	return strings.ToUpper(strings.NewReplacer("-", "", "_", "", " ", "").Replace(s))
}

// Bool reads true, yes, on and 1, and their opposites, in any letter case.
func Bool(s string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(s)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", s)
}

// Count reads a whole number that is not negative.
func Count(s string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(s))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%q is not a count: write a whole number without separators", s)
	}
	return n, nil
}

// Bytes reads a size, such as 96MiB, 500 MB or 1.5Gi. A number without a unit counts bytes.
func Bytes(s string) (int, error) {
	size := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(s)), "b")
	digits := strings.TrimRight(size, "kmgi")
	unit := map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}[size[len(digits):]]
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if n *= unit; err == nil && n >= 1 && n < math.MaxInt {
		return int(n), nil
	}
	return 0, fmt.Errorf("%q is not a size: write it as 96MiB or 1GiB", s)
}

// Number reads a decimal number that is not negative, or a percentage as its share.
func Number(s string) (float64, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(s), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number: write it with a decimal point, such as 1.5", s)
	}
	if percent {
		n /= 100
	}
	return n, nil
}

// Time reads epoch milliseconds, or an RFC 3339 time in its common spellings. It needs a zone.
func Time(s string) (time.Time, bool) {
	if millis, err := strconv.ParseInt(s, 10, 64); err == nil && millis >= 0 && millis < 253402300800000 { // the year 10000
		return time.UnixMilli(millis).UTC(), true
	}
	s, _, _ = strings.Cut(strings.ToUpper(s), "[") // Java appends the zone's name
	if len(s) > 10 && s[10] == ' ' {
		s = s[:10] + "T" + s[11:]
	}
	// A space before the zone is needless, or is a plus that a URL did not escape.
	s = strings.NewReplacer(" +", "+", " -", "-", " Z", "Z", " ", "+").Replace(s)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, s); err == nil && t.UTC().Year() >= 0 && t.UTC().Year() <= 9999 { // JSON allows only these
			return t.UTC(), true
		}
	}
	return time.Time{}, false
}
