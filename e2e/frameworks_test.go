package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
)

var (
	// Serialized again, it is {"id":1,"amount":12.5}.
	order = errorstate.Record{
		Partition: 1, Key: []byte("order"), Value: []byte(`{"id": 1, "amount": 12.50, "unknown": true}`), Headers: awkwardHeaders,
	}
	// Spring's JSON serializer turns it into a string of base64.
	garbage   = errorstate.Record{Partition: 1, Key: []byte("garbage"), Value: []byte("{not JSON \xff\x00"), Headers: awkwardHeaders}
	tombstone = errorstate.Record{Key: []byte("tombstone")}
)

// cause is the exception that an error must name, with the start of its message.
type cause struct{ code, message string }

var (
	bankDown = cause{"java.net.ConnectException", "ConnectException: the bank is down"}
	jackson2 = cause{"com.fasterxml.jackson.core.JsonParseException", "JsonParseException: Unexpected character"}
	jackson3 = cause{"tools.jackson.core.exc.StreamReadException", "StreamReadException: Unexpected character"}
	// SmallRye writes no stack trace, and of these two failures only its own wrappers' classes.
	smallRyeThrown = cause{
		"io.smallrye.reactive.messaging.providers.ProcessingException",
		"ProcessingException: SRMSG00103: Exception thrown when calling the method ehs.SmallRye#throwing",
	}
	smallRyeUnreadable = cause{
		"org.apache.kafka.common.errors.RecordDeserializationException", "RecordDeserializationException: Unexpected character",
	}
	// The broker knows of no exception.
	rejected = cause{"", "Offset rejected by client."}
)

// framework is a service of jvm/src. TOPIC stands for the topic that it consumes.
type framework struct {
	name, format, deadLetters, service string
	// thrown is the cause of a failure in the handler, and unreadable that of one on garbage.
	thrown, unreadable cause
}

var frameworks = []framework{
	{"spring", "spring-kafka", "TOPIC-dlt", "TOPIC-billing", bankDown, jackson3},
	{"spring-retry", "spring-kafka", "TOPIC-dlt", "TOPIC-billing", bankDown, jackson3},
	{"cloud-stream", "spring-cloud-stream", "error.TOPIC.TOPIC-billing", "TOPIC-billing", bankDown, bankDown},
	// Garbage never gets as far as the binder, which writes the dead letters.
	{"cloud-stream-json", "spring-cloud-stream", "error.TOPIC.TOPIC-billing", "TOPIC-billing", bankDown, cause{}},
	{"smallrye", "smallrye", "dead-letter-topic-throwing", "throwing", smallRyeThrown, smallRyeUnreadable},
	{"smallrye-nack", "smallrye", "dead-letter-topic-nacking", "nacking", bankDown, smallRyeUnreadable},
	// Under this strategy the handler gets null for garbage, and its exception is the one reported.
	{"smallrye-delayed", "smallrye", "dead-letter-topic-delaying", "delaying", bankDown, bankDown},
	{"connect", "kafka-connect", "TOPIC-dlt", "TOPIC-sink", bankDown, jackson2},
	{"streams", "kafka-streams", "TOPIC-dlt", "invoicing", bankDown, jackson3},
	{"share", "share-group", "dlq.TOPIC", "TOPIC-billing", rejected, rejected},
	{"share-copy", "share-group", "dlq.TOPIC", "TOPIC-billing", rejected, rejected},
}

func (f framework) deadLetterTopic(system string) string {
	return strings.ReplaceAll(f.deadLetters, "TOPIC", system+"-"+f.name)
}

// feed writes records for the framework to fail on. The first one will fail again on its first resend.
func (f framework) feed(t *testing.T, topic string) (want []failed) {
	failsTwice := order
	failsTwice.Key, failsTwice.Headers = []byte("stubborn"), slices.Concat(awkwardHeaders, headersOf("stubborn="+topic))
	add := func(c cause, records ...errorstate.Record) {
		for _, r := range produce(t, topic, records...) {
			want = append(want, failed{r, strings.ReplaceAll(f.service, "TOPIC", topic), c.code, c.message, f.format})
		}
	}
	add(f.thrown, failsTwice, order, tombstone)
	if f.unreadable != (cause{}) {
		add(f.unreadable, garbage)
	}
	return want
}

// The dead letters are there before the instance starts, as they are for a team that adopts it.
func TestJavaFrameworksDeadLettersAreReadAndResent(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	args, want := []string{"ehs.Services"}, map[string][]failed{}
	for _, f := range frameworks {
		topic := s.name + "-" + f.name
		s.createTopic(topic)
		want[f.name] = f.feed(t, topic)
		// SmallRye's names are the same in each run.
		t.Cleanup(func() { _ = s.admin.DeleteTopic(f.deadLetterTopic(s.name)) })
		// One container has all of SmallRye's channels.
		if !strings.HasPrefix(f.name, "smallrye-") {
			args = append(args, f.name+"="+topic)
		}
	}
	// SmallRye's delayed retry keeps a record's partition. All other topics are made by the frameworks.
	s.createTopic(s.name + "-smallrye-delayed_10")
	s.createTopic("dead-letter-topic-delaying")
	services := s.java(args...)
	for _, f := range frameworks {
		awaitDeadLetters(t, f.deadLetterTopic(s.name), len(want[f.name]))
	}

	in := s.serve(
		fmt.Sprintf("EHS_ERROR_TOPICS=%[1]s-*-dlt, error.%[1]s-*, dlq.%[1]s-*, dead-letter-topic-*", s.name),
		"EHS_SOURCES=error-topic="+s.name+"-streams-dlt service=invoicing")
	// With t.Parallel they would queue behind all other tests, and the JVM would poll until then.
	var subtests sync.WaitGroup
	defer subtests.Wait()
	for _, f := range frameworks {
		subtest := func(t *testing.T) {
			want := want[f.name]
			errs := in.expect(t, want...)
			errs[0] = in.failAgain(t, errs[0], want[0])
			for i, e := range errs {
				if f.name == "share" { // its dead letter holds nothing but a position
					e.Warnings = slices.DeleteFunc(e.Warnings, func(w string) bool {
						return strings.HasPrefix(w, identity.UnconfirmedWarning)
					})
				}
				in.expectOriginal(t, e, services.received, want[i].original)
			}
		}
		subtests.Go(func() { t.Run(f.name, subtest) })
	}
}

func TestSpringsBase64IsUndoneWhenTheOriginalIsGone(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	original := produce(t, s.orders, garbage)[0]
	spring := s.java("ehs.Services", "spring="+s.orders)
	awaitDeadLetters(t, s.orders+"-dlt", 1)
	ok(t, s.admin.DeleteRecords(s.orders, map[int32]int64{original.Partition: original.Offset + 1}))
	in := s.serve("EHS_ERROR_TOPICS=" + s.orders + "-dlt")
	e := in.expect(t, failed{original, s.orders + "-billing", jackson3.code, jackson3.message, "spring-kafka"})[0]
	if got := in.resend(t, e, spring.received); describe(got) != describe(original) || len(e.Warnings) != 1 {
		t.Errorf("the consumer received\n     %s\nwant %s\nwarnings: %q", describe(got), describe(original), e.Warnings)
	}
}
