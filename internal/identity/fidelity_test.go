package identity

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	es "github.com/ehs/ehs/errorstate"
)

// record takes "null" for null.
func record(key, value string, headers ...string) es.Record {
	parts := map[string][]byte{key: []byte(key), value: []byte(value)}
	delete(parts, "null")
	r := es.Record{Key: parts[key], Value: parts[value], Headers: []es.Header{}}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, es.Header{Key: headers[i], Value: []byte(headers[i+1])})
	}
	return r
}

func TestRecognise(t *testing.T) {
	written := time.UnixMilli(1_800_000_000_000)
	at := func(t time.Time, r es.Record) es.Record {
		r.Timestamp = t
		return r
	}
	for name, c := range map[string]struct {
		reported Reported
		found    es.Record
		want     Verdict
	}{
		"its timestamp":            {Reported{Record: at(written, record("k", "copy"))}, record("k", "v"), SameRecord},
		"another timestamp":        {Reported{Record: at(written.Add(time.Millisecond), record("k", "v"))}, record("k", "v"), OtherRecord},
		"another exact value":      {Reported{at(written, record("k", "a")), true, true}, record("k", "b"), OtherRecord},
		"a key that was not known": {Reported{record("null", "v"), true, true}, record("k", "v"), SameRecord},
		"a tombstone with its key": {Reported{Record: record("k", "null")}, record("k", "null"), SameRecord},
		"only its key":             {Reported{Record: record("k", "null")}, record("k", "v"), Unsure},
		"only another key":         {Reported{Record: record("k", "null")}, record("other", "v"), OtherRecord},
		"its value, another key":   {Reported{Record: record("k", "v")}, record("other", "v"), Unsure},
		"nothing":                  {Reported{Record: record("null", "null")}, record("k", "null"), Unsure},
		"serialized again": {
			Reported{Record: record("k", `{"a":[12.5,"ä"],"added":null}`)},
			record("k", `{"dropped": 1, "a": [12.50, "\u00e4"]}`), SameRecord,
		},
		"another id": {
			Reported{Record: record("k", `{"a":1,"id":9007199254740993}`)}, record("k", `{"a":1,"id":9007199254740992}`), Unsure,
		},
		"another list":      {Reported{Record: record("k", `[1]`)}, record("k", `[1,2]`), Unsure},
		"another shape":     {Reported{Record: record("k", `{"a":1,"b":{}}`)}, record("k", `{"a":1,"b":"x"}`), Unsure},
		"nothing in common": {Reported{Record: record("k", `{"a":1}`)}, record("k", `{"b":1}`), Unsure},
	} {
		if got := c.reported.Recognise(at(written, c.found)); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestUnwrapBytes(t *testing.T) {
	got := UnwrapBytes(record(`"aw=="`, `""`, "a", "1", "__TypeId__", "[B", "__Key_TypeId__", "[B"))
	if want := record("k", "", "a", "1"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
	for _, r := range []es.Record{
		record("k", `"aw=="`), record("k", `"aw=="`, "__TypeId__", "java.lang.String"), record(`"aw=="`, "null", "__TypeId__", "[B"),
		record("k", `'aw=='`, "__TypeId__", "[B"), record("k", `"not base64"`, "__TypeId__", "[B"),
	} {
		if got := UnwrapBytes(r); !reflect.DeepEqual(got, r) {
			t.Errorf("%q became %q", fmt.Sprint(r), fmt.Sprint(got))
		}
	}
}
