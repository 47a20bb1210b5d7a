package text

import (
	"slices"
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
	const day = 24 * time.Hour
	for s, want := range map[string]time.Duration{
		"30s": 30 * time.Second, " 30 S ": 30 * time.Second, "PT30S": 30 * time.Second, "1d": day, "180D": 180 * day, "P180D": 180 * day,
		"1.5d": 36 * time.Hour, "1d 12h": 36 * time.Hour, "P1DT12H": 36 * time.Hour, "2 days": 2 * day,
		"5 min": 5 * time.Minute, "250ms": 250 * time.Millisecond,
	} {
		if got, err := Duration(s); got != want || err != nil {
			t.Errorf("%q: got %s and %v, want %s", s, got, err, want)
		}
	}
	for _, s := range []string{"", "30", "-1s", "1,5h", "P1M", "1d-1h", "1d5", "999999d", "1..2d", "soon"} {
		if got, err := Duration(s); err == nil {
			t.Errorf("%q was read as %s", s, got)
		}
	}
}

func TestList(t *testing.T) {
	if got := List(" a,b , c;d\r\n,, e,"); !slices.Equal(got, []string{"a", "b", "c", "d", "e"}) {
		t.Errorf("got %q", got)
	}
}

func TestSizesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]int{
		"192MiB": 192 << 20, " 500 mb ": 500e6, "1.5Gi": 3 << 29, "64M": 64e6, "1000": 1000,
		"": 0, "MiB": 0, "0": 0, "-1GB": 0, "1TB": 0, "5 km": 0, "NaN": 0, "1e30": 0,
	} {
		if got, err := Bytes(typed); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d and %v", typed, got, err)
		}
	}
}
