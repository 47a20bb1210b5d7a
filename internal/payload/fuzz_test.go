package payload

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ehs/ehs/failure/registry"
)

func FuzzDecode(f *testing.F) {
	f.Add(orderSchema, "AVRO", byNumber.Frame(order()))
	f.Add(orderSchema, "AVRO", compressed(order()))
	f.Add(`["null",{"type":"map","values":{"type":"fixed","name":"F","size":1,"logicalType":"decimal","scale":3}}]`,
		"AVRO", byGUID.Frame(long(1, 1, 0, 5, 0)))
	f.Add(invoiceSchema().Text, "PROTOBUF", byNumber.Frame(first(invoice())))
	f.Add(`message M { repeated group G = 1 { optional M m = 2; } }`, "PROTOBUF", byGlue.Frame([]byte{0, 11, 18, 0, 12}))
	f.Add(`{"title":"T"}`, "JSON", byGUID.Frame([]byte(`{"a": [1e400]}`)))
	f.Fuzz(func(t *testing.T, text, language string, value []byte) {
		schema := registry.Schema{Type: registry.Type(language), Text: text}
		if schema.Type == registry.Protobuf {
			schema.References = invoiceSchema().References
		}
		switch d := holding(schema).value(event(value)); {
		case d == nil:
		case strings.Contains(d.Problem, "panic"), (d.Problem == "") != json.Valid([]byte(d.JSON)),
			d.AvroJSON != "" && !json.Valid([]byte(d.AvroJSON)):
			t.Errorf("got %+v", d)
		}
	})
}
