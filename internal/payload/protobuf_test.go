package payload

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/registry"
)

func protoFile(text string) registry.Schema {
	return registry.Schema{Type: registry.Protobuf, Text: `syntax = "proto3"; package shop; ` + text}
}

func invoiceSchema() registry.Schema {
	schema := protoFile(`import "line.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
		import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto"; import "google/protobuf/any.proto";
		message Invoice {
			enum State { NEW = 0; PAID = 1; }
			uint64 serial = 9; State state = 1; repeated Line lines = 2; map<int32, double> rates = 3; bytes blob = 4;
			int32 zero = 5; optional int32 unset = 6;
			oneof payer { string person = 7; string firm = 8; }
			google.protobuf.Timestamp at = 10; google.protobuf.Duration late = 11; google.protobuf.Int64Value count = 12;
			google.protobuf.Struct extra = 13; google.protobuf.Any any = 14;
		}`)
	schema.References = map[string]registry.Schema{"line.proto": protoFile(`message Line { string sku = 1; }`)}
	return schema
}

func invoiceFiles() linker.Files {
	sources := map[string]string{"invoice.proto": invoiceSchema().Text, "line.proto": invoiceSchema().References["line.proto"].Text}
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}
	return must(compiler.Compile(context.Background(), "invoice.proto", "line.proto"))
}

// invoice is written by Protobuf's own library.
func invoice() []byte {
	files := invoiceFiles()
	m := dynamicpb.NewMessage(files[0].Messages().Get(0))
	must(0, protojson.UnmarshalOptions{Resolver: files.AsResolver()}.Unmarshal([]byte(`{
		"serial": "18446744073709551615", "state": "PAID", "lines": [{"sku": "a"}, {}],
		"rates": {"10": "NaN", "9": 0.5}, "blob": "/wA=", "firm": "", "at": "2024-02-29T10:00:00.5Z",
		"late": "-0.25s", "count": "9007199254740993",
		"extra": {"list": [1, null, "x", {}]}, "any": {"@type": "x/shop.Line", "sku": "b"}}`), m))
	return must(proto.Marshal(m))
}

func field(number protowire.Number, content ...byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

func first(parts ...[]byte) []byte { return slices.Concat(append([][]byte{{0}}, parts...)...) }

func TestProtobufReadsAsPeopleExpect(t *testing.T) {
	d := decode(invoiceSchema(), first(invoice()))
	wantJSON(t, d, `{"serial":18446744073709551615,"state":"PAID","lines":[{"sku":"a"},{"sku":""}],`+
		`"rates":{"9":0.5,"10":"NaN"},"blob":"0xff00","zero":0,"firm":"",`+
		`"at":"2024-02-29T10:00:00.5Z","late":"-0.25s","count":9007199254740993,`+
		`"extra":{"list":[1,null,"x",{}]},"any":{"@type":"x/shop.Line","value":{"sku":"b"}}}`)
	if d.SchemaName != "shop.Invoice" || d.AvroJSON != "" {
		t.Errorf("got %+v", d)
	}
}

func TestProtobufAsRegistriesHoldIt(t *testing.T) {
	// No reference comes with these imports, and the map is spelled out.
	wantJSON(t, decode(protoFile(`import "confluent/meta.proto"; import "confluent/type/decimal.proto";
		import "google/type/date.proto"; import "google/type/timeofday.proto";
		message Row {
			option (confluent.message_meta) = { doc: "a row" };
			confluent.type.Decimal sum = 1 [(confluent.field_meta) = { params: [{ key: "scale", value: "2" }] }];
			google.type.Date day = 2; google.type.TimeOfDay time = 3;
			repeated .shop.Row.TagsEntry tags = 4;
			message TagsEntry { option map_entry = true; string key = 1; string value = 2; }
		}`), first(field(1, 10, 2, 0x04, 0xe2, 24, 2), field(2, 8, 0xe8, 0x0f, 16, 2, 24, 29), field(3, 8, 9),
		field(4, 10, 1, 'k', 18, 1, 'v'), field(99, 'x'))),
		`{"sum":12.50,"day":"2024-02-29","time":"09:00:00","tags":{"k":"v"},"(unknown fields)":"0x9a060178"}`)
	wantJSON(t, decode(protoFile(`import "confluent/types/decimal.proto"; import "confluent/type/decimal.proto";
		import "google/type/localized_text.proto";
		message M { confluent.type.Decimal sum = 1; google.type.LocalizedText title = 2; }`),
		first(field(1, 10, 1, 7), field(2, 10, 1, 'a', 18, 2, 'e', 'n'))),
		`{"sum":7,"title":{"text":"a","language_code":"en"}}`)
	wantJSON(t, decode(protoFile(`import "confluent/types/decimal.proto"; message M { confluent.type.Decimal sum = 1; }`),
		first(field(1, 10, 1, 7))), `{"sum":7}`)
	for name := range implicitProtos {
		wantJSON(t, decode(protoFile(`import "`+name+`"; message M {}`), first()), `{}`)
	}
	for text, want := range map[string]string{
		`message M { required int32 gone = 9; optional group G = 1 { optional int32 n = 2 [default = 4]; } }`: `{"g":{"n":3}}`,
		`edition = "2023"; message M { G g = 1 [features.message_encoding = DELIMITED]; }
	message G { int32 n = 2; }`: `{"g":{"n":3}}`,
		`message M { optional group G = 1 { optional E e = 2; } }
	enum E { option allow_alias = true; A = 0; B = 3; ALSO = 3; }`: `{"g":{"e":"B"}}`,
	} {
		wantJSON(t, decode(registry.Schema{Type: registry.Protobuf, Text: text}, first([]byte{11, 16, 3, 12})), want)
	}
}

func TestProtobufIndexesChooseTheMessage(t *testing.T) {
	r := holding(protoFile(`message Z {} enum E { X = 0; }
		message B { map<string, string> m = 1; enum F { Y = 0; } message C {} message A {} }`))
	header := func(indexes ...byte) errorstate.CausingEvent {
		return event([]byte{}, errorstate.Header{Key: "__value_schema_id", Value: byGUID.Frame(indexes)})
	}
	for _, c := range []struct {
		event errorstate.CausingEvent
		want  string
	}{
		{event(byNumber.Frame([]byte{0})), "shop.Z"},
		{event(byNumber.Frame([]byte{2, 2})), "shop.B"},
		{event(byGUID.Frame([]byte{4, 2, 0})), "shop.B.C"},
		{header(4, 2, 2), "shop.B.A"},
		{header(), "shop.Z"},
		{event(byGlue.Frame([]byte{1})), "shop.B.A"},
		{event(compressed([]byte{4})), "shop.Z"},
	} {
		if d := r.value(c.event); d.SchemaName != c.want || d.JSON == "" {
			t.Errorf("%x: got %+v, want %s", c.event.Value, d, c.want)
		}
	}
	for _, framed := range [][]byte{
		byGUID.Frame(nil), byGUID.Frame([]byte{2, 4}), byGUID.Frame([]byte{1}), byGUID.Frame(long(1 << 60)), byGlue.Frame([]byte{5}),
	} {
		wantProblem(t, r.value(event(framed)), "a message that the schema lacks")
	}
}

func TestProtobufThatDoesNotFitIsRefused(t *testing.T) {
	tree := protoFile(`import "google/protobuf/any.proto";
		message T { repeated T t = 1; repeated int32 n = 2; google.protobuf.Any any = 3; string s = 4; }`)
	var deep, wrapped []byte
	for range 200 {
		deep, wrapped = field(1, deep...), field(3, append(field(1, []byte("shop.T")...), field(2, wrapped...)...)...)
	}
	r := holding(tree)
	for _, c := range []struct {
		body []byte
		want string
	}{
		{field(4, 'a', 'b')[:3], "do not fit"},
		{field(4, 0xff), "do not fit"},
		{deep, "100 levels"},
		{wrapped, "100 levels"},
		{bytes.Repeat(field(1), 1e6), "more values than the limit"},
		{field(2, make([]byte, 4e6)...), "more values than the limit"},
		{bytes.Repeat([]byte{11}, 1e6), "do not fit"},
	} {
		wantProblem(t, r.value(event(byGUID.Frame(first(c.body)))), c.want)
	}
	for _, text := range []string{"message {", `import "gone.proto"; message M { Gone g = 1; }`} {
		wantProblem(t, decode(protoFile(text), first()), "not understood")
	}
	for _, text := range []string{strings.Repeat("message M { /* } */", 20_000), "message " + strings.Repeat("M", 2000) + " {}"} {
		wantProblem(t, decode(protoFile(text), first()), "nested too deeply, or its names")
	}
	wantJSON(t, decode(protoFile(`message M {} // `+strings.Repeat("{ word ", 2000)), first()), "{}")
}
