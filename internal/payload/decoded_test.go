package payload

import (
	"bytes"
	"testing"

	"go.uber.org/zap"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/redact"
)

func TestAvroJSONShowsNoMoreThanTheMaskedJSON(t *testing.T) {
	plain := Decoded{JSON: `{"iban":"CH93","born":"1970-01-12"}`, AvroJSON: `{"iban": {"string": "CH93"}, "born": {"int": 11}}`}
	rules := func(rules redact.Rules) redact.Redactor {
		redactor, err := redact.New(rules)
		if err != nil {
			t.Fatal(err)
		}
		return redactor
	}
	byPath := redact.RedactorFunc(func(c redact.Content) redact.Content {
		c.Value = bytes.ReplaceAll(c.Value, []byte(`"iban":"CH93"`), []byte(`"iban":0`))
		return c
	})
	for name, c := range map[string]struct {
		redactor       redact.Redactor
		json, avroJSON string
	}{
		"nothing": {rules(redact.Rules{Fields: []string{"other"}}), plain.JSON, plain.AvroJSON},
		"a field": {
			rules(redact.Rules{Fields: []string{"iban"}}),
			`{"iban":"•••","born":"1970-01-12"}`, `{"iban": "•••", "born": {"int": 11}}`,
		},
		"a date": {
			rules(redact.Rules{Patterns: []string{`\d{4}-\d\d-\d\d`}}),
			`{"iban":"CH93","born":"•••"}`, `{"iban":"CH93","born":"•••"}`,
		},
		"a path":  {byPath, `{"iban":0,"born":"1970-01-12"}`, `{"iban":0,"born":"1970-01-12"}`},
		"a panic": {redact.RedactorFunc(func(redact.Content) redact.Content { panic("bug") }), `"[hidden]"`, `"[hidden]"`},
	} {
		got := plain
		masked := Masker{c.redactor, zap.NewNop()}.Decoded("billing", errorstate.Record{}, nil, &got)
		if got.JSON != c.json || got.AvroJSON != c.avroJSON || masked != (c.json != plain.JSON) {
			t.Errorf("%s: got %s and %s, masked: %v", name, got.JSON, got.AvroJSON, masked)
		}
	}
	key := plain
	masker := Masker{Redactor: rules(redact.Rules{Fields: []string{"iban"}})}
	masker.Decoded("billing", errorstate.Record{}, &key, nil)
	if key.JSON != `{"iban":"•••","born":"1970-01-12"}` {
		t.Errorf("the key: %s", key.JSON)
	}
}

func TestMasksReachAllPartsOfAJMSMessage(t *testing.T) {
	redactor, err := redact.New(redact.Rules{Fields: []string{"iban", "bank:account"}})
	if err != nil {
		t.Fatal(err)
	}
	const value = `{"doc":"Q0g5Mw==","items":["Q0g5Mw==","note"]}`
	record := errorstate.Record{Value: []byte(value), Headers: []errorstate.Header{
		{Key: "annotation:iban", Value: []byte("CH93")}, {Key: "property:bank:account", Value: []byte("CH93")},
		{Key: "ehs-jms-types", Value: []byte(`{"body":"map","fields":{"doc":"bytes","items":["amqp","string"]}}`)},
	}}
	e := Masker{Redactor: redactor}.Error(errorstate.Error{
		Event: errorstate.CausingEvent{Record: record}, Edited: &errorstate.Record{Value: []byte(value)},
	})
	const want = `{"doc":"[hidden]","items":["[hidden]","note"]}`
	if string(e.Event.Value) != want || string(e.Edited.Value) != want {
		t.Errorf("got %s, edited to %s", e.Event.Value, e.Edited.Value)
	}
	for _, h := range e.Event.Headers[:2] {
		if string(h.Value) != redact.Mask {
			t.Errorf("%s is %s", h.Key, h.Value)
		}
	}
}
