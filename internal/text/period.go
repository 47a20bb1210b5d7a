package text

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zones of its own
)

// Period is the stretch of time that a typed time names: 14:30 is a whole minute, and a date a whole day.
type Period struct{ First, Last time.Time }

var (
	yearFirst = regexp.MustCompile(`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)`)
	dayFirst  = regexp.MustCompile(`^(\d\d?)\. ?(\d\d?)\. ?(\d{4})`)
	eitherWay = regexp.MustCompile(`^\d\d?[-/]\d\d?[-/]\d{2,4}\b`)
	// A space before the offset can be a plus that a URL did not escape.
	clockAndOffset = regexp.MustCompile(
		`^(?:(\d\d?)[:.](\d\d)(?::(\d\d)([.,]\d{1,9})?)?(?: ?([AP]M))?)?(?: ?(Z|UTC)|(?: ?([+-])| )(\d\d):?(\d\d)?)?$`)
)

// ErrNoTime is returned for a text that does not have the form of a time.
var ErrNoTime = errors.New("it is no time")

// ParsePeriod reads a date, a time of today, or both. It needs an offset such as Z or +01:00, or a zone such as [Europe/Zurich].
func ParsePeriod(s string, now time.Time) (Period, error) {
	s, zoneName, _ := strings.Cut(strings.Join(strings.Fields(s), " "), "[")
	s = strings.ToUpper(strings.TrimSpace(s))
	var date []int
	if m := yearFirst.FindStringSubmatch(s); m != nil {
		date, s = numbers(m[1], m[2], m[3]), s[len(m[0]):]
	} else if m := dayFirst.FindStringSubmatch(s); m != nil {
		date, s = numbers(m[3], m[2], m[1]), s[len(m[0]):]
	} else if eitherWay.MatchString(s) {
		return Period{}, errors.New("its day and month could be read either way; write the year first, as in 2026-03-01")
	}
	m := clockAndOffset.FindStringSubmatch(strings.TrimLeft(s, "T, "))
	if m == nil || date == nil && m[1] == "" {
		return Period{}, ErrNoTime
	}
	if date == nil && m[7] == "-" {
		return Period{}, errors.New("it reads as a range; give its start and its end apart")
	}
	zone, err := zoneOf(m[6:], strings.TrimSpace(strings.TrimSuffix(zoneName, "]")))
	if err != nil {
		return Period{}, err
	}
	if date == nil {
		year, month, day := now.In(zone).Date()
		date = []int{year, int(month), day}
	}
	day := time.Date(date[0], time.Month(date[1]), date[2], 0, 0, 0, 0, time.UTC)
	if int(day.Month()) != date[1] || day.Day() != date[2] {
		return Period{}, errors.New("there is no such day")
	}
	if m[1] == "" {
		return Period{inZone(day, zone), inZone(day.AddDate(0, 0, 1), zone).Add(-time.Nanosecond)}, nil
	}
	sinceMidnight, length, err := timeOfDay(m[1:6])
	if err != nil {
		return Period{}, err
	}
	return periodAt(day.Add(sinceMidnight), length, zone)
}

// zoneOf takes the offset's parts, which count more than the zone's name.
func zoneOf(offset []string, name string) (*time.Location, error) {
	utc, sign, hours := offset[0], offset[1], offset[2]
	switch n := numbers(offset[2:]...); {
	case utc != "":
		return time.UTC, nil
	case n[0] > 14 || sign == "-" && n[0] > 12 || n[1] > 59:
		return nil, errors.New("there is no such offset")
	case sign == "-":
		return time.FixedZone("", -60*(60*n[0]+n[1])), nil
	case hours != "":
		return time.FixedZone("", 60*(60*n[0]+n[1])), nil
	case name == "":
		return nil, errors.New("it names no zone; end it with Z, an offset such as +01:00, or a name such as [Europe/Zurich]")
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, errors.New("its zone is unknown; write a name such as [Europe/Zurich]")
	}
	return zone, nil
}

// timeOfDay also returns the length of the last unit that is given.
func timeOfDay(parts []string) (sinceMidnight, length time.Duration, _ error) {
	n, fraction, half := numbers(parts[:3]...), parts[3], parts[4]
	if n[0] > 23 || n[1] > 59 || n[2] > 59 || half != "" && n[0] > 12 {
		return 0, 0, errors.New("there is no such time of day")
	}
	if half != "" {
		n[0] = n[0]%12 + map[string]int{"PM": 12}[half]
	}
	sinceMidnight, length = time.Duration(3600*n[0]+60*n[1]+n[2])*time.Second, time.Minute
	if parts[2] != "" {
		length = time.Second
	}
	for _, digit := range strings.TrimLeft(fraction, ".,") {
		length /= 10
		sinceMidnight += time.Duration(digit-'0') * length
	}
	return sinceMidnight, length, nil
}

// periodAt takes what a clock in the zone shows, as a time in UTC. Where clocks go back and show it twice, the period covers both.
func periodAt(shown time.Time, length time.Duration, zone *time.Location) (Period, error) {
	var matches []time.Time
	for _, shift := range []time.Duration{-time.Hour, 0, time.Hour} {
		t := inZone(shown, zone).Add(shift)
		if t.In(zone).Format(time.DateTime) == shown.Format(time.DateTime) {
			matches = append(matches, t)
		}
	}
	if len(matches) == 0 {
		return Period{}, errors.New("the clocks skip that time")
	}
	return Period{matches[0], matches[len(matches)-1].Add(length - time.Nanosecond)}, nil
}

func inZone(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone).UTC()
}

// numbers reads digits, and an empty text as 0.
func numbers(digits ...string) []int {
	n := make([]int, len(digits))
	for i, s := range digits {
		n[i], _ = strconv.Atoi(s)
	}
	return n
}
