package remote

import (
	"net/http"
	"strconv"
	"testing"
	"time"
)

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range []string{
		"", "120", "0.5", "-1", "NaN", "Inf", "1e300", "Fri, 31 Dec 9999 23:59:59 GMT", "2026-03-01T14:30Z", "0000-01-01T00:00:00Z",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		wait, asked := retryAfter(http.Header{"Retry-After": {value}})
		if !asked && wait != 0 {
			t.Errorf("%q asks for nothing, but gives %v", value, wait)
		}
		if _, err := strconv.ParseFloat(value, 64); err == nil && (wait < 0 || wait > maxWait) {
			t.Errorf("%q gives %v", value, wait)
		}
		seconds, err := strconv.ParseUint(value, 10, 32)
		if err == nil && (!asked || wait != min(time.Duration(seconds)*time.Second, maxWait)) {
			t.Errorf("%q gives %v, %t", value, wait, asked)
		}
	})
}
