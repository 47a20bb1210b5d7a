package artemis

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/errorstate"
)

var (
	char      = encoded{codeChar, 0, 0, 0, 0xe9}.verbatim()
	decimal32 = encoded{0x74, 1, 2, 3, 4}.verbatim()
)

func marshal(t testing.TB, m *amqp.Message) []byte {
	t.Helper()
	raw, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func stored(raw []byte) (errorstate.Record, error) {
	record, types, err := readMessage(raw)
	document, _ := json.Marshal(types)
	addHeader(&record, headerTypes, string(document))
	return record, err
}

func samples() []*amqp.Message {
	all := []any{
		nil, true, int8(-1), int16(2), int32(3), int64(math.MinInt64), uint8(1), uint16(2), uint32(0), uint64(math.MaxUint64), float32(0.1),
		math.Inf(-1), "", "7", "<ü>", amqp.Symbol("true"), []byte{}, []byte{0xff}, time.UnixMilli(1), amqp.UUID{9}, char, decimal32,
		[]int32{1}, map[any]any{int32(1): "a"}, map[string]any{"list": []any{char}}, encoded{0xa1, 1, 0xff}.verbatim(),
	}
	messages := []*amqp.Message{{Sequence: [][]any{all}}, {Data: [][]byte{{}}}, {Value: amqp.Null{}}}
	for _, value := range all[1:] {
		messages = append(messages, &amqp.Message{Value: value, ApplicationProperties: map[string]any{"p": value}})
	}
	for _, m := range messages {
		m.Header, m.Properties = &amqp.MessageHeader{Durable: true, Priority: 9}, &amqp.MessageProperties{Subject: new("s")}
		m.Annotations = amqp.Annotations{"x-opt-jms-reply-to": int8(1)}
		if m.ApplicationProperties == nil {
			m.ApplicationProperties = map[string]any{}
		}
	}
	return messages
}

func TestEachTypeComesBackByteForByte(t *testing.T) {
	for _, m := range samples() {
		raw := marshal(t, m)
		record, errRead := stored(raw)
		written, err := writeMessage(record)
		if errRead != nil || err != nil {
			t.Errorf("%s: %v, %v", record.Value, errRead, err)
		} else if got := marshal(t, written); !bytes.Equal(got, raw) {
			t.Errorf("%s:\n got %x\nwant %x", record.Value, got, raw)
		}
	}
}

func TestValuesAreStoredAsTextAndTheTypesHoldNone(t *testing.T) {
	record, err := stored(marshal(t, &amqp.Message{
		Value:                 map[string]any{"iban": "CH93", "pin": int32(4711), "initial": char},
		ApplicationProperties: map[string]any{"card": int64(4242)},
	}))
	want := []errorstate.Header{
		{Key: "card", Value: []byte("4242")},
		{Key: headerTypes, Value: []byte(`{"body":"map","fields":{"iban":"string","initial":"char","pin":"int"},` +
			`"headers":{"card":"long"}}`)},
	}
	if err != nil || string(record.Value) != `{"iban":"CH93","initial":"é","pin":4711}` || !reflect.DeepEqual(record.Headers, want) {
		t.Errorf("got %s with %q, %v", record.Value, record.Headers, err)
	}
}

func TestEditsKeepTheirTypesOrAreRefused(t *testing.T) {
	record, _ := stored(marshal(t, &amqp.Message{
		Value: map[string]any{"n": int8(1), "s": "a", "none": nil}, ApplicationProperties: map[string]any{"urgent": false},
	}))
	record.Value, record.Headers[0].Value = []byte(`{"n": " 2", "s": 3, "none": 4, "d": 1.5, "b": true, "t": "x"}`), []byte("True ")
	m, err := writeMessage(record)
	want := map[string]any{"n": int8(2), "s": "3", "none": int64(4), "d": 1.5, "b": true, "t": "x"}
	if err != nil || !reflect.DeepEqual(m.Value, want) || m.ApplicationProperties["urgent"] != true {
		t.Errorf("got %#v, %v", m, err)
	}
	for value, want := range map[string]string{
		`{"n": 4711}`: "the field /n: its value is no byte", `{"n": "null"}`: "no byte", `[]`: "a JSON object", `{} {}`: "must be JSON",
		`{"n": 1, "new": ["x"]}`: "the field /new: a JMS body cannot hold", `{"n": {}}`: "the field /n: a JMS body cannot hold",
	} {
		record.Value = []byte(value)
		if _, err := writeMessage(record); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "4711") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestAValueThatMovesNeedsItsTypeMoved(t *testing.T) {
	for _, c := range []struct {
		sent, want   *amqp.Message
		value, types string
	}{
		{
			&amqp.Message{Sequence: [][]any{{"old", int32(5), int64(7)}}}, &amqp.Message{Sequence: [][]any{{int32(5), int64(7)}}},
			`[5,7]`, `{"body":"stream","fields":["int","long"]}`,
		},
		{
			&amqp.Message{Value: map[string]any{"old": []byte{0}}}, &amqp.Message{Value: map[string]any{"new": []byte{0}}},
			`{"new":"AA=="}`, `{"body":"map","fields":{"new":"bytes"}}`,
		},
	} {
		record, _ := stored(marshal(t, c.sent))
		record.Value = []byte(c.value)
		if _, err := writeMessage(record); err == nil || !strings.Contains(err.Error(), "change the property ehs-jms-types") {
			t.Errorf("%s: got %v", c.value, err)
		}
		addHeader(&record, headerTypes, c.types)
		m, err := writeMessage(record)
		if err != nil || !reflect.DeepEqual([]any{m.Value, m.Sequence}, []any{c.want.Value, c.want.Sequence}) {
			t.Errorf("%s with its types: got %#v, %v", c.value, m, err)
		}
	}
}

func TestPropertiesCannotPoseAsOurs(t *testing.T) {
	properties := map[string]any{
		headerUnreadable: "x", headerTypes: "y", "JMSPriority": "z", "annotation:a": "b", "ehs_reference_only": true,
	}
	raw := marshal(t, &amqp.Message{Value: "order", ApplicationProperties: properties})
	e, errDecode := new(Broker).Decode(t.Context(), toReport("DLQ", rawMessage{raw, len(raw)}))
	m, err := writeMessage(e.Original.Record)
	delete(properties, "ehs_reference_only")
	if errDecode != nil || err != nil || e.ReferenceOnly || m.Value != "order" || !reflect.DeepEqual(m.ApplicationProperties, properties) {
		t.Errorf("got %+v, %v, %v", m, errDecode, err)
	}
}

func FuzzMessages(f *testing.F) {
	for _, m := range samples() {
		f.Add(marshal(f, m))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		e, err := new(Broker).Decode(t.Context(), toReport("DLQ", rawMessage{raw, len(raw)}))
		if err != nil {
			return
		}
		m, err := writeMessage(e.Original.Record)
		if err != nil {
			return // a JMS field of another type
		}
		if again, err := stored(marshal(t, m)); err != nil || !bytes.Equal(again.Value, e.Original.Value) {
			t.Errorf("the body %q comes back as %q, %v", e.Original.Value, again.Value, err)
		}
	})
}
