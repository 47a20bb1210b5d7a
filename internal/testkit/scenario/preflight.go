package scenario

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

// keyed reports the record at an offset of partition 0.
func keyed(topic, key, value string, offset int, more ...string) es.Record {
	r := report(topic, value, append([]string{"ehs-partition=0", fmt.Sprint("ehs-offset=", offset)}, more...)...)
	r.Key = []byte(key)
	return r
}

// accounts returns a compacted topic and reports of its keys a, b and c.
// Since then, a has got a new value, b has not been written, and c has been written with the same value.
func (w *world) accounts(more ...string) (topic string, reports []es.Record) {
	topic = w.topic("accounts", 1, "cleanup.policy=compact")
	for i, pair := range []string{"a=1", "b=1", "c=1", "a=2", "c=1"} {
		key, value, _ := strings.Cut(pair, "=")
		w.produce(topic, es.Record{Key: []byte(key), Value: []byte(value)})
		if i < 3 {
			reports = append(reports, keyed(topic, key, value, i, more...))
		}
	}
	return topic, reports
}

func preflightTellsWhatAResendWouldDo(w *world) {
	small, missing := w.topic("small", 1, "max.message.bytes=2000"), w.system+"-missing"
	accounts, reports := w.accounts(w.ofBilling("ehs-temporality=permanent")...)
	first, _ := w.serve()
	for _, service := range []string{"billing", "audit"} {
		w.service(service, accounts, failing(0).handle)
		w.awaitCommitted(w.group(service), accounts)
	}
	mail := []string{"ehs-temporality=permanent", "ehs-service=mail", "ehs-group=" + w.group("mail")}
	w.produce(w.errorTopic, append(reports, report(small, string(randomBytes(3000)), mail...),
		report(small, strings.Repeat("x", 3000), mail...), report(missing, "v", mail...))...)
	errs := w.awaitState(6, es.Permanent)
	op := first.draft("", "resend")
	got := ask[operator.Preflight](first, "GET /operations/"+op.ID.String()+"/preflight", "")
	got.Destinations[0].SizeLimit = 0 // the broker's default
	none := []string{}
	w.equal("the preflight", got, operator.Preflight{Messages: 6, Destinations: []operator.Destination{
		{
			Cluster: "default", Topic: accounts, Service: "billing", Messages: 3, Group: w.group("billing"), GroupState: "running",
			OtherGroups: []string{w.group("audit")}, Targeted: true, Compacted: true, Stale: 1, Unknown: none,
		},
		{
			Cluster: "default", Topic: small, Service: "mail", Messages: 2, Group: w.group("mail"), GroupState: "down",
			OtherGroups: none, Targeted: true, SizeLimit: 2000, TooLarge: 1, Unknown: none,
		},
		{
			Cluster: "default", Topic: missing, Service: "mail", Messages: 1, Group: w.group("mail"), GroupState: "unknown",
			OtherGroups: none, Targeted: true, Refusal: "Topic " + missing + " is missing.", Unknown: none,
		},
	}})
	w.equal("one error's", ask[operator.Preflight](first, "GET "+at(errs[0], "/preflight"), "").Destinations[0].Stale, 1)
	w.equal("what was sent", [][]int64{w.ends(accounts), w.ends(small)}, [][]int64{{5}, {0}})

	// The broker agrees with the preflight about the sizes.
	first.act(errs[3], "resend", http.StatusConflict)
	first.act(errs[4], "resend", http.StatusNoContent)
}

func staleRecordGoesToAnOperator(w *world) {
	accounts, reports := w.accounts()
	first, _ := w.serve()
	w.produce(w.errorTopic, reports...)
	w.awaitState(3, es.TemporaryRetryPending)
	w.advance(time.Hour)
	w.awaitState(2, es.TemporaryRetried)
	stale := w.awaitState(1, es.Permanent)[0]
	w.equal("the stale key, and the records", []any{string(stale.Event.Key), w.ends(accounts)}, []any{"a", []int64{7}})
	w.contains("the escalation", stale.Escalation, "overwrite a newer record with its key, at offset 3")
	first.act(stale, "resend", http.StatusNoContent)
}

func sharedTopicNeedsAnOptInOrARetryTopic(w *world) {
	orders, own, hooked := w.topic("orders", 1), w.topic("routed-retry", 1), w.topic("hooked", 1)
	original := w.produce(orders, es.Record{Value: []byte("v")})[0]
	first, _ := w.serve(ehs.WithClassifier(resend.Classifier{{}}.Classify), ehs.WithSettleTime(0),
		ehs.WithServices(resend.Service{Name: "allowed", SharedTopics: true}, resend.Service{
			Name: "routed", ConsumerGroup: w.system + "-*", RetryTopic: w.system + "-*-retry",
		}),
		ehs.WithDestination(func(e es.Error) string { return map[string]string{"hooked": hooked}[e.Failure.Service] }))
	w.service("audit", orders, failing(0).handle)
	w.awaitCommitted(w.group("audit"), orders)
	w.service("routed", own, failing(0).handle)
	for _, group := range []string{"cautious", "allowed", "routed", "hooked"} {
		letter := springLetter(original, "v", "x.Y")
		letter.Headers = append(letter.Headers, headers("kafka_dlt-original-consumer-group="+group)...)
		w.produce(w.errorTopic, letter)
	}
	w.awaitState(4, es.TemporaryRetryPending)
	w.advance(time.Hour)
	w.awaitState(3, es.TemporaryRetried)
	cautious := w.awaitState(1, es.Permanent)[0]
	w.contains("the escalation", cautious.Failure.Service+cautious.Escalation,
		"cautiousA resend would be processed by other consumer groups too ("+w.group("audit"))
	w.equal("the records", [][]int64{w.ends(orders), w.ends(own), w.ends(hooked)}, [][]int64{{2}, {1}, {1}})
	w.equal("where it was consumed", first.awaitResend(w.errors(p.Is(p.Service, "routed"))[0], es.OutcomeConsumed, "").Topic, own)
}
