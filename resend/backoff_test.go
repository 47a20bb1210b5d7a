package resend_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/resend"
)

func TestDefaults(t *testing.T) {
	for retries, full := range map[int]time.Duration{0: 30 * time.Second, 1: time.Minute, 11: 61440 * time.Second, 14: 24 * time.Hour} {
		seen := map[time.Duration]bool{}
		for range 100 {
			d := resend.Backoff{}.Decide(t.Context(), errorstate.Error{Retries: retries})
			if !d.Resend || d.Delay > full || d.Delay < full*8/10 {
				t.Fatalf("after %d retries: %+v, want a little under %s", retries, d, full)
			}
			seen[d.Delay] = true
		}
		if len(seen) == 1 {
			t.Errorf("after %d retries: no jitter", retries)
		}
	}
	if d := (resend.Backoff{}).Decide(t.Context(), errorstate.Error{Retries: 15}); d.Resend {
		t.Errorf("a 16th retry: %+v", d)
	}
}

func TestManyRetriesNeitherOverflowNorOvershoot(t *testing.T) {
	for _, limit := range []int{300, 20_000} {
		for _, maxDelay := range []time.Duration{24 * time.Hour, math.MaxInt64} {
			backoff := resend.Backoff{Policy: resend.Policy{MaxRetries: limit, MaxDelay: maxDelay}}
			for _, retries := range []int{0, 63, 64, 299, 300, 310, 10_000} {
				d := backoff.Decide(t.Context(), errorstate.Error{Retries: retries})
				if d.Resend != (retries < limit) || d.Resend && (d.Delay <= 0 || d.Delay > maxDelay) {
					t.Errorf("limit %d, after %d retries: %+v", limit, retries, d)
				}
			}
		}
	}
}

func TestTheFirstMatchingRuleWinsAndInherits(t *testing.T) {
	backoff := resend.Backoff{
		Policy: resend.Policy{Delay: time.Second, Factor: 3, Jitter: resend.None},
		Rules: []resend.Rule{
			{Service: "billing", Code: "bank*", Policy: resend.Policy{Delay: time.Minute}},
			{Topic: "audit.*", Policy: resend.Policy{MaxRetries: resend.None}},
		},
	}
	for in, want := range map[[3]string]resend.Decision{
		{"Billing", "audit.log", "BANK/DOWN"}: {Resend: true, Delay: 3 * time.Minute},
		{"billing", "audit.log", "OTHER"}:     {},
		{"mail", "orders", "BANK/DOWN"}:       {Resend: true, Delay: 3 * time.Second},
	} {
		e := errorstate.Error{Retries: 1, Failure: errorstate.Failure{Service: in[0], Code: in[2]}}
		e.Event.Topic = in[1]
		if got := backoff.Decide(t.Context(), e); got != want {
			t.Errorf("%v: got %+v, want %+v", in, got, want)
		}
	}
}

func TestValidateNamesEveryProblem(t *testing.T) {
	err := resend.Backoff{
		Policy: resend.Policy{Delay: time.Hour, MaxDelay: time.Second, Factor: 0.5, Jitter: 1},
		Rules:  []resend.Rule{{Topic: "[", Policy: resend.Policy{MaxRetries: -2}}},
	}.Validate()
	for _, want := range []string{"max delay is 1s", "factor is 0.5", "jitter is 1", `rule 1: "["`, "rule 1: max retries is -2"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}
