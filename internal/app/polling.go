package app

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/internal/input"
)

// Polling is the set-up for when intake cannot fetch.
type Polling struct {
	PollErrors pollerror.Strategy
	StallTime  time.Duration
}

func (c *Polling) pollingSettings() map[string]setting {
	return map[string]setting{
		"POLL_ERROR_STRATEGY": parsed(&c.PollErrors, pollErrorStrategy),
		"STALL_TIME":          parsed(&c.StallTime, positive),
	}
}

func (c *Polling) fillPollingDefaults() {
	if c.PollErrors == nil {
		c.PollErrors = pollerror.Retry{}
	}
	c.StallTime = cmp.Or(c.StallTime, 2*time.Minute)
}

func pollErrorStrategy(s string) (pollerror.Strategy, error) {
	strategy, known := map[string]pollerror.Strategy{
		"retry": pollerror.Retry{}, "reconnect": pollerror.Reconnect{}, "stop": pollerror.Stop{}, "discard": pollerror.Discard{},
		"bridge": pollerror.Bridge{}, "errorhandler": pollerror.Bridge{}, // Camel's name for it
	}[strings.ToLower(input.Keyword(s))]
	if !known {
		return nil, fmt.Errorf("%q is no strategy: write retry, reconnect, stop, discard or bridge", s)
	}
	return strategy, nil
}
