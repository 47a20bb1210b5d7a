package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/operator"
)

// A copy that passes through a map cannot keep these.
var awkwardHeaders = headersOf("tag=a", "null", "tag=b", "empty=", "binary=\x00\xff")

func (s *system) createTopic(name string) {
	s.Helper()
	ok(s, s.admin.CreateTopic(name, &sarama.TopicDetail{NumPartitions: 2, ReplicationFactor: 1}, false))
}

// awaitDeadLetters waits for n records on a topic that may not exist yet, and logs them for whoever looks into a failure.
func awaitDeadLetters(t *testing.T, topic string, n int) {
	t.Helper()
	client := franz(t, kgo.ConsumeTopics(topic))
	defer client.Close()
	await(t, "the dead letters on "+topic, func() bool {
		client.ForceMetadataRefresh()
		for _, r := range client.PollFetches(nil).Records() { //nolint:staticcheck // Without a context it does not block.
			letter := errorstate.Record{Topic: topic, Partition: r.Partition, Key: r.Key, Value: r.Value}
			for _, h := range r.Headers {
				letter.Headers = append(letter.Headers, errorstate.Header(h))
			}
			t.Log(describe(letter))
			n--
		}
		return n <= 0
	})
}

// failed is a record that a service failed on, and what its error must say. The message may go on.
type failed struct {
	original                       errorstate.Record
	service, code, message, format string
}

// expect checks that the errors of the originals' topic are the wanted ones, and returns them in that order.
func (in instance) expect(t *testing.T, want ...failed) (details []operator.Detail) {
	t.Helper()
	errs := in.awaitErrors(t, want[0].original.Topic, len(want))
	for _, w := range want {
		i := slices.IndexFunc(errs, func(e operator.Summary) bool {
			return e.Topic == w.original.Topic && e.Partition == w.original.Partition && e.Offset == w.original.Offset
		})
		if i < 0 {
			t.Fatalf("no error at partition %d, offset %d: %+v", w.original.Partition, w.original.Offset, errs)
		}
		details = append(details, in.check(t, errs[i], w))
	}
	return details
}

// awaitErrors waits for the topic to have n errors, and returns them, the newest first. More fail the test.
func (in instance) awaitErrors(t *testing.T, topic string, n int) []operator.Summary {
	t.Helper()
	var page operator.ErrorPage
	await(t, "the errors of "+topic, func() bool {
		in.call(t, http.MethodGet, "/errors?sort=-createdAt&topic="+topic, &page)
		return len(page.Errors) >= n
	})
	if len(page.Errors) != n {
		t.Fatalf("want %d errors: %+v", n, page.Errors)
	}
	return page.Errors
}

func (in instance) check(t *testing.T, listed operator.Summary, w failed) (e operator.Detail) {
	t.Helper()
	in.call(t, http.MethodGet, "/errors/"+listed.ID.String(), &e)
	if e.Service != w.service || e.Code != w.code || !strings.HasPrefix(e.Message, w.message) || e.Format != w.format {
		t.Errorf("%s: service, code, message and format:\n got %q\nwant %q", w.original.Key,
			[]string{e.Service, e.Code, e.Message, e.Format}, []string{w.service, w.code, w.message, w.format})
	}
	return e
}

// failAgain resends a message that will fail again, and returns the error of that second attempt.
func (in instance) failAgain(t *testing.T, first operator.Detail, w failed) operator.Detail {
	t.Helper()
	var before operator.ErrorPage
	in.call(t, http.MethodGet, "/errors?topic="+first.Topic, &before)
	in.call(t, http.MethodPost, "/errors/"+first.ID.String()+"/resend", nil)
	second := in.check(t, in.awaitErrors(t, first.Topic, len(before.Errors)+1)[0], w)
	if len(second.Attempts) != 2 || second.Attempts[0].ID != first.ID || second.GroupID != first.GroupID {
		t.Errorf("the second failure is not the next attempt of %s in its group %s: %+v", first.ID, first.GroupID, second.Attempts)
	}
	return second
}

func (in instance) expectOriginal(t *testing.T, e operator.Detail, received func() []errorstate.Record, original errorstate.Record) {
	t.Helper()
	if got := in.resend(t, e, received); describe(got) != describe(original) || len(e.Warnings) > 0 {
		t.Errorf("the consumer received\n     %s\nwant %s\nwarnings: %q", describe(got), describe(original), e.Warnings)
	}
}

// resend returns what the consumer receives, without the headers that mark a resend.
func (in instance) resend(t *testing.T, e operator.Detail, received func() []errorstate.Record) (got errorstate.Record) {
	t.Helper()
	in.call(t, http.MethodPost, "/errors/"+e.ID.String()+"/resend", nil)
	await(t, "the consumer to receive the resend", func() bool {
		return slices.ContainsFunc(received(), func(r errorstate.Record) bool {
			var mark identity.ResendMark
			got, mark = identity.RemoveResendMark(r)
			if mark.ID == e.ID.String() && mark.TargetService != "" && mark.TargetService != e.Service {
				t.Errorf("the resend is addressed to %q", mark.TargetService)
			}
			return mark.ID == e.ID.String()
		})
	})
	return got
}

// franz is a client that shares no code with the service's.
func franz(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(kafka.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	ok(t, err)
	t.Cleanup(client.Close)
	return client
}

// produce writes the records to the topic, and returns them with their positions.
func produce(t *testing.T, topic string, records ...errorstate.Record) (produced []errorstate.Record) {
	t.Helper()
	client := franz(t, kgo.ProducerLinger(0))
	for _, r := range records {
		record := &kgo.Record{Topic: topic, Partition: r.Partition, Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader(h))
		}
		ok(t, client.ProduceSync(t.Context(), record).FirstErr())
		r.Topic, r.Offset = topic, record.Offset
		produced = append(produced, r)
	}
	return produced
}

// headersOf takes each header as name=value, or as a name alone for a null value.
func headersOf(texts ...string) (headers []errorstate.Header) {
	for _, text := range texts {
		h := errorstate.Header{Key: text}
		if key, value, found := strings.Cut(text, "="); found {
			h = errorstate.Header{Key: key, Value: []byte(value)}
		}
		headers = append(headers, h)
	}
	return headers
}

// describe is all that a resend must keep, with null told from empty.
func describe(r errorstate.Record) string {
	quote := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return fmt.Sprintf("%.200q", b)
	}
	text := fmt.Sprintf("%s/%d key=%s value=%s", r.Topic, r.Partition, quote(r.Key), quote(r.Value))
	for _, h := range r.Headers {
		text += fmt.Sprintf(" %s:%s", h.Key, quote(h.Value))
	}
	return text
}
