package text

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
)

// loosely writes s as a person might: in capitals, between spaces.
func loosely(s string) string {
	return " " + strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII {
			return unicode.ToUpper(r)
		}
		return r
	}, s) + "\t"
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{
		"30s", "1h30m", "180D", "2 hours", "P1DT2H", "P1M", "1.5d", "106751d23h", "106752d", "-1s", "1d-1h", "0", "1d5",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		d, err := Duration(s)
		if loose, errLoose := Duration(loosely(s)); loose != d || (err == nil) != (errLoose == nil) {
			t.Errorf("%q is %v, but %v in capitals", s, d, loose)
		}
		if again, errAgain := Duration(d.String()); d < 0 || errAgain != nil || again != d {
			t.Errorf("%q is %v, which reads as %v, %v", s, d, again, errAgain)
		}
	})
}

func FuzzTime(f *testing.F) {
	for _, seed := range []string{
		"1700000000000", "253402300799999", "2026-03-01T14:30:00Z", "2026-03-01 14:30:00.5 +0100", "2026-03-01t14:30+01:00[Europe/Zurich]",
		"9999-12-31T23:59:59-01:00", "0000-01-01T00:00:00+01:00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got, known := Time(s)
		written, err := got.MarshalText() // as the API does
		if again, _ := Time(string(written)); err != nil || !again.Equal(got) || got.Location() != time.UTC || !known && !got.IsZero() {
			t.Errorf("%q is %v, which is written as %q, %v", s, got, written, err)
		}
	})
}

func FuzzScalars(f *testing.F) {
	for _, seed := range []string{
		"", "Yes", "off", "+7", "1_000", "99999999999999999999", "1.5", "20 %", "1e999", "NaN", "-0", "a, b;c\u00a0d",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		b, err := Bool(s)
		if loose, errLoose := Bool(loosely(s)); loose != b || (err == nil) != (errLoose == nil) {
			t.Errorf("Bool(%q) differs in capitals", s)
		}
		count, errCount := Count(s)
		if again, err := Count(strconv.Itoa(count)); err != nil || again != count {
			t.Errorf("Count(%q) = %d", s, count)
		}
		if n, _ := Number(s); !(n >= 0 && n <= math.MaxFloat64) || errCount == nil && n != float64(count) {
			t.Errorf("Number(%q) = %v", s, n)
		}
		if items := List(s); slices.Contains(items, "") || !slices.Equal(List(strings.Join(items, " , ")), items) {
			t.Errorf("List(%q) = %q", s, items)
		}
	})
}
