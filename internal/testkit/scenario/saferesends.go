package scenario

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/consumer"
	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// safeResendScenarios show that an automatic resend goes out only if it is known to do no harm.
var safeResendScenarios = []func(*world){unsafeOverwritesGoToAnOperator, otherGroupsMustBeKnownToSkip}

// resendResults makes n pending errors due. It maps each message's value to "sent", or to why it went to an operator.
func (w *world) resendResults(n int) map[string]string {
	w.Helper()
	pending := w.awaitState(n, es.TemporaryRetryPending)
	w.advance(time.Hour)
	w.await("the resends", func() bool { return w.count(p.Is(p.State, es.TemporaryRetryPending)) == 0 })
	resendResults := map[string]string{}
	for _, before := range pending {
		e := w.errors(p.Is(p.ID, before.ID))[0]
		resendResults[string(e.Event.Value)] = e.Escalation
		if e.State == es.TemporaryRetried {
			resendResults[string(e.Event.Value)] = "sent"
		}
	}
	return resendResults
}

func (w *world) wantResendResults(want map[string]string) {
	w.Helper()
	got := w.resendResults(len(want))
	for value, result := range want {
		w.contains(value, got[value], result)
	}
}

func unsafeOverwritesGoToAnOperator(w *world) {
	accounts := w.topic("accounts", 1, "cleanup.policy=compact")
	w.start()
	for _, key := range []string{"changing", "behind", "quiet", "aborted"} {
		w.produce(accounts, es.Record{Key: []byte(key), Value: []byte(key)})
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(w.brokers...), kgo.TransactionalID(w.system), kgo.TransactionTimeout(10*time.Minute))
	w.ok(err)
	defer producer.Close()
	write := func(key string) {
		w.ok(producer.BeginTransaction())
		w.ok(producer.ProduceSync(w.Context(), &kgo.Record{Topic: accounts, Key: []byte(key), Value: []byte("newer")}).FirstErr())
	}
	write("aborted")
	w.ok(producer.EndTransaction(w.Context(), kgo.TryAbort))
	write("changing")
	w.produce(accounts, es.Record{Key: []byte("behind"), Value: []byte("newer")})

	placeless := report(accounts, "placeless")
	placeless.Key = []byte("placeless")
	w.produce(w.errorTopic, placeless, keyed(accounts, "changing", "changing", 0), keyed(accounts, "behind", "behind", 1),
		keyed(accounts, "quiet", "quiet", 2), keyed(accounts, "aborted", "aborted", 3),
		// As from an earlier topic of this name: the key's present value is before the position.
		keyed(accounts, "quiet", "of an earlier topic", 3), keyed(accounts, "quiet", "past the end", 900))
	w.wantResendResults(map[string]string{
		"changing": "transaction that is still open", "behind": "transaction that is still open", "quiet": "sent", "aborted": "sent",
		"placeless": "names no partition and offset", "of an earlier topic": "no longer at its position",
		"past the end": "no longer at its position",
	})
}

func otherGroupsMustBeKnownToSkip(w *world) {
	topics, reports := map[string]string{}, []es.Record{}
	for _, other := range []string{"plain", "uncommitted", "run", "released", "declared", "reporter", "twin", "unaddressed"} {
		topics[other] = w.topic(other, 1)
		w.produce(topics[other], es.Record{Value: []byte(other)})
		reports = append(reports, reportAt(topics[other], 0, other, w.ofBilling()...))
	}
	reports[len(reports)-1].Headers = append(reports[len(reports)-1].Headers, headers("ehs-service=")...)
	w.service("run", topics["run"], failing(0).handle)
	w.awaitCommitted(w.group("run"), topics["run"])
	for other, metadata := range map[string]string{
		"plain": "", "reporter": "", "released": "ehs-topic-id=AAAA", "declared": consumer.CommitMetadata("mail"),
		"twin": consumer.CommitMetadata("billing"), "unaddressed": consumer.CommitMetadata("mail"),
	} {
		w.commit(w.group(other), topics[other], 1, metadata)
	}
	reader, err := kgo.NewClient(kgo.SeedBrokers(w.brokers...), kgo.ConsumerGroup(w.group("uncommitted")),
		kgo.ConsumeTopics(topics["uncommitted"]), kgo.DisableAutoCommit())
	w.ok(err)
	defer reader.Close()
	w.ok(reader.PollFetches(w.Context()).Err())
	w.start()
	own := consumer.NewReport(es.Record{Topic: "elsewhere"}, "stock", w.group("reporter"), consumer.Permanent(errors.New("no"), "NO", ""))
	written := slices.Collect(own.Records(w.errorTopic))[0]
	written.Partition = 0
	w.produce(w.errorTopic, append(reports, written)...)
	w.awaitIntake()
	w.wantResendResults(map[string]string{
		"plain": w.group("plain") + "), which are not known to skip", "uncommitted": w.group("uncommitted"), "twin": w.group("twin"),
		"unaddressed": "would be processed", "run": "sent", "released": "sent", "declared": "sent", "reporter": "sent",
	})
}
