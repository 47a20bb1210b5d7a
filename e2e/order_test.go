package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/e2e/servers"
	"github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// update is one that the consumer has applied. Its offset and time are those of its record, which may be a resend.
type update struct{ number, offset, millis int64 }

// updateRun sends numbered updates of random keys to two consumers, of which 5% fail for a while.
type updateRun struct {
	*system
	updates, keys int
	settings      []string
	in            instance
	consume       func() *servers.Process
	client        sarama.Client
	applied       string
	// last is each key's last number.
	last map[string]int64
}

func startUpdates(t *testing.T, orderTopic bool, settings ...string) *updateRun {
	r := &updateRun{system: newSystem(t), updates: 3000, keys: 200, applied: filepath.Join(t.TempDir(), "applied")}
	if *large {
		r.updates, r.keys = 100_000, 1000
	}
	var err error
	r.client, err = sarama.NewClient([]string{kafka.Addr}, nil)
	ok(t, err)
	t.Cleanup(func() { _ = r.client.Close() })
	program, order := filepath.Join(t.TempDir(), "updates"), ""
	ok(t, servers.Build(t.Context(), ".", program, "./updates"))
	if orderTopic {
		order = r.name + "-order"
		compacted := map[string]*string{"cleanup.policy": new("compact")}
		ok(t, r.admin.CreateTopic(order, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1, ConfigEntries: compacted}, false))
	}
	r.consume = func() *servers.Process {
		cmd := exec.Command(program, kafka.Addr, r.orders, r.errorTopic, order, r.applied)
		process, err := servers.Start(cmd, filepath.Join(t.TempDir(), "log"), func() error { return nil })
		ok(t, err)
		t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
		return process
	}
	r.settings = append(settings, "EHS_RESEND_DELAY=300ms", "EHS_RESEND_MAX_DELAY=1s", "EHS_SETTLE_TIME=500ms", "EHS_HOLD=false",
		"EHS_SCHEDULE_RESEND=250ms", "EHS_SCHEDULE_OUTCOMES=500ms")
	r.in = r.serve(r.settings...)
	return r
}

// run sends an update of each key about once a second. It kills a consumer twice on the way and, at the large size, the service too.
// It calls meanwhile every second, and returns once nothing is left to resend.
func (r *updateRun) run(meanwhile func()) {
	consumers := []*servers.Process{r.consume(), r.consume()}
	client, random := franz(r.T), rand.New(rand.NewPCG(1, 2))
	r.last = map[string]int64{}
	pace := time.NewTicker(time.Second / 20)
	defer pace.Stop()
	for i := range r.updates {
		key := random.IntN(r.keys)
		name := fmt.Sprint("key-", key)
		r.last[name]++
		var failsUntil int64
		if random.IntN(20) == 0 {
			failsUntil = time.Now().Add(time.Duration(300+random.IntN(2000)) * time.Millisecond).UnixMilli()
		}
		value := fmt.Append(nil, r.last[name], failsUntil)
		client.Produce(r.Context(), &kgo.Record{Topic: r.orders, Partition: int32(key % 2), Key: []byte(name), Value: value}, nil)
		if i%(r.keys/20) == 0 {
			ok(r, client.Flush(r.Context()))
			<-pace.C
		}
		if i%r.keys == 0 {
			meanwhile()
		}
		switch fifth := r.updates / 5; {
		case i == 2*fifth || i == 4*fifth:
			consumers[0].Stop(syscall.SIGKILL)
			consumers = append(consumers[1:], r.consume())
		case *large && (i == fifth || i == 3*fifth):
			r.in.Stop(syscall.SIGKILL)
			r.in = r.serve(r.settings...)
		}
	}
	ok(r, client.Flush(r.Context()))
	defer r.logIfStuck()
	for left := r.unfinished(); left > 0; left = r.unfinished() {
		await(r, "progress", func() bool { meanwhile(); return r.unfinished() != left })
	}
}

// unfinished counts the records that the consumers or the service have not committed, and the errors that are not done with.
func (r *updateRun) unfinished() int64 {
	lag := func(group, topic string) (n int64) {
		commits, err := r.admin.ListConsumerGroupOffsets(group, map[string][]int32{topic: {0, 1}})
		ok(r, err)
		for partition := range int32(2) {
			end, err := r.client.GetOffset(topic, partition, sarama.OffsetNewest)
			ok(r, err)
			n += end - max(commits.GetBlock(topic, partition).Offset, 0)
		}
		return n
	}
	return lag(r.orders+"-billing", r.orders) + lag(r.name+"-error-handling-service", r.errorTopic) +
		r.count(notDoneWith())
}

func notDoneWith() p.Condition {
	return p.Any(p.Is(p.State, errorstate.StatesWhere(errorstate.State.Unresolved)...), p.Is(p.Outcome, errorstate.OutcomeWaiting))
}

func (r *updateRun) logIfStuck() {
	errs, err := r.store.Find(r.Context(), p.Query{Filter: p.Filter{notDoneWith()}, OrderBy: p.FirstOffset, Limit: 10})
	ok(r, err)
	for _, e := range errs {
		r.Logf("left: %s of key %s, first at %d, due %v, %+v, %q, %+v",
			e.State, e.Keys.RecordKey, e.FirstOffset, e.DueAt, e.Setback, e.Escalation, e.Resend)
	}
}

func (r *updateRun) count(conditions ...p.Condition) int64 {
	tallies, err := r.store.Count(r.Context(), p.CountQuery{Filter: conditions})
	ok(r, err)
	return tallies[0].Count
}

func (r *updateRun) byKey() map[string][]update {
	content, err := os.ReadFile(r.applied)
	ok(r, err)
	applied := map[string][]update{}
	for line := range strings.Lines(string(content)) {
		var key string
		var u update
		_, err := fmt.Sscan(line, &key, &u.number, &u.offset, &u.millis)
		ok(r, err)
		applied[key] = append(applied[key], u)
	}
	return applied
}

func TestAConsumerWithAnOrderTopicSeesEachKeyInOrderThroughKills(t *testing.T) {
	t.Parallel()
	r := startUpdates(t, true)
	r.run(func() {
		open, err := r.store.Find(t.Context(), p.Query{Filter: p.Filter{p.Is(p.State, errorstate.StatesWhere(errorstate.State.Open)...)}})
		if err != nil || len(open) > 0 {
			t.Fatalf("these need an operator: %+v, %v", open, err)
		}
	})
	applied, repeats := r.byKey(), 0
	for key, last := range r.last {
		var highest, latest int64
		for _, u := range applied[key] {
			if u.number > highest+1 {
				t.Errorf("%s got %d after %d", key, u.number, highest)
			}
			highest, latest = max(highest, u.number), u.number
		}
		if latest != last {
			t.Errorf("%s ends on %d of %d", key, latest, last)
		}
		repeats += len(applied[key]) - int(last)
	}
	waited := r.count(p.Is(p.Code, errorstate.CodeWaiting))
	if waited == 0 {
		t.Error("no message has waited")
	}
	t.Logf("%d updates: %d failures, %d reports of waiting, %d repeats", r.updates, r.count()-waited, waited, repeats)
}

func TestAResendUndoesANewerUpdateOnlyIfThatCameAfterTheCheck(t *testing.T) {
	t.Parallel()
	r := startUpdates(t, false, "EHS_SERVICES=service=billing ordered=true")
	r.run(func() { // an operator, without whom each key would stop at its first overtaken error
		if r.count(p.From(p.OvertakenBy, 1), p.Is(p.State, errorstate.StatesWhere(errorstate.State.Open)...)) > 0 {
			r.in.send(t, http.MethodPost, "/operations?overtaken=true", `{"action": "close", "reason": "overtaken"}`, nil)
		}
	})
	resent, err := r.store.Find(t.Context(), p.Query{Filter: p.Filter{p.Is(p.State, errorstate.TemporaryRetried)}, Content: true})
	ok(t, err)
	applied, undone, widest := r.byKey(), 0, int64(0)
	for _, e := range resent {
		var number int64
		_, err := fmt.Sscan(string(e.Event.Value), &number)
		ok(t, err)
		updates := applied[string(e.Event.Key)]
		// A newer update that failed once and was applied when it was delivered again has its own resend to come.
		newer := slices.IndexFunc(updates, func(u update) bool {
			return u.number > number && u.offset < e.Resend.Offset &&
				r.count(p.Is(p.RecordKey, e.Keys.RecordKey), p.Is(p.FirstOffset, u.offset)) == 0
		})
		if newer < 0 || !slices.ContainsFunc(updates, func(u update) bool { return u.offset == e.Resend.Offset }) {
			continue
		}
		undone, widest = undone+1, max(widest, e.Resend.Timestamp.UnixMilli()-updates[newer].millis)
		// The check comes only after the error's delay, so it must see what was written before the error was stored.
		if time.UnixMilli(updates[newer].millis).Before(e.CreatedAt) {
			t.Errorf("the resend of %s %d undid %+v, which was there before its error", e.Event.Key, number, updates[newer])
		}
	}
	endsOlder := 0
	for _, updates := range applied {
		if slices.ContainsFunc(updates, func(u update) bool { return u.number > updates[len(updates)-1].number }) {
			endsOlder++
		}
	}
	overtaken := r.count(p.From(p.OvertakenBy, 1))
	if endsOlder > undone || overtaken == 0 || len(resent) == 0 {
		t.Errorf("%d keys end on an older value, but %d resends fell into the window", endsOlder, undone)
	}
	t.Logf("%d updates: %d overtaken, %d resends, of which %d undid an update that came at most %d ms before them; %d keys end older",
		r.updates, overtaken, len(resent), undone, widest, endsOlder)
}
