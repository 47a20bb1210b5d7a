package scenario

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/resend"
)

// headers turns each name=value into a header.
func headers(pairs ...string) (all []es.Header) {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		all = append(all, es.Header{Key: key, Value: []byte(value)})
	}
	return all
}

// springLetter is what Spring Kafka makes of a record, with the value as its serializer wrote it.
func springLetter(original *kgo.Record, value, cause string) es.Record {
	long := func(n int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }
	return es.Record{Key: original.Key, Value: []byte(value), Headers: headers(
		"kafka_dlt-exception-fqcn=org.springframework.kafka.listener.ListenerExecutionFailedException",
		"kafka_dlt-exception-cause-fqcn="+cause,
		"kafka_dlt-original-topic="+original.Topic, "kafka_dlt-original-partition="+long(int64(original.Partition))[4:],
		"kafka_dlt-original-offset="+long(original.Offset), "kafka_dlt-original-timestamp="+long(original.Timestamp.UnixMilli()),
		"kafka_dlt-original-consumer-group=billing", "__TypeId__=Order",
	)}
}

// shareLetter is what the broker writes for a share group that copies no record.
func shareLetter(original *kgo.Record) es.Record {
	return es.Record{Headers: headers("__dlq.errors.topic="+original.Topic, fmt.Sprint("__dlq.errors.partition=", original.Partition),
		fmt.Sprint("__dlq.errors.offset=", original.Offset), "__dlq.errors.group=packing")}
}

func oneTopicMixesFormats(w *world) {
	orders := w.topic("orders", 2)
	own := failure.DecoderFunc(func(_ context.Context, r es.Record) (e failure.MessageProcessingFailedEvent, _ error) {
		switch why, ours := r.Header("why"); {
		case !ours:
			return e, failure.ErrNoReport
		case why == "":
			panic("no reason")
		default:
			e.Original.Record, e.Failure = es.Record{Topic: orders, Partition: -1,
				Offset: -1, Value: r.Value}, es.Failure{Service: "own", Message: why}
			return e, nil
		}
	})
	w.start(ehs.WithDecoders(own), ehs.WithClassifier(resend.Classifier{{Exception: "*TimeoutException"}}.Classify))
	original := es.Record{Partition: 1, Key: []byte("k"), Value: []byte(`{"total": 12.50, "new": 1}`), Headers: headers("a=1", "a=2")}
	produced := w.produce(orders, original)[0]
	shared := shareLetter(produced)
	shared.Key, shared.Value = original.Key, original.Value
	w.produce(w.errorTopic, springLetter(produced, `{"total":12.5}`, "java.net.SocketTimeoutException"), shared,
		report(orders, "native", "ehs-temporality=permanent", "ehs-service=mail"),
		es.Record{Value: []byte("v"), Headers: headers("why=because")}, es.Record{Headers: headers("why=")})

	var got []string
	for _, e := range slices.Concat(w.awaitState(1, es.TemporaryRetryPending), w.awaitState(3, es.Permanent)) {
		got = append(got, fmt.Sprint(e.Format, " ", e.Failure.Service, " ", e.Warnings))
	}
	slices.Sort(got[1:])
	w.equal("the errors", got, []string{"spring-kafka billing []", "custom own []", "native mail []", "share-group packing []"})
	w.awaitIntake()
	w.equal("the dead letters", len(w.read(w.deadLetterTopic)), 1)

	w.advance(time.Hour)
	w.awaitState(1, es.TemporaryRetried)
	resent, mark := identity.RemoveResendMark(w.read(orders)[1])
	w.equal("the resend", content(resent), original)
	w.equal("its target", mark.TargetService, "")
}

func originalIsRestoredOrTheCopyKept(w *world) {
	orders, closed := w.topic("orders", 1), w.topic("closed", 1)
	first, _ := w.serve(ehs.WithAllowedTopics(orders, w.system+"-gone"))
	produced := w.produce(orders, es.Record{Key: []byte("k"), Value: []byte("original")}, es.Record{Key: []byte("deleted")})
	elsewhere := func(change func(*kgo.Record)) *kgo.Record {
		moved := *produced[0]
		change(&moved)
		return &moved
	}
	otherKey := shareLetter(produced[0])
	otherKey.Key = []byte("other")
	cases := []struct {
		letter         es.Record
		value, warning string
	}{
		{springLetter(produced[0], "copy", "Broken"), "original", ""},
		{shareLetter(produced[1]), "null", "too little to confirm"},
		{
			springLetter(elsewhere(func(r *kgo.Record) { r.Timestamp = r.Timestamp.Add(-time.Hour) }), "copy", "Broken"),
			"copy", "another lies at that offset now",
		},
		{springLetter(elsewhere(func(r *kgo.Record) { r.Offset = 99 }), "copy", "Broken"), "copy", "can drop fields"},
		{springLetter(elsewhere(func(r *kgo.Record) { r.Topic = w.system + "-gone" }), "copy", "Broken"), "copy", "does not exist"},
		{springLetter(w.produce(closed, es.Record{Value: []byte("original")})[0], "copy", "Broken"), "copy", "not among the allowed"},
		{shareLetter(elsewhere(func(r *kgo.Record) { r.Offset = 99 })), "nothing", "only a reference"},
		{otherKey, "nothing", "another lies at that offset now"},
	}
	for i, c := range cases {
		w.produce(w.errorTopic, c.letter)
		e := w.awaitState(i+1, es.Permanent)[i]
		value := string(e.Event.Value)
		if e.Event.Incomplete {
			value = "nothing"
			first.act(e, "resend", http.StatusConflict)
		} else if e.Event.Value == nil {
			value = "null"
		}
		w.equal(fmt.Sprint("value and warnings of case ", i), []any{value, len(e.Warnings) > 0}, []any{c.value, c.warning != ""})
		w.contains(fmt.Sprint("the warning of case ", i), fmt.Sprint(e.Warnings), c.warning)
	}
	w.equal("the records on the topic", w.ends(orders), []int64{2})
}

// The originals exceed the memory limit. Some have neighbouring offsets, and some are far apart.
func manyOriginalsAreRestored(w *world) {
	orders := w.topic("orders", 2)
	var letters []es.Record
	for i := range 40 {
		letters = append(letters, shareLetter(w.produce(orders, es.Record{Value: randomBytes(500_000 + i)})[0]))
	}
	small := make([]es.Record, 3000)
	for i := range small {
		small[i] = es.Record{Partition: 1, Value: randomBytes(i + 1)}
	}
	for i, r := range w.produce(orders, small...) {
		if i < 300 || i%500 == 0 {
			letters = append(letters, shareLetter(r))
		}
	}
	w.create(w.errorTopic, 1)
	w.produce(w.errorTopic, letters...)
	w.instance()
	for _, e := range w.awaitState(len(letters), es.Permanent) {
		w.equal("an original", e.Event.Value, randomBytes(int(e.Event.Offset)+[]int{500_000, 1}[e.Event.Partition]))
	}
}

func unavailableDecoderIsWaitedOut(w *world) {
	var up atomic.Bool
	w.start(ehs.WithDecoders(failure.DecoderFunc(func(_ context.Context, r es.Record) (failure.MessageProcessingFailedEvent, error) {
		if !up.Load() {
			return failure.MessageProcessingFailedEvent{}, errors.Join(failure.ErrUnavailable, errors.New("503"))
		}
		return failure.Decode(r)
	})))
	w.produce(w.errorTopic, report("orders", "v"))
	w.awaitLog("intake waits for a schema registry")
	w.equal("uncommitted", w.uncommitted(w.group("error-handling-service"), w.errorTopic), int64(1))
	up.Store(true)
	w.awaitState(1, es.TemporaryRetryPending)
	w.equal("the dead letters", w.ends(w.deadLetterTopic), []int64{0})
}

// Half of them wait for a decoder, and half for the dead letter topic. Either half has more than the least memory budget has room for.
func waitingPartitionsHoldUpNoOther(w *world) {
	const waiting, each, before = 8, 20, 5
	w.create(w.errorTopic, waiting+1)
	var backlog []es.Record
	for i := range waiting * each {
		r := report("orders", string(randomBytes(40_000+i)))
		if i/waiting == before {
			r = []es.Record{report("orders", "undecided"), {Value: []byte("junk")}}[i%2]
		}
		r.Partition = int32(i % waiting)
		backlog = append(backlog, r)
	}
	w.produce(w.errorTopic, backlog...)
	var up atomic.Bool
	w.instance(ehs.WithMemoryBudget(16<<20),
		ehs.WithDecoders(failure.DecoderFunc(func(_ context.Context, r es.Record) (failure.MessageProcessingFailedEvent, error) {
			if string(r.Value) == "undecided" && !up.Load() {
				return failure.MessageProcessingFailedEvent{}, failure.ErrUnavailable
			}
			return failure.Decode(r)
		})))
	atTheWaitingRecords := func() bool {
		return w.uncommitted(w.group("error-handling-service"), w.errorTopic) == waiting*(each-before)
	}
	w.await("commits up to the waiting records", atTheWaitingRecords)
	other := report("orders", "v")
	other.Partition = waiting
	w.produce(w.errorTopic, other)
	w.await("the commit of the other partition's report", atTheWaitingRecords)
	w.awaitLog("intake waits for a schema registry")
	w.awaitLog("intake waits for the dead letter topic")

	up.Store(true)
	w.create(w.deadLetterTopic, 1)
	w.awaitIntake()
	w.equal("the errors", w.count(), waiting*each-waiting/2+1)
	w.equal("the dead letters", w.ends(w.deadLetterTopic), []int64{waiting / 2})
}
