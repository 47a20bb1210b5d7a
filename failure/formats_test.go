package failure_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/grouping/signature"
)

func i64(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }
func i32(n uint64) string { return i64(n)[4:] }

func trace(hash, reflection string, line int) string {
	return fmt.Sprintf(`org.springframework.messaging.MessageHandlingException: error in [Binder@%s]
	at org.springframework.Dispatcher.send(Dispatcher.java:1)
Caused by: com.shop.BillingException: cannot charge
	at com.shop.Billing.charge(Billing.java:%d)
	at java.base/jdk.internal.reflect.%s.invoke(Unknown Source)
	Suppressed: java.io.IOException: closed
	Caused by: java.io.EOFException
Caused by: java.net.SocketTimeoutException: order %[2]d timed out
 at [Source: bank]
	at java.base/sun.nio.ch.NioSocketImpl.read(NioSocketImpl.java:2)
	... 9 more
`, hash, line, reflection)
}

const timeout = "java.net.SocketTimeoutException|SocketTimeoutException: order 7 timed out\n at [Source: bank]"

func letter(topic string, pairs ...string) errorstate.Record {
	r := record(pairs...)
	r.Topic, r.Key, r.Value = topic, []byte("k"), []byte("v")
	return r
}

func embedded(payload string, pairs ...string) errorstate.Record {
	value := []byte{0xFF, byte(len(pairs) / 2)}
	for pair := range slices.Chunk(pairs, 2) {
		value = fmt.Appendf(value, "%c%s%s%s", len(pair[0]), pair[0], i32(uint64(len(pair[1]))), pair[1])
	}
	return errorstate.Record{Topic: "dead", Value: append(value, payload...)}
}

var letters = map[string]struct {
	record errorstate.Record
	// want is the format, origin, service, group, code, message, key, value and the names of the headers that stay.
	want string
}{
	"Spring, failed twice": {
		letter("orders-dlt", "a", "1", "kafka_dlt-original-topic", "first", "kafka_dlt-original-offset", i64(1), "kafka_messageKey", "x",
			"kafka_dlt-exception-fqcn", "x.Y", "kafka_dlt-exception-stacktrace", trace("1", "N", 7),
			"kafka_dlt-original-topic", "orders", "kafka_dlt-original-partition", i32(32), "kafka_dlt-original-offset", i64(1<<40),
			"kafka_dlt-original-consumer-group", "billing", "kafka_deliveryAttempt", i32(1),
			"springDeserializerExceptionKey", "", "__TypeId__", "O"),
		"spring-kafka|orders/32/1099511627776|billing|billing|" + timeout + "|k|v|a,kafka_messageKey,__TypeId__"},
	"Spring, retry topics, no trace": {
		letter("orders-dlt", "kafka_original-topic", "orders", "kafka_original-partition", "2", "kafka_original-offset", "12345678",
			"kafka_dlt-original-consumer-group", "billing", "retry_topic-attempts", i32(4),
			"kafka_exception-fqcn", "org.springframework.kafka.listener.ListenerExecutionFailedException",
			"kafka_exception-cause-fqcn", "com.shop.Late", "kafka_exception-message", "Listener failed; too late; sorry"),
		"spring-kafka|orders/2/12345678|billing|billing|com.shop.Late|Late: too late; sorry|k|v|"},
	"Spring, the key after the value": {
		letter("orders-dlt", "kafka_dlt-exception-fqcn", "x.Stale", "kafka_dlt-exception-stacktrace", "x.Stale: old",
			"kafka_dlt-key-exception-fqcn", "x.Key", "kafka_dlt-key-exception-stacktrace", "x.Key: bad key",
			"kafka_dlt-original-topic", "orders"),
		"spring-kafka|orders/-1/-1|||x.Key|Key: bad key|k|v|"},
	"Cloud Stream": {
		letter("error.shop.orders.billing.v2", "x-original-url", "u", "x-original-topic", "shop.orders", "x-original-partition", i32(1),
			"x-original-offset", i64(10), "x-exception-stacktrace", trace("1", "N", 7)),
		"spring-cloud-stream|shop.orders/1/10|billing.v2|billing.v2|" + timeout + "|k|v|x-original-url"},
	"Cloud Stream, embedded": {
		embedded("v", "x-original-topic", `"orders"`, "a", `"1"`, "x-original-partition", "1", "x-original-offset", "10",
			"x-exception-fqcn", `"x.Y"`),
		"spring-cloud-stream|orders/1/10|||x.Y|Y||" + string(embedded("v", "a", `"1"`).Value) + "|"},
	"Connect, of a piped Karafka message that Spring had failed on": {
		letter("dead", "kafka_dlt-original-topic", "first", "source_topic", "s", "__connect.errors.topic", "orders",
			"__connect.errors.partition", "0", "__connect.errors.offset", "5", "__connect.errors.connector.name", "sink",
			"__connect.errors.exception.stacktrace",
			"org.apache.kafka.connect.errors.DataException: Converting failed: \n\tat a.B.c(B.java:1)\n"+
				"Caused by: org.apache.kafka.common.errors.SerializationException: Unknown magic byte!\n"),
		"kafka-connect|orders/0/5|sink|connect-sink|org.apache.kafka.common.errors.SerializationException|" +
			"SerializationException: Unknown magic byte!|k|v|kafka_dlt-original-topic,source_topic"},
	"Streams, an early build's punctuation": {
		letter("dead", "__streams.errors.exception", "java.lang.IllegalStateException: no",
			"__streams.errors.topic", "", "__streams.errors.offset", "-1"),
		"kafka-streams|/-1/-1|||java.lang.IllegalStateException|IllegalStateException: no|k|v|"},
	"share group": {
		letter("dlq.x", "__dlq.errors.topic", "orders", "__dlq.errors.partition", "3", "__dlq.errors.offset", "4",
			"__dlq.errors.group", "g", "__dlq.errors.message", "Rejected."),
		"share-group|orders/3/4|g|g||Rejected.|k|v|"},
	"SmallRye, failed twice": {
		letter("dead-letter-topic-bills", "dead-letter-exception-class-name", "io.smallrye.P", "dead-letter-reason", "in Bills#pay",
			"dead-letter-cause-class-name", "java.lang.reflect.I", "dead-letter-cause", "java.lang.reflect.I",
			"dead-letter-topic", "orders", "dead-letter-partition", "1", "dead-letter-offset", "2",
			"dead-letter-topic", "first", "dead-letter-offset", "9", "a", "1"),
		"smallrye|orders/1/2|bills||io.smallrye.P|P: in Bills#pay|k|v|a"},
	"SmallRye, delayed retries": {
		letter("dead", "delayed-retry-exception-class-name", "x.Last",
			"delayed-retry-topic", "retry-2", "delayed-retry-partition", "0", "delayed-retry-offset", "0",
			"delayed-retry-exception-class-name", "x.First",
			"delayed-retry-topic", "orders", "delayed-retry-partition", "1", "delayed-retry-offset", "2", "delayed-retry-count", "2"),
		"smallrye|orders/1/2|||x.Last|Last|k|v|"},
	"SmallRye, delayed retries of an earlier dead letter": {
		letter("dead", "delayed-retry-exception-class-name", "x.New", "delayed-retry-topic", "orders", "delayed-retry-partition", "1",
			"delayed-retry-offset", "2", "dead-letter-exception-class-name", "x.Old", "dead-letter-topic", "first"),
		"smallrye|orders/1/2|||x.New|New|k|v|"},
	"SmallRye, of a message that Spring had failed on": {
		letter("dead-letter-topic-bills", "dead-letter-reason", "no", "dead-letter-topic", "orders", "kafka_original-topic", "first"),
		"smallrye|orders/-1/-1|bills|||no|k|v|kafka_original-topic"},
	"Spring, of a message that SmallRye had failed on": {
		letter("orders-dlt", "dead-letter-topic", "first", "kafka_dlt-original-topic", "orders"),
		"spring-kafka|orders/-1/-1|||||k|v|dead-letter-topic"},
	"Watermill, of a message that Spring had failed on": {
		letter("poison", "topic_poisoned", "orders", "kafka_original-offset", i64(1), "reason_poisoned", "no",
			"kafka_original-topic", "first"),
		"watermill|orders/-1/-1||||no|k|v|kafka_original-offset,kafka_original-topic"},
	"Spring, before and after Watermill": {
		letter("orders-dlt", "kafka_dlt-original-topic", "first", "topic_poisoned", "second", "kafka_dlt-original-topic", "orders"),
		"spring-kafka|orders/-1/-1|||||k|v|topic_poisoned"},
	"Karafka, of a message that Spring had failed on": {
		letter("dead", "kafka_original-topic", "first", "source_topic", "orders", "source_partition", "1", "source_attempts", "3"),
		"karafka|orders/1/-1||||Karafka gave the message up, and does not say why.|k|v|kafka_original-topic"},
	"SmallRye, of a message that Karafka had failed on": {
		letter("dead", "dead-letter-topic", "orders", "source_topic", "first", "source_partition", "1", "source_attempts", "3"),
		"smallrye|orders/-1/-1|||||k|v|source_topic,source_partition,source_attempts"},
	"SmallRye, the key alone": {
		letter("dead", "deserialization-failure-topic", "orders", "deserialization-failure-key", "true",
			"deserialization-failure-cause", "no number"),
		"smallrye|orders/-1/-1||||no number|k||"},
	"Watermill": {
		letter("poison", "handler_poisoned", "bill", "_watermill_message_uuid", "m1", "topic_poisoned", "orders",
			"reason_poisoned", "no", "original_topic", "t"),
		"watermill|orders/-1/-1|bill|||no|k|v|_watermill_message_uuid,original_topic"},
	"Karafka 2.5": {
		letter("dead", "source_topic", "orders", "source_partition", "1", "source_offset", "2", "source_consumer_group", "app",
			"source_attempts", "3", "source_system", "s"),
		"karafka|orders/1/2|app|app||Karafka gave the message up, and does not say why.|k|v|source_system"},
	"Karafka 2.4": {
		letter("dead", "original_topic", "orders", "original_partition", "1", "original_offset", "2", "original_key", "real"),
		"karafka|orders/1/2||||Karafka gave the message up, and does not say why.|real|v|"},
	"Karafka 2.0": {
		letter("dead", "original-topic", "orders", "original-partition", "1", "original-offset", "2"),
		"karafka|orders/1/2||||Karafka gave the message up, and does not say why.||v|"},
}

func TestFrameworks(t *testing.T) {
	for name, c := range letters {
		e := decode(t, c.record)
		var names []string
		for _, h := range e.Original.Headers {
			names = append(names, h.Key)
		}
		o, f := e.Original, e.Failure
		got := fmt.Sprintf("%s|%s/%d/%d|%s|%s|%s|%s|%s|%s|%s", e.Format, o.Topic, o.Partition, o.Offset,
			f.Service, f.ConsumerGroup, f.Code, f.Message, o.Key, o.Value, strings.Join(names, ","))
		if got != c.want || e.Targeted || len(e.Warnings) > 0 || f.Temporality != errorstate.TemporalityUnknown {
			t.Errorf("%s:\n got %q\nwant %q\n  in %+v", name, got, c.want, e)
		}
		if exact := e.Copy.Caveat == ""; exact != (e.Format == failure.FormatConnect) {
			t.Errorf("%s: exact is %t", name, exact)
		}
	}
}

func TestLookalikesAreNoReports(t *testing.T) {
	for _, r := range []errorstate.Record{
		letter("piped", "source_topic", "orders", "source_partition", "1", "source_offset", "2", "source_consumer_group", "app"),
		letter("app", "original_topic", "orders"), embedded("v", "a", "1"), {Value: []byte{0xFF, 3, 200}},
	} {
		if e, err := failure.Decode(r); !errors.Is(err, failure.ErrNoReport) {
			t.Errorf("%+v: got %+v, %v", r, e, err)
		}
	}
}

func TestTheRealCauseDecidesTheGroup(t *testing.T) {
	of := func(trace string) errorstate.Failure {
		return decode(t, record("x-original-topic", "orders", "x-exception-stacktrace", trace)).Failure
	}
	fingerprint := func(f errorstate.Failure) string {
		return f.StackHash + signature.Of(f.Message, f.StackTrace).Fingerprint()
	}
	first := of(trace("abcdefab", "NativeMethodAccessorImpl", 7))
	if same := of(trace("61447064", "GeneratedMethodAccessor12", 8)); fingerprint(same) != fingerprint(first) {
		t.Error("one cause has two groups")
	}
	if other := of(strings.Replace(first.StackTrace, "Billing.charge", "Billing.refund", 1)); fingerprint(other) == fingerprint(first) {
		t.Error("two call sites share a group")
	}
	if first.Description != "Thrown as BillingException: cannot charge" {
		t.Errorf("description: %q", first.Description)
	}
}

func TestARestoredOriginalLosesOnlyItsFormatsLeftovers(t *testing.T) {
	e := decode(t, record("kafka_original-topic", "orders"))
	e.Restore(record("retry_topic-attempts", i32(4), "x-original-topic", "t"))
	if h := e.Original.Headers; len(h) != 1 || h[0].Key != "x-original-topic" || e.Copy.Caveat != "" {
		t.Errorf("got %+v", e)
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range letters {
		var flat []string
		for _, h := range c.record.Headers {
			flat = append(flat, h.Key, string(h.Value))
		}
		f.Add(c.record.Value, strings.Join(flat, "\x1e"))
	}
	f.Add([]byte("v"), "ehs-topic\x1eorders\x1eEHS_OFFSET\x1e-7\x1eehs-failed-at\x1e2026-03-01 14:30Z")
	f.Fuzz(func(t *testing.T, value []byte, headers string) {
		pairs := strings.Split(headers, "\x1e")
		r := record(pairs[:len(pairs)/2*2]...)
		r.Value = value
		before := fmt.Sprint(r)
		e, err := failure.Decode(r)
		if fmt.Sprint(r) != before || err != nil && !errors.Is(err, failure.ErrNoReport) ||
			e.Original.Partition < -1 || e.Original.Offset < -1 {
			t.Errorf("got %+v, %v of %+v", e, err, r)
		}
	})
}
