package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/e2e/chaos/journal"
)

// The kinds of message. A failure's code is the kind and a number, so that each kind forms several problems.
const (
	fine      = "FINE"
	temporary = "TEMPORARY"
	// These three fail permanently. The operator resends the fixed ones, closes the obsolete ones, and leaves poison open.
	fixed    = "FIXED"
	obsolete = "OBSOLETE"
	poison   = "POISON"
	// private fails temporarily on every try, until it is erased.
	private = "PRIVATE"
	// junk is written to the error topic, but is not a report.
	junk = "JUNK"

	codesPerKind = 3
	// jeapShare is the inverse of the share of messages whose service reports in jEAP's format.
	jeapShare = 8
)

// traffic generates the messages from the seed.
type traffic struct {
	*system
	// sending guards the next four.
	sending sync.Mutex
	random  *rand.Rand
	number  int
	// generation counts how often the native topic has been deleted.
	generation int
	// failures counts the messages that will fail.
	failures int

	mu      sync.Mutex
	problem error
}

func (s *system) traffic(seed uint64) *traffic {
	return &traffic{system: s, random: rand.New(rand.NewPCG(seed, 0))}
}

// produce sends messages until the total of failing ones has reached the given number.
func (t *traffic) produce(ctx context.Context, failures int) {
	t.sending.Lock()
	defer t.sending.Unlock()
	for t.failures < failures && ctx.Err() == nil {
		t.send(ctx, t.next())
	}
}

// produceMore sends this many more failing messages now.
func (t *traffic) produceMore(ctx context.Context, failures int) {
	t.sending.Lock()
	failures += t.failures
	t.sending.Unlock()
	t.produce(ctx, failures)
}

// produceJunk sends a record that becomes a dead letter.
func (t *traffic) produceJunk(ctx context.Context) {
	t.sending.Lock()
	defer t.sending.Unlock()
	t.number++
	t.send(ctx, &kgo.Record{Topic: t.ErrorTopic, Partition: int32(t.number) % errorPartitions, Headers: t.headers(junk)})
}

func (t *traffic) headers(messageKind string) []kgo.RecordHeader {
	return []kgo.RecordHeader{{Key: "kind", Value: []byte(messageKind)}, {Key: "number", Value: []byte(strconv.Itoa(t.number))}}
}

func privateValue(number int) []byte { return []byte(journal.Private + strconv.Itoa(number)) }

// producePrivate returns the numbers of n messages that are to be erased.
func (t *traffic) producePrivate(ctx context.Context, n int) (numbers []int) {
	t.sending.Lock()
	defer t.sending.Unlock()
	for range n {
		t.number++
		numbers = append(numbers, t.number)
		t.send(ctx, &kgo.Record{
			Topic: t.Topics[nativeTopic], Partition: int32(t.number) % t.partitions,
			Timestamp: t.timestamp(), Value: privateValue(t.number), Headers: t.headers(private),
		})
	}
	return numbers
}

// nextGeneration pauses the traffic while the native topic is replaced.
// What is unread on it will never fail, so later traffic makes up for that.
func (t *traffic) nextGeneration(ctx context.Context, replace func(generation int) error) error {
	t.sending.Lock()
	defer t.sending.Unlock()
	if err := t.flush(ctx); err != nil {
		return err
	}
	var unread int64
	if err := await(ctx, "the native topic's lag", func() (_ bool, err error) {
		unread, _, err = t.unread(ctx, t.Topics[nativeTopic], t.Topics[nativeTopic])
		return err == nil, err
	}); err != nil {
		return err
	}
	t.failures -= int(unread)
	t.generation++
	return replace(t.generation - 1)
}

func (t *traffic) send(ctx context.Context, record *kgo.Record) {
	parts := [][]byte{record.Key, record.Value}
	for _, h := range record.Headers {
		parts = append(parts, []byte(h.Key), h.Value)
	}
	entry := journal.Produced{Number: t.number, Digest: journal.Digest(parts...)}
	if record.Topic == t.Topics[nativeTopic] {
		entry.Generation = t.generation
	}
	t.client.Produce(ctx, record, func(r *kgo.Record, err error) {
		entry.Topic, entry.Partition, entry.Offset = r.Topic, r.Partition, r.Offset
		if err == nil {
			t.produced.Add(entry)
			return
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.problem = fmt.Errorf("produce: %w", err)
	})
}

// flush returns once Kafka has acknowledged every message.
func (t *traffic) flush(ctx context.Context) error {
	err := t.client.Flush(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Join(err, t.problem)
}

func (t *traffic) next() *kgo.Record {
	t.number++
	const streak = 20 // messages for one partition, so that they share a batch
	r := &kgo.Record{
		Topic: t.Topics[nativeTopic], Partition: int32(t.number/streak) % t.partitions,
		Timestamp: t.timestamp(), Key: t.bytes(16), Value: t.bytes(200),
	}
	if t.random.IntN(2000) == 0 {
		r.Value = t.bytes(200_000)
	}
	messageKind := t.messageKind()
	if messageKind != fine && messageKind != junk {
		messageKind += strconv.Itoa(t.random.IntN(codesPerKind))
		t.failures++
	}
	r.Headers = t.headers(messageKind)
	switch {
	case messageKind == junk:
		r.Topic, r.Partition, r.Timestamp = t.ErrorTopic, r.Partition%errorPartitions, time.Now()
	case t.random.IntN(jeapShare) == 0:
		// These get no extra headers, since jEAP's event keeps neither the order of headers, nor repeated ones, nor nulls.
		r.Topic, r.Partition = t.Topics[jeapTopic], r.Partition/jeapShare
	default:
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: "extra", Value: t.bytes(8)}, kgo.RecordHeader{Key: "extra", Value: t.bytes(8)})
	}
	return r
}

func (t *traffic) timestamp() time.Time {
	return t.originalTime.Add(time.Duration(t.generation) * time.Millisecond)
}

func (t *traffic) messageKind() string {
	switch n := t.random.IntN(t.odds); {
	case n < 1:
		return junk
	case n < 20:
		return fine
	case n < 36:
		return temporary
	case n < 42:
		return fixed
	case n < 44:
		return obsolete
	}
	return poison
}

// bytes returns random bytes. One result in twenty is null or empty.
func (t *traffic) bytes(most int) []byte {
	if t.random.IntN(20) == 0 {
		return [][]byte{nil, {}}[t.random.IntN(2)]
	}
	b := make([]byte, 1+t.random.IntN(most))
	for i := range b {
		b[i] = byte(t.random.Uint32())
	}
	return b
}

// operate does what an operator would: it resends what was fixed and closes what is obsolete, each
// unless there is none or that is under way. If a fault gets in its way, the next call makes up for it.
func (s *system) operate(ctx context.Context, guarded bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for messageKind, action := range map[string]string{fixed: "resend", obsolete: "close"} {
		var due bool
		if err := s.sql.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM ehs_operations WHERE action = $1 AND state <> 'finished')
			AND EXISTS (SELECT FROM ehs_errors WHERE state = 'PERMANENT'
				AND group_id = ANY (ARRAY(SELECT id FROM ehs_groups WHERE code LIKE $2)))`,
			action, messageKind+"%").Scan(&due); err != nil || !due {
			continue
		}
		filter := url.Values{"state": {"open"}}
		for i := range codesPerKind {
			filter.Add("code", messageKind+strconv.Itoa(i))
		}
		s.post(ctx, "operations?"+filter.Encode(),
			fmt.Sprintf(`{"action": %q, "reason": "as planned", "rate": 0, "guarded": %t}`, action, guarded))
	}
	// An original that is reported again after its resend counts as that resend's failure, which can halt a guarded operation.
	var halted string
	if s.sql.QueryRow(ctx, "SELECT id::text FROM ehs_operations WHERE state = 'halted'").Scan(&halted) == nil {
		s.post(ctx, "operations/"+halted+"/resume", `{"guarded": false}`)
	}
}

// post reports whether the request is known to have worked.
func (s *system) post(ctx context.Context, route, body string) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	addr := s.instances[rand.IntN(len(s.instances))].addr
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+addr+"/api/v1/"+route, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode < http.StatusMultipleChoices
}
