package failure_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ehs/ehs/failure"
)

var homeGrown = failure.Source{Targeted: true, Headers: failure.HeaderNames{
	Topic: "x-original-topic", Partition: "p", Offset: "o", Service: "s", ConsumerGroup: "g", Code: "c", Message: " Why ", StackTrace: "st",
}}

func TestNamedHeaders(t *testing.T) {
	const topic, silent = "x-original-topic", "A dead letter that does not say why it failed."
	for want, pairs := range map[string][]string{
		"headers|orders|billing|b-1|true|E1|no stock": {topic, "orders", "s", "billing", "g", "b-1", "c", "E1", "why", "no stock"},
		"headers|orders|billing||true||last": {
			topic, "old", "why", "first", " X-Original-Topic", " orders ", "S", "billing", "WHY", "last",
		},
		"headers|orders|b-1|b-1|false||" + silent: {topic, "orders", "g", "b-1"},
		"headers|orders|dlq||false|" + timeout:    {topic, "orders", "st", trace("1", "Method", 7)},
		"headers|orders|dlq||false|E1|no stock":   {topic, "orders", "st", trace("1", "Method", 7), "c", "E1", "why", "no stock"},
		"headers|orders|dlq||false||" + silent:    {"ehs-topic", "old", topic, "orders"},
		"native|orders|mail||true||":              {topic, "old", "why", "old", "ehs-topic", "orders", "ehs-service", "mail"},
		"watermill|orders|dlq||false|E1|poisoned": {topic, "old", "topic_poisoned", "orders", "reason_poisoned", "poisoned", "c", "E1"},
	} {
		e, err := homeGrown.Decode(letter("dlq", pairs...), failure.Decode)
		f, targeted := e.Failure, fmt.Sprint(e.Targeted)
		got := strings.Join([]string{e.Format, e.Original.Topic, f.Service, f.ConsumerGroup, targeted, f.Code, f.Message}, "|")
		if err != nil || got != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestNamedNumbersAreTextOrBigEndian(t *testing.T) {
	for _, c := range []struct{ partition, offset, want string }{
		{"3", "17", "3 17 0"}, {i32(3), i64(1 << 40), "3 1099511627776 0"}, {i64(3), i32(49), "3 49 0"}, {i32(0), i64(0), "0 0 0"},
		{" 12 ", "1234567\n", "12 1234567 0"}, {"1000", "12345678", "1000 12345678 0"}, {i32(3), "12345678", "3 12345678 0"},
		{"3", "1234", "3 1234 0"}, {i32(3), "1234", "3 825373492 0"},
		{"", "", "-1 -1 0"}, {i32(1<<32 - 1), "-1", "-1 -1 0"},
		{"None", "null", "-1 -1 2"}, {i64(1 << 40), "\x00\x01", "-1 -1 2"}, {"-7", i64(1 << 63), "-1 -1 2"},
	} {
		e, err := homeGrown.Decode(letter("dlq", "x-original-topic", "orders", "p", c.partition, "o", c.offset), failure.Decode)
		if got := fmt.Sprint(e.Original.Partition, e.Original.Offset, len(e.Warnings)); err != nil || got != c.want {
			t.Errorf("%q and %q: got %s, %v, want %s", c.partition, c.offset, got, err, c.want)
		}
	}
}

func TestARecordWithoutTheTopicHeader(t *testing.T) {
	source := failure.Source{Service: "billing", Headers: failure.HeaderNames{Topic: "from", Message: "why"}}
	r := letter("dlq", "from", " ", "why", "no stock")
	if _, err := source.Decode(r, failure.Decode); !errors.Is(err, failure.ErrNoReport) || !strings.Contains(err.Error(), "header from") {
		t.Errorf("without a topic: %v", err)
	}
	source.Topic = "orders"
	e, err := source.Decode(r, failure.Decode)
	if got := fmt.Sprint(e.Format, "|", e.Original.Topic, "|", e.Failure.Service, "|", e.Failure.Message); err != nil ||
		got != "stated|orders|billing|no stock" {
		t.Errorf("with a topic: %s, %v", got, err)
	}
}

func TestRestoreKeepsTheDroppedHeadersOnce(t *testing.T) {
	source := failure.Source{Headers: failure.HeaderNames{Topic: "from[0]"}, DropHeaders: []string{"X-Failed-*", ""}}
	e, err := source.Decode(letter("dlq", "x-failed-on", "a", "added", "1", "from[0]", "orders", "x-failed-on", "b"), failure.Decode)
	e.Restore(record("own", "1", "x-failed-on", "a"))
	want := record("own", "1", "x-failed-on", "a", "from[0]", "orders", "x-failed-on", "b").Headers
	if err != nil || !reflect.DeepEqual(e.Original.Headers, want) {
		t.Errorf("got %q, %v", e.Original.Headers, err)
	}
}
