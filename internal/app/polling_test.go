package app

import (
	"fmt"
	"strings"
	"testing"
)

func TestPollErrorStrategyAsPeopleTypeIt(t *testing.T) {
	for value, want := range map[string]string{
		"": "Retry", "Discard": "Discard", `" STOP "`: "Stop", "re-connect": "Reconnect", "bridge": "Bridge", "ERROR_HANDLER": "Bridge", "skip": "write retry, reconnect",
	} {
		var c Config
		c.ReadEnv([]string{"EHS_POLL_ERROR_STRATEGY=" + value})
		c.fillPollingDefaults()
		if got := fmt.Sprintf("%T %v", c.PollErrors, c.Problems); !strings.Contains(got, want) || (len(c.Problems) > 0) != (value == "skip") {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
	}
}
