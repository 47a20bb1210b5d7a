package intake

import (
	"reflect"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/ehs/ehs/errorstate"
)

func FuzzRoundTrip(f *testing.F) {
	f.Add("tenant", []byte("ch"), "no report", int32(3), int64(17))
	f.Add("", []byte{}, "\x00\xff", int32(-1), int64(-1))
	f.Add(headerReferenceOnly, []byte("true"), "", int32(0), int64(0))
	f.Add(headerTopic, []byte("an earlier letter's"), "", int32(0), int64(0))
	f.Add("ehs-dead-letter-note", []byte("an application's"), "", int32(0), int64(0))
	f.Fuzz(func(t *testing.T, key string, value []byte, reason string, partition int32, offset int64) {
		record := errorstate.Record{
			Topic: "failed", Partition: max(partition, -1), Offset: max(offset, -1), Timestamp: time.UnixMilli(1_700_000_000_000),
			Value: value, Headers: []errorstate.Header{{Key: key, Value: value}, {Key: key}},
		}
		whole := ReadDeadLetter(NewDeadLetter(record, "east", reason))
		if !reflect.DeepEqual(whole.Record, record) || whole.ReferenceOnly || whole.Cluster != "east" ||
			len(whole.Reason) > 500 || !utf8.ValidString(whole.Reason) {
			t.Errorf("%+v came back as %+v", record, whole)
		}
		sent := NewDeadLetterReference(record, "east", reason)
		if r := ReadDeadLetter(sent); !r.ReferenceOnly || r.Size() > 0 || len(r.Headers) > 0 || sent.Size() > 1024 ||
			r.Partition != record.Partition || r.Offset != record.Offset {
			t.Errorf("a reference to %+v came back as %+v", record, r)
		}
	})
}

func FuzzSomeoneElsesRecord(f *testing.F) {
	for _, seed := range []string{"", "7", "-4294967295", "4294967296", "-9", "9223372036854775807"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, number []byte) {
		letter := ReadDeadLetter(errorstate.Record{
			Headers: []errorstate.Header{{Key: headerPartition, Value: number}, {Key: headerOffset, Value: number}},
		})
		if letter.Partition < -1 || letter.Offset < -1 || letter.Partition >= 0 && int64(letter.Partition) != letter.Offset {
			t.Errorf("%q is partition %d and offset %d", number, letter.Partition, letter.Offset)
		}
	})
}
