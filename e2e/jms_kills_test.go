package e2e

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// With -large and -v, this gives the figures in docs/jms.md.
func TestJMSThroughKills(t *testing.T) {
	t.Parallel()
	total, kills := 4000, 2
	if *large {
		total, kills = 100_000, 8
	}
	broker, err := servers.StartArtemis("artemis", t.TempDir(), "kills")
	ok(t, err)
	t.Cleanup(broker.Kill)
	s := &jmsSystem{newSystem(t), broker, "kills", startJMSClient(t, broker, 0)}
	s.client("send", "kills.orders", "expiring", fmt.Sprint(total))
	await(t, "all to expire", func() bool { return s.depth("kills.dead") == fmt.Sprint(total) })

	var in instance
	var peak int
	restart := func() {
		if in.Process != nil {
			peak = max(peak, in.peakMiB(t))
			in.Stop(syscall.SIGKILL)
		}
		in = s.system.serve(s.settings()...)
	}
	// kill takes turns between the service and the broker, while the count goes from a start to near the total.
	kill := func(start int, count func() int) {
		for i := range kills {
			await(t, "progress", func() bool { return count() > start+(total-start)*i/(kills+1) })
			if i%2 == 0 {
				restart()
			} else {
				broker.Kill()
				ok(t, broker.Start())
			}
		}
	}
	stored := func() int { return s.count() }
	restart()
	await(t, "the first", func() bool { return stored() > 0 })
	began, first := time.Now(), stored()
	await(t, "a quarter", func() bool { return stored() > total/4 })
	t.Logf("intake before the first kill: %.0f a second", float64(stored()-first)/time.Since(began).Seconds())
	kill(total/4, stored)
	await(t, "the error queue to be empty", func() bool { return s.depth("kills.dead") == "0" })
	s.same("stored", stored(), total)

	in.send(t, http.MethodPost, "/operations?code=EXPIRED", `{"action": "resend", "rate": 0, "guarded": false}`, nil)
	resent := func() int { return s.count(persistence.Is(persistence.State, errorstate.PermanentRetried)) }
	if *large { // a killed sender's leases take a minute to end
		kill(0, resent)
	}
	await(t, "all to be resent", func() bool { return resent() == total })
	client := startJMSClient(t, broker, 1<<20) // the first has lost its connection
	s.same("reposted", client("drain", "kills.orders", fmt.Sprint(total)), fmt.Sprint(total, " different, 0 repeated"))
	t.Logf("at most %d MiB were resident", max(peak, in.peakMiB(t)))

	const big, limitMiB = 600, 150_000_000 >> 20
	s.stop(in)
	client("send", "kills.dead", "long-noise", fmt.Sprint(big))
	in = s.system.serve(s.settings()...)
	await(t, "the large ones", func() bool { return stored() == total+big })
	peak = in.peakMiB(t)
	t.Logf("with %d dead letters of 300 KB: %d MiB", big, peak)
	if peak >= limitMiB {
		t.Errorf("want less than %d MiB", limitMiB)
	}
}
