package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/consumer/pollerror"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
)

// proxiedService is a business service behind a proxy. It records its gaps and the calls to its strategy.
type proxiedService struct {
	*inbox
	proxy
	strategy pollerror.Strategy
	config   consumer.Config

	notes sync.Mutex
	noted []string
}

func (w *world) proxiedService(name, topic string, strategy pollerror.Strategy) *proxiedService {
	p := &proxiedService{inbox: failing(0), strategy: strategy}
	p.config = consumer.Config{
		Kafka: p.before(w.kafka()), Service: name, Group: w.group(name), Topics: []string{topic}, ErrorTopic: w.errorTopic, Logger: w.log,
		OnGap: func(g pollerror.Gap) { p.note("gap ", g.Cause, " ", g.Partition, g.From, g.To) },
	}
	if strategy != nil {
		p.config.PollErrors = p
	}
	return p
}

func (p *proxiedService) run(ctx context.Context) error { return consumer.Run(ctx, p.config, p.handle) }

func (p *proxiedService) Decide(ctx context.Context, err *pollerror.Error) pollerror.Decision {
	p.note("error ", err.Partition, err.Offset, err.Unreadable, err.Attempt)
	return p.strategy.Decide(ctx, err)
}

func (p *proxiedService) Reset(at pollerror.Position) { p.note("reset ", at.Partition, at.Offset) }

func (p *proxiedService) note(parts ...any) {
	p.notes.Lock()
	defer p.notes.Unlock()
	p.noted = append(p.noted, fmt.Sprint(parts...))
}

func (p *proxiedService) seen(prefix string) []string {
	p.notes.Lock()
	defer p.notes.Unlock()
	return slices.DeleteFunc(slices.Clone(p.noted), func(note string) bool { return !strings.HasPrefix(note, prefix) })
}

func (p *proxiedService) values(partition int32) []string {
	return valuesOf(slices.DeleteFunc(p.all(), func(r es.Record) bool { return r.Partition != partition }))
}

func (w *world) awaitNote(p *proxiedService, prefix string) {
	w.Helper()
	w.await(prefix, func() bool { return len(p.seen(prefix)) > 0 })
}

func (w *world) storedValues() (values []string) {
	for _, e := range w.errors() {
		if !e.Event.Incomplete {
			values = append(values, string(e.Event.Value))
		}
	}
	return slices.Sorted(slices.Values(values))
}

func (a api) awaitMetric(line string) {
	a.Helper()
	a.await("the metric "+line, func() bool {
		_, body := a.get(a.handler, "/metrics")
		return strings.Contains(body, line+"\n")
	})
}

func (a api) intake() operator.IntakeStatus { return ask[operator.IntakeStatus](a, "GET /intake", "") }

func (a api) losses() (losses []string) {
	for _, loss := range a.intake().Losses {
		losses = append(losses, fmt.Sprint(loss.Cause, " ", loss.Partition, loss.FirstOffset, loss.LastOffset, loss.Count))
	}
	return losses
}

func onlyDamagedBatchesAreSkipped(w *world) {
	orders := w.topic("orders", 2)
	plain, transactions := w.batcher(orders), w.batcher(orders, kgo.TransactionalID(w.system))
	plain.write(0, "a", "b")
	plain.write(0, "bad-crc", secret, secret) // 2 to 4
	plain.write(0, "c")
	plain.write(0, "bad-gzip") // 6
	transactions.transact(kgo.TryAbort, "aborted")
	transactions.transact(kgo.TryCommit, "d")
	plain.write(0, "bad-count", secret) // 11 and 12, after a marker
	plain.write(0, "e")
	plain.write(0, "cut-gzip") // 14, and no healthy record before the next
	plain.write(0, "bad-crc")
	plain.write(1, "x", "y")
	plain.write(1, "z")
	first, _ := w.serve()
	billing, mail := w.proxiedService("billing", orders, nil), w.proxiedService("mail", orders, pollerror.Discard{})
	w.background(billing.run)
	w.background(mail.run)
	for _, service := range []*proxiedService{billing, mail} {
		w.awaitCommitted(service.config.Group, orders)
		w.equal("handled", [][]string{service.values(0), service.values(1)}, [][]string{{"a", "b", "c", "d", "e"}, {"x", "y", "z"}})
		w.equal("gaps", service.seen("gap"),
			[]string{"gap unreadable 0 2 5", "gap unreadable 0 6 7", "gap unreadable 0 11 13", "gap unreadable 0 14 16"})
	}
	w.equal("asked about the healthy partition", mail.seen("error 1"), []string{})
	w.equal("lines in the log", w.logs.FilterMessageSnippet("skipped offsets 2 to 4 of topic "+orders).Len(), 2)

	// Only Bridge reports, and nobody can resend what it names.
	w.awaitIntake()
	var named []string
	for _, e := range w.awaitState(4, es.Permanent) {
		offsets, _, _ := strings.Cut(e.Failure.Message, " of topic "+orders)
		named = append(named, e.Failure.Service+" "+e.Failure.Code+" "+offsets)
		w.contains("a resend", first.expect(http.StatusConflict, "POST "+at(e, "/resend"), ""), "missing")
	}
	const prefix = "billing UNREADABLE_OFFSETS offsets "
	w.equal("reports", slices.Sorted(slices.Values(named)),
		[]string{prefix + "11 to 12", prefix + "14 to 15", prefix + "2 to 4", prefix + "6 to 6"})
	w.equal("records", w.ends(orders), []int64{16, 3})
}

func cutConnectionSkipsNothing(w *world) {
	orders := w.topic("orders", 1)
	w.batcher(orders).write(0, "cut-line", "a")
	service := w.proxiedService("billing", orders, pollerror.Discard{})
	w.background(service.run)
	w.awaitNote(service, "error 0 0 false 3")
	service.healed.Store(true)
	w.awaitCommitted(service.config.Group, orders)
	w.equal("handled, gaps and resets", [][]string{service.values(0), service.seen("gap"), service.seen("reset")},
		[][]string{{"cut-line", "a"}, {}, {"reset 0 1"}})
}

type panicking struct{ pollerror.Retry }

func (panicking) Decide(context.Context, *pollerror.Error) pollerror.Decision { panic(secret) }

func strategiesThatDoNotSkipLoseNothing(w *world) {
	orders := w.topic("orders", 1)
	batches := w.batcher(orders)
	batches.write(0, "a")
	batches.write(0, "bad-crc", "b")
	batches.write(0, "c")
	var healing atomic.Bool // if the damage ends while its extent is probed, the reported range is shorter
	refuse := func(_ context.Context, err *pollerror.Error) error {
		if !healing.Load() {
			w.equal("what the handler is told", []int64{err.Offset, err.End}, []int64{1, 3})
		}
		return errors.New("not now")
	}
	var services []*proxiedService
	for name, strategy := range map[string]pollerror.Strategy{
		"retry": pollerror.Retry{}, "reconnect": pollerror.Reconnect{MaxDelay: time.Millisecond},
		"bridge": pollerror.Bridge{Handler: refuse}, "panic": panicking{},
	} {
		services = append(services, w.proxiedService(name, orders, strategy))
		w.background(services[len(services)-1].run)
	}

	stopping := w.proxiedService("stop", orders, pollerror.Stop{})
	err, _ := errors.AsType[*pollerror.Error](stopping.run(w.Context()))
	w.equal("Run's error", []any{err.Position, err.Unreadable}, []any{pollerror.Position{Topic: orders, Offset: 1}, true})
	w.equal("members and uncommitted", []any{len(w.members(stopping.config.Group)), w.uncommitted(stopping.config.Group, orders)},
		[]any{0, int64(3)})

	members, errs := map[*proxiedService][]string{}, map[*proxiedService]int{}
	for _, service := range services {
		w.awaitNote(service, "error 0 1 true 2")
		members[service] = w.members(service.config.Group)
		errs[service] = len(service.seen("error"))
	}
	for _, service := range services {
		w.await("another error", func() bool { return len(service.seen("error")) > errs[service] })
	}
	healing.Store(true)
	for _, service := range services {
		service.healed.Store(true)
	}
	for _, service := range services {
		w.awaitCommitted(service.config.Group, orders)
		w.equal(service.config.Service, [][]string{service.values(0), service.seen("gap")}, [][]string{{"a", "bad-crc", "b", "c"}, {}})
		w.equal(service.config.Service+" joined again", !slices.Equal(members[service], w.members(service.config.Group)),
			service.config.Service == "reconnect")
	}
}

func (w *world) members(group string) (ids []string) {
	groups, err := w.admin.DescribeConsumerGroups([]string{group})
	w.ok(err)
	for id := range groups[0].Members {
		ids = append(ids, id)
	}
	return ids
}

func (w *world) damagedErrorTopic() batcher {
	w.create(w.errorTopic, 2)
	w.create(w.deadLetterTopic, 1)
	batches := w.batcher(w.errorTopic)
	batches.write(0, "a")
	batches.write(0, "bad-crc", "b")
	batches.write(0, "c")
	return batches
}

func intakeWaitsAtDamageAndSaysSo(w *world) {
	batches, line := w.damagedErrorTopic(), &proxy{}
	instance := w.api(w.instance(ehs.WithKafka(line.before(w.kafka())), ehs.WithStallTime(time.Second)))
	w.await("the stall and its reason", func() bool {
		stalls := instance.intake().Stalls
		return len(stalls) == 1 && stalls[0].Offset == 1 && stalls[0].Unread == 3 && strings.Contains(stalls[0].Reason, "CRC")
	})
	instance.awaitMetric(fmt.Sprintf(`eh_intake_stalled_partitions{cluster="default",topic=%q} 1`, w.errorTopic))
	w.equal("the overview", ask[operator.Overview](instance, "GET /overview", "").StalledPartitions, 1)
	_, page := w.get(instance.handler, "/intake")
	w.contains("the page", page, "cannot be read at offset 1")
	batches.write(1, "other partition")
	w.awaitState(2, es.TemporaryRetryPending)

	line.healed.Store(true)
	w.awaitIntake()
	w.await("the stall to end", func() bool { return len(instance.intake().Stalls) == 0 })
	w.equal("stored and lost", [][]string{w.storedValues(), instance.losses()},
		[][]string{{"a", "b", "bad-crc", "c", "other partition"}, nil})
}

func openTransactionShowsAsAStall(w *world) {
	w.create(w.errorTopic, 1)
	instance := w.api(w.instance(ehs.WithStallTime(time.Second)))
	transactions := w.batcher(w.errorTopic, kgo.TransactionalID(w.system))
	w.ok(transactions.BeginTransaction())
	transactions.flush(0, "aborted")
	w.await("the stall", func() bool {
		stalls := instance.intake().Stalls
		return len(stalls) == 1 && strings.Contains(stalls[0].Reason, "transaction")
	})
	w.ok(transactions.EndTransaction(w.Context(), kgo.TryAbort))
	w.awaitIntake() // this includes the abort marker, which would otherwise look like a stall
	w.await("the stall to end", func() bool { return len(instance.intake().Stalls) == 0 })
	w.equal("errors", w.count(), 0)
}

func intakeStoresTheLossBeforeItSkips(w *world) {
	w.damagedErrorTopic()
	store := &lossRefusingStore{Store: w.open()}
	instance := w.api(w.instance(ehs.WithKafka(new(proxy).before(w.kafka())), ehs.WithPollErrorStrategy(pollerror.Bridge{}),
		ehs.WithStore(store)))
	w.await("several tries, and so several commit intervals", func() bool { return store.refusals.Load() >= 3 })
	w.equal("stored and uncommitted", []any{w.storedValues(), w.uncommitted(w.group("error-handling-service"), w.errorTopic)},
		[]any{[]string{"a"}, int64(3)})
	store.repaired.Store(true)
	w.awaitIntake()
	w.equal("stored and lost", [][]string{w.storedValues(), instance.losses()}, [][]string{{"a", "c"}, {"unreadable 0 1 2 2"}})
	instance.awaitMetric(`eh_intake_skipped_offsets_total{cause="unreadable"} 2`)
	e := w.awaitState(1, es.Permanent)[0]
	w.contains("the error", e.Failure.Message, "offsets 1 to 2 of topic "+w.errorTopic)
	instance.act(e, "resend", http.StatusConflict)
}

func stopStrategyEndsTheServicesRun(w *world) {
	w.damagedErrorTopic()
	service, err := ehs.New(ehs.WithSystem(w.system), ehs.WithKafka(new(proxy).before(w.kafka())), ehs.WithStore(w.open()),
		ehs.WithLogger(w.log),
		ehs.WithoutAuthentication(), ehs.WithoutHTTPServer(), ehs.WithPollErrorStrategy(pollerror.Stop{}))
	w.ok(err)
	stopped, _ := errors.AsType[*pollerror.Error](service.Run(w.Context()))
	w.equal("Run's error", stopped.Position, pollerror.Position{Topic: w.errorTopic, Offset: 1})
	w.equal("stored and uncommitted", []any{w.storedValues(), w.uncommitted(w.group("error-handling-service"), w.errorTopic)},
		[]any{[]string{"a"}, int64(3)})
}
