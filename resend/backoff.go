package resend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// None turns off Policy.MaxRetries or Policy.Jitter, whose zero means the default.
const None = -1

// Backoff is the default ResendingStrategy. The zero Backoff waits 30 seconds,
// doubles the wait up to a day, and gives up after 15 retries.
type Backoff struct {
	Policy
	// Rules are tried in order, and the first that matches overrides Policy.
	Rules []Rule
}

// Policy is an exponential back-off. A zero field takes its default.
type Policy struct {
	// Delay is the wait before the first resend. Default: 30 seconds.
	Delay time.Duration
	// MaxDelay caps the wait. Default: a day, or Delay if that is longer.
	MaxDelay time.Duration
	// Factor multiplies the wait after each retry. Default: 2.
	Factor float64
	// MaxRetries is the number of resends before an operator is asked. Default: 15.
	MaxRetries int
	// Jitter is the largest share by which a wait is shortened at random, so
	// that messages which failed together do not return together. Default: 0.2.
	Jitter float64
}

// Rule gives some errors a Policy of their own. Its zero fields are taken from the Backoff's.
type Rule struct {
	// Service, Topic and Code must all match, in any letter case. An empty one
	// matches everything, and * stands for any run of characters.
	Service, Topic, Code string
	Policy
}

// Decide implements ResendingStrategy.
func (b Backoff) Decide(_ context.Context, e errorstate.Error) Decision {
	p := b.Policy
	for _, rule := range b.Rules {
		if text.Matches(rule.Service, e.Failure.Service) && text.Matches(rule.Topic, e.Event.Topic) &&
			text.Matches(rule.Code, e.Failure.Code) {
			p = rule.or(p)
			break
		}
	}
	p = p.or(Policy{Delay: 30 * time.Second, MaxDelay: max(24*time.Hour, p.Delay), Factor: 2, MaxRetries: 15, Jitter: 0.2})
	if e.Retries >= p.MaxRetries {
		return Decision{}
	}
	delay := p.MaxDelay
	if grown := float64(p.Delay) * math.Pow(p.Factor, float64(e.Retries)); grown < float64(delay) {
		delay = time.Duration(grown)
	}
	jitter := time.Duration(float64(delay) * max(p.Jitter, 0) * rand.Float64()) //nolint:gosec // jitter needs no secure randomness
	return Decision{Resend: true, Delay: max(delay-jitter, 1)}
}

// Validate reports every field that is out of range. ehs.New calls it.
func (b Backoff) Validate() error {
	problems := b.problems("resend")
	for i, rule := range b.Rules {
		name := fmt.Sprintf("resend rule %d", i+1)
		problems = append(problems, rule.problems(name)...)
		for _, pattern := range []string{rule.Service, rule.Topic, rule.Code} {
			if _, err := path.Match(pattern, ""); err != nil {
				problems = append(problems, fmt.Errorf("%s: %q is not a pattern: use a name, with * for any characters", name, pattern))
			}
		}
	}
	return errors.Join(problems...)
}

func (p Policy) problems(name string) []error {
	var problems []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(name+": "+format, args...))
		}
	}
	check(p.Delay >= 0, "the delay is %s: make it positive", p.Delay)
	check(p.MaxDelay == 0 || p.MaxDelay >= max(p.Delay, 0), "the max delay is %s: make it at least the delay", p.MaxDelay)
	check(p.Factor == 0 || p.Factor >= 1, "the factor is %g: make it at least 1", p.Factor)
	check(p.MaxRetries >= None, "max retries is %d: make it positive, or resend.None", p.MaxRetries)
	check(p.Jitter == None || p.Jitter >= 0 && p.Jitter < 1, "the jitter is %g: make it a share below 1, or resend.None", p.Jitter)
	return problems
}

func (p Policy) or(fallback Policy) Policy {
	return Policy{
		Delay:      cmp.Or(p.Delay, fallback.Delay),
		MaxDelay:   cmp.Or(p.MaxDelay, fallback.MaxDelay),
		Factor:     cmp.Or(p.Factor, fallback.Factor),
		MaxRetries: cmp.Or(p.MaxRetries, fallback.MaxRetries),
		Jitter:     cmp.Or(p.Jitter, fallback.Jitter),
	}
}
