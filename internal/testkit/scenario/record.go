package scenario

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/consumer"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

func resendIsByteExact(w *world) {
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	var originals []es.Record
	for _, key := range [][]byte{nil, {}, everyByte} {
		// The last value names a schema that no registry has.
		for _, value := range [][]byte{nil, {}, everyByte, []byte("\x00\x00\x00\x00\x07" + secret)} {
			originals = append(originals, es.Record{Key: key, Value: value, Headers: []es.Header{
				{Key: "a", Value: []byte("1")}, {Key: "b", Value: []byte("2")}, {Key: "a", Value: []byte("3")},
				{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "bytes", Value: everyByte},
			}})
		}
	}
	n, orders, billing := len(originals), w.topic("orders", 1), failing(len(originals))
	w.start()
	w.service("billing", orders, billing.handle)
	w.produce(orders, originals...)
	w.awaitState(n, es.TemporaryRetryPending)
	beforeResend := time.Now().Truncate(time.Millisecond)
	w.advance(time.Hour)
	errs := w.awaitState(n, es.TemporaryRetried)
	w.awaitCommitted(w.group("billing"), orders)

	onTopic, handled := w.read(orders), billing.all()
	w.equal("records, handler calls and errors", [3]int{len(onTopic), len(handled), w.count()}, [3]int{2 * n, 2 * n, n})
	for _, e := range errs {
		original, resent := originals[e.Event.Offset], onTopic[e.Resend.Offset]
		w.equal("stored", content(e.Event.Record), original)
		w.equal("handled", content(handled[e.Resend.Offset]), original)
		original.Headers = append(original.Headers, report("", "",
			"jeap_eh_target_service=billing", "jeap_eh_error_handling_service="+w.system+"-error-handling-service",
			"ehs-resend-id="+e.ID.String(), "ehs-resend-topic="+orders, fmt.Sprint("ehs-resend-original-offset=", e.Event.Offset),
			fmt.Sprint("ehs-resend-original-timestamp=", onTopic[e.Event.Offset].Timestamp.UnixMilli())).Headers[3:]...)
		w.equal("resent", content(resent), original)
		w.equal("has a fresh timestamp", resent.Timestamp.Before(beforeResend), false)
	}
}

func resendKeepsItsPartition(w *world) {
	originals := []es.Record{{Key: []byte("by hand"), Partition: 11}}
	for i := range 6 {
		key, hash := fmt.Append(nil, "key-", i), fnv.New32a()
		_, _ = hash.Write(key)
		originals = append(originals,
			es.Record{Key: key, Value: []byte("crc32"), Partition: int32(crc32.ChecksumIEEE(key) % 12)},
			es.Record{Key: key, Value: []byte("fnv"), Partition: int32(hash.Sum32() % 12)})
	}
	orders := w.topic("orders", 12)
	w.create(w.errorTopic, 1)
	w.instance()
	w.service("billing", orders, failing(len(originals)).handle)
	w.produce(orders, originals...)
	w.awaitState(len(originals), es.TemporaryRetryPending)
	w.advance(time.Hour)
	w.awaitState(len(originals), es.TemporaryRetried)
	got, want := map[string]int{}, map[string]int{}
	for _, r := range w.read(orders) {
		got[fmt.Sprintf("%s %s on %d", r.Key, r.Value, r.Partition)]++
	}
	for _, r := range originals {
		want[fmt.Sprintf("%s %s on %d", r.Key, r.Value, r.Partition)] = 2
	}
	w.equal("records", got, want)
}

func resendToAMissingPartitionGoesByItsKey(w *world) {
	orders := w.topic("orders", 5)
	w.start(retries(1, time.Nanosecond))
	for i := range 20 {
		r := report(orders, "v", "ehs-partition=11")
		r.Key = fmt.Append(nil, "key-", i)
		w.produce(w.errorTopic, r)
	}
	w.awaitState(20, es.TemporaryRetried)
	java := kgo.StickyKeyPartitioner(nil).ForTopic(orders)
	for _, r := range w.read(orders) {
		w.equal("partition of "+string(r.Key), int(r.Partition), java.Partition(&kgo.Record{Key: r.Key}, 5))
	}
}

func invalidTextIsStoredWithItsBatch(w *world) {
	const bad = "a\x00b\xff"
	var reports []es.Record
	for i := range 500 {
		reports = append(reports, report("orders", fmt.Sprint(i), "ehs-temporality=permanent"))
	}
	reports[250] = report("orders", bad, bad+"="+bad)
	const names = "id topic partition offset timestamp service group temporality code message description " +
		"stack-trace stack-hash failed-at message-type message-id"
	for name := range strings.FieldsSeq(names) {
		reports[250].Headers = append(reports[250].Headers, es.Header{Key: "ehs-" + name, Value: []byte(bad + strings.Repeat("x", 5000))})
	}
	w.create(w.errorTopic, 1)
	w.produce(w.errorTopic, reports...)
	w.instance()
	e := w.awaitState(500, es.Permanent)[250]
	w.equal("bytes", []any{string(e.Event.Value), e.Event.Headers}, []any{bad, []es.Header{{Key: bad, Value: []byte(bad)}}})
	w.equal("message", e.Failure.Message, "a\uFFFDb\uFFFD"+strings.Repeat("x", 5000))
	w.equal("warnings, of five values that were ignored and seven that were cut", len(e.Warnings), 12)
}

func recordsNearTheSizeLimitAreKeptWhole(w *world) {
	const limit, framing = 100_000, 72 // framing is a batch around one record without key or headers
	orders := w.topic("orders", 1, fmt.Sprint("max.message.bytes=", limit))
	w.create(w.errorTopic, 1, fmt.Sprint("max.message.bytes=", limit))
	w.instance()
	trace := fmt.Sprintf("top\n%x\nbottom", randomBytes(10_000))
	w.service("billing", orders, (&inbox{result: func(_ es.Record, call int) error {
		if call > 3 {
			return nil
		}
		return consumer.Temporary(errors.New(trace), "BANK_DOWN", "")
	}}).handle)
	sizes := []int{limit - 5000, limit - 500, limit - framing - 4}
	for _, size := range sizes {
		w.produce(orders, es.Record{Value: randomBytes(size)})
	}
	for i, e := range w.awaitState(3, es.TemporaryRetryPending) {
		w.equal("stored whole", e.Event.Value, randomBytes(sizes[i]))
		w.contains("trace", e.Failure.StackTrace, "top\n")
		w.equal("the trace is shortened only while the original fits beside it", strings.Contains(e.Failure.StackTrace, trace), i > 0)
	}

	w.advance(time.Hour)
	w.awaitState(2, es.TemporaryRetried)
	w.await("a refusal", func() bool { return w.awaitState(1, es.TemporaryRetryPending)[0].Setback.Count > 0 })
	w.advance(time.Hour)
	e := w.awaitState(1, es.Permanent)[0]
	w.contains("escalation", e.Escalation, fmt.Sprint("max.message.bytes of ", limit))
	w.equal("kept whole", e.Event.Value, randomBytes(sizes[2]))
	w.awaitCommitted(w.group("billing"), orders)
	onTopic := w.read(orders)
	w.equal("records and errors", [2]int{len(onTopic), w.count()}, [2]int{5, 3})
	w.equal("resent whole", len(onTopic[3].Value)+len(onTopic[4].Value), sizes[0]+sizes[1])
}

func sameKeyThriceIsThreeErrors(w *world) {
	orders, same := w.topic("orders", 1), es.Record{Key: []byte("k"), Value: []byte("v")}
	w.start()
	w.service("billing", orders, failing(3).handle)
	w.produce(orders, same, same, same)
	for i, e := range w.awaitState(3, es.TemporaryRetryPending) {
		w.equal("offset and attempt", [2]int{int(e.Event.Offset), e.Attempt}, [2]int{i, 1})
	}
}

func servicesThatFailOneRecordRetrySeparately(w *world) {
	orders, billing, mail, stock := w.topic("orders", 1), failing(3), failing(1), failing(0)
	w.start(retries(5, time.Nanosecond))
	for name, in := range map[string]*inbox{"billing": billing, "mail": mail, "stock": stock} {
		w.service(name, orders, in.handle)
	}
	w.produce(orders, es.Record{Value: []byte("v")})
	w.awaitState(4, es.TemporaryRetried)
	for name, want := range map[string][]int{"billing": {1, 2, 3}, "mail": {1}, "stock": nil} {
		w.awaitCommitted(w.group(name), orders)
		var attempts []int
		for _, e := range w.errors(persistence.Is(persistence.Service, name)) {
			attempts = append(attempts, e.Attempt)
		}
		w.equal("attempts of "+name, attempts, want)
	}
	w.equal("handler calls", [3]int{len(billing.all()), len(mail.all()), len(stock.all())}, [3]int{4, 2, 1})
}

func shutdownInMidHandlerIsNoFailure(w *world) {
	orders, entered := w.topic("orders", 1), make(chan struct{})
	w.create(w.errorTopic, 1)
	w.produce(orders, es.Record{Value: []byte("done")}, es.Record{Value: []byte("interrupted")})
	stop := w.service("billing", orders, func(ctx context.Context, m *sarama.ConsumerMessage) error {
		if m.Offset == 0 {
			return nil
		}
		close(entered)
		<-ctx.Done()
		return errors.New("the connection was closed")
	})
	<-entered
	stop()
	w.equal("uncommitted", w.uncommitted(w.group("billing"), orders), int64(1))
	w.equal("reports", w.ends(w.errorTopic), []int64{0})
}
