package e2e

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/persistence"
)

// serveWithin starts an instance, and fails the test if that ever held more than so many MiB of memory.
func (s *system) serveWithin(mebibytes int, settings ...string) (in instance, checkAndStop func()) {
	in = s.serve(settings...)
	return in, func() {
		s.Helper()
		peak := in.peakMiB(s.T)
		s.Logf("at most %d MiB were resident", peak)
		if peak > mebibytes {
			s.Errorf("that is more than %d MiB", mebibytes)
		}
		in.Stop(syscall.SIGTERM)
	}
}

// batchProducer writes to the error topic's first partition, in batches that are limited only once they are compressed.
func (s *system) batchProducer(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(kafka.Addr), kgo.DefaultProduceTopic(s.errorTopic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ManualFlushing(), kgo.ProducerBatchMaxBytes(512<<20), kgo.BrokerMaxWriteBytes(1<<30))...)
	ok(s, err)
	s.Cleanup(client.Close)
	return client
}

func (s *system) sendBatch(client *kgo.Client, records ...*kgo.Record) {
	s.Helper()
	promise := kgo.AbortingFirstErrPromise(client)
	for _, record := range records {
		client.Produce(s.Context(), record, promise.Promise())
	}
	ok(s, client.Flush(s.Context()))
	ok(s, promise.Err())
}

func (s *system) reportWith(code, value string, more ...kgo.RecordHeader) *kgo.Record {
	return &kgo.Record{
		Value: []byte(value), Headers: append(more, kgo.RecordHeader{Key: "ehs-topic", Value: []byte(s.orders)},
			kgo.RecordHeader{Key: "ehs-code", Value: []byte(code)}),
	}
}

func glueFrame(parts ...[]byte) []byte {
	framed := bytes.NewBuffer(append([]byte{3, 5}, make([]byte, 16)...))
	w, _ := zlib.NewWriterLevel(framed, zlib.BestSpeed)
	for _, part := range parts {
		_, _ = w.Write(part)
	}
	_ = w.Close()
	return framed.Bytes()
}

func TestInputPastTheLimitsIsKeptAndIntakeGoesOn(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	in, checkMemory := s.serveWithin(1024, "GOMEMLIMIT=768MiB", "EHS_AUTH=basic", "EHS_BASIC_USERS=anna:pw",
		"EHS_ACCESS_RULES=user=anna permissions=view", "EHS_REDACT_FIELDS=pin")
	producer := s.batchProducer(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	huge := fmt.Appendf(nil, "first\n%slast", strings.Repeat("\tat a.B.c(B.java:1)\n", 2_500_000))
	glueBomb := glueFrame(slices.Repeat([][]byte{make([]byte, 1<<20)}, 256)...)
	values := map[string]string{
		"trace": "v", "message": "v", "glue": string(glueBomb), "healthy": "v",
		"deep":   strings.Repeat(`["]",`, 9000) + `{"pin":"s3cr3t","a":"needle"}` + strings.Repeat("]", 9000),
		"deeper": strings.Repeat("[", 1_000_000) + `{"pin":"s3cr3t"}` + strings.Repeat("]", 1_000_000),
	}
	for _, record := range []*kgo.Record{
		s.reportWith("trace", "v", kgo.RecordHeader{Key: "ehs-stack-trace", Value: huge}),
		s.reportWith("message", "v", kgo.RecordHeader{Key: "ehs-message", Value: huge}),
		s.reportWith("glue", values["glue"]), s.reportWith("deep", values["deep"]), s.reportWith("deeper", values["deeper"]),
		{Key: []byte("glue"), Value: glueBomb},
		s.reportWith("headers", "v", make([]kgo.RecordHeader, 1_000_000)...),
		s.reportWith("large", strings.Repeat("v", 40<<20)),
		s.reportWith("healthy", "v"),
	} {
		s.sendBatch(producer, record)
	}

	site := strings.Replace(in.url, "//", "//anna:pw@", 1)
	for _, e := range s.awaitState(len(values), errorstate.Permanent) {
		if string(e.Event.Value) != values[e.Failure.Code] {
			t.Errorf("%s: the value is altered", e.Failure.Code)
		}
		text, cut := map[string]string{"trace": e.Failure.StackTrace, "message": e.Failure.Message}[e.Failure.Code]
		keepsBothEnds := len(text) <= 1<<20 && strings.HasPrefix(text, "first") && strings.HasSuffix(text, "last")
		if cut != (len(e.Warnings) == 1) || cut && (!keepsBothEnds || !strings.Contains(e.Warnings[0], "was cut: it has 50000010 bytes")) {
			t.Errorf("%s: %d bytes of text, and the warnings %q", e.Failure.Code, len(text), e.Warnings)
		}
		if status, page := get(site + "/errors/" + e.ID.String()); status != http.StatusOK || len(page) > 8<<20 ||
			strings.Contains(page, "s3cr3t") {
			t.Errorf("%s: its page has status %d and %d bytes", e.Failure.Code, status, len(page))
		}
	}
	for words, total := range map[string]int{"needle": 1, "s3cr3t": 0} {
		if _, body := get(site + "/api/v1/errors?payload=" + words); !strings.Contains(body, fmt.Sprintf(`"total":%d,`, total)) {
			t.Errorf("a search for %s: %.300s", words, body)
		}
	}
	await(t, "the dead letters", func() bool { return strings.Count(in.Output(), "sent a record to the dead letter topic") == 3 })
	// The large letter fills a page, and its place in the list depends on the partitions that the letters went to.
	var letters []operator.DeadLetter
	for cursor, more := "", true; more; more = cursor != "" {
		var page operator.DeadLetterPage
		_, body := get(site + "/api/v1/dead-letters?cursor=" + cursor)
		ok(t, json.Unmarshal([]byte(body), &page))
		letters, cursor = append(letters, page.DeadLetters...), page.Next
	}
	least := map[string]int{"not a failure report": len(glueBomb), "1000002 headers": 1, "has 41943": 40 << 20}
	for _, letter := range letters {
		maps.DeleteFunc(least, func(reason string, size int) bool {
			return strings.Contains(letter.Reason, reason) && letter.Size >= size && !letter.ReferenceOnly
		})
		if status, page := get(site + "/dead-letters/" + letter.ID); status != http.StatusOK || len(page) > 8<<20 {
			t.Errorf("%s: its page has status %d and %d bytes", letter.Reason, status, len(page))
		}
	}
	if len(least) > 0 {
		t.Errorf("the dead letters lack %v: %+v", least, letters)
	}
	checkMemory()
}

func TestARecordThatInflatesPastTheLimitWaitsOnItsTopic(t *testing.T) {
	t.Parallel()
	for name, codec := range map[string]kgo.CompressionCodec{"gzip": kgo.GzipCompression(), "zstd": kgo.ZstdCompression()} {
		t.Run(name, func(t *testing.T) {
			s := newSystem(t)
			in, checkMemory := s.serveWithin(200)
			producer := s.batchProducer(kgo.ProducerBatchCompression(codec))
			s.sendBatch(producer, s.reportWith("before", "v"))
			s.awaitState(1, errorstate.Permanent)
			s.sendBatch(producer, s.reportWith("bomb", "v", kgo.RecordHeader{Key: "ehs-message", Value: bytes.Repeat([]byte("a"), 70<<20)}))
			s.sendBatch(producer, s.reportWith("after", "v"))
			s.awaitLog(in, name+" batch decompressed to more than 67108864 bytes")
			s.awaitState(1, errorstate.Permanent)
			checkMemory()

			s.serve("EHS_MEMORY_BUDGET=256MiB")
			s.awaitState(3, errorstate.Permanent)
		})
	}
}

func TestAnAbortedTransactionIsNotTakenIn(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.serve()
	plain, transactional := s.batchProducer(), s.batchProducer(kgo.TransactionalID(s.name))
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		ok(t, transactional.BeginTransaction())
		s.sendBatch(transactional,
			s.reportWith(map[kgo.TransactionEndTry]string{kgo.TryAbort: "aborted", kgo.TryCommit: "committed"}[end], "v"))
		s.sendBatch(plain, s.reportWith("plain", "v")) // it is within the open transaction
		ok(t, transactional.EndTransaction(t.Context(), end))
	}
	s.sendBatch(plain, s.reportWith("last", "v"))
	var codes []string
	await(t, "the last report", func() bool {
		errs, _ := s.store.Find(t.Context(), persistence.Query{Limit: 100})
		codes = nil
		for _, e := range errs {
			codes = append(codes, e.Failure.Code)
		}
		return slices.Contains(codes, "last")
	})
	if got := strings.Join(codes, " "); got != "plain committed plain plain last" {
		t.Errorf("stored: %s", got)
	}
}
