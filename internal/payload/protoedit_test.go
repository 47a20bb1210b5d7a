package payload

import (
	"fmt"
	"math/rand"
	"regexp"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ehs/ehs/failure/registry"
)

func protoMessage(fields string) registry.Schema {
	var imports string
	for _, name := range append(slices.Clone(standardFiles), "confluent/type/decimal.proto",
		"google/type/date.proto", "google/type/timeofday.proto", "google/type/decimal.proto") {
		imports += fmt.Sprintf("import %q; ", name)
	}
	return protoFile(imports + `message M { ` + fields + ` } message P { int32 x = 1; int32 y = 2; } enum E { A = 0; B = 1; }`)
}

func TestProtobufsLibraryReadsAnEditedInvoice(t *testing.T) {
	stored := first(invoice())
	d := open(t, invoiceSchema(), stored)
	wantBytes(t, d, reformatted(d.Text), byGUID.Frame(stored))
	edited := replaced(t, d.Text, "551615", "551614", "PAID", "NEW", `{"sku":"a"},`, `{"sku":"z"},{"sku":"a"},`, `"9":0.5`, `"-3":2`,
		"0xff00", "hi", `"zero":0`, `"unset":0`, `"firm":""`, `"person":"p"`, "00.5Z", "01Z", "-0.25s", "-1.5s", "740993", "740995",
		`[1,null,"x",{}]`, `[true,null,{"k":[]}]`, `"sku":"b"`, `"sku":"c"`)
	files := invoiceFiles()
	got, want := dynamicpb.NewMessage(files[0].Messages().Get(0)), dynamicpb.NewMessage(files[0].Messages().Get(0))
	must(0, proto.Unmarshal(must(d.Encode(reformatted(edited)))[18:], got))
	must(0, protojson.UnmarshalOptions{Resolver: files.AsResolver()}.Unmarshal([]byte(`{
		"serial": "18446744073709551614", "lines": [{"sku": "z"}, {"sku": "a"}, {}], "rates": {"10": "NaN", "-3": 2}, "blob": "aGk=",
		"unset": 0, "person": "p", "at": "2024-02-29T10:00:01Z", "late": "-1.5s", "count": "9007199254740995",
		"extra": {"list": [true, null, {"k": []}]}, "any": {"@type": "x/shop.Line", "sku": "c"}}`), want))
	if !proto.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestProtobufEdits(t *testing.T) {
	const oneof = `oneof o { P a = 1; int32 b = 2; }`
	join := slices.Concat[[]byte]
	url := field(1, []byte("x/shop.P")...)
	for _, c := range []struct {
		fields string
		stored []byte
		edited string
		want   []byte
	}{
		{`int32 a = 1; int32 b = 2; int32 c = 3;`, []byte{24, 0x81, 0, 72, 5, 8, 1, 16, 0},
			`{"a":2,"b":0,"c":1,"(unknown fields)":"0x4805"}`, []byte{24, 0x81, 0, 72, 5, 8, 2, 16, 0}},
		{`int32 a = 1;`, join([]byte{8, 1}, field(1, 9)), `{"a":2,"(unknown fields)":"0x0a0109"}`, join([]byte{8, 2}, field(1, 9))},
		{`int32 a = 1; int32 b = 2;`, []byte{8, 1, 16, 1, 8, 2}, `{"a":3,"b":1}`, []byte{16, 1, 8, 3}},
		{`int32 a = 1; int32 b = 2;`, []byte{8, 1, 16, 1, 8, 2}, `{"b":0}`, nil},
		{`optional int32 a = 1; sint32 b = 2; sfixed32 c = 3; int32 d = 4;`, nil, `{"a":0,"b":-1,"c":-1,"d":-1}`,
			[]byte{8, 0, 16, 1, 29, 255, 255, 255, 255, 32, 255, 255, 255, 255, 255, 255, 255, 255, 255, 1}},
		{`E a = 1; E b = 2;`, []byte{8, 7}, `{"a":8,"b":"B"}`, []byte{8, 8, 16, 1}},
		{`bytes a = 1;`, field(1, '0', 'x'), `{"a":"0x1"}`, field(1, '0', 'x', '1')},
		{`P a = 1;`, join(field(1, 16, 0x82, 0), field(1, 8, 1)), `{"a":{"x":5,"y":2}}`, field(1, 16, 0x82, 0, 8, 5)},
		{oneof, join(field(1, 8, 1), []byte{16, 1}), `{}`, nil},
		{oneof, join(field(1, 8, 1), []byte{16, 1}), `{"a":{"y":1}}`, field(1, 16, 1)},
		{oneof, field(1, 8, 1), `{"b":0}`, []byte{16, 0}},
		{`oneof o { int32 a = 1; int32 b = 2; } int32 c = 3;`, []byte{16, 1, 24, 1}, `{"a":1,"c":1}`, []byte{24, 1, 8, 1}},
		{`repeated int32 a = 1; int32 b = 2;`, join(field(1, 0x81, 0, 2), []byte{16, 1, 8, 3}), `{"a":[1,9,3,4],"b":1}`,
			join(field(1, 0x81, 0, 9), []byte{16, 1, 8, 3, 8, 4})},
		{`repeated int32 a = 1;`, nil, `{"a":[0,1]}`, field(1, 0, 1)},
		{`repeated P a = 1;`, join(field(1, 8, 1), field(1, 72, 5, 16, 2, 8, 2)), `{"a":[{"x":3,"y":2,"(unknown fields)":"0x4805"}]}`,
			field(1, 72, 5, 16, 2, 8, 3)},
		{`repeated P a = 1;`, field(1, 72, 5), `{"a":[{"x":3}]}`, field(1, 8, 3)},
		{`map<int32, int32> a = 1;`, join(field(1, 8, 9, 16, 1), field(1, 16, 2, 8, 5), field(1, 8, 9, 16, 3), field(1)),
			`{"a":{"0":0,"1":0,"5":7}}`, join(field(1, 16, 7, 8, 5), field(1), field(1, 8, 1, 16, 0))},
		{`map<bool, P> a = 1;`, field(1, 8, 1, 18, 2, 72, 5), `{"a":{"false":{"x":0,"y":0,"(unknown fields)":"0x4805"}}}`,
			field(1, 8, 0, 18, 2, 72, 5)},
		{`google.protobuf.StringValue a = 1;`, nil, `{"a":""}`, field(1)},
		{`google.protobuf.Value a = 1;`, field(1, append([]byte{17}, nan(1)...)...), `{"a":null}`, field(1, 8, 0)},
		{`google.protobuf.Value a = 1;`, field(1, field(6, 72, 5)...), `{"a":{"values":[true],"(unknown fields)":"0x4805"}}`,
			field(1, field(6, 72, 5, 10, 2, 32, 1)...)},
		{`google.protobuf.Timestamp a = 1;`, field(1, 8, 1, 16, 1), `{"a":"1970-01-01T00:00:02Z"}`, field(1, 8, 2)},
		{`google.protobuf.Any a = 1;`, field(1, join(url, field(2, 16, 2, 8, 1))...), `{"a":{"@type":"x/shop.P","value":{"x":3,"y":2}}}`,
			field(1, join(url, field(2, 16, 2, 8, 3))...)},
		{`google.protobuf.Any a = 1;`, nil, `{"a":{"@type":"t","value":"0x01"}}`, field(1, join(field(1, 't'), field(2, 1))...)},
		{`confluent.type.Decimal a = 1;`, field(1, 10, 1, 50, 16, 2, 24, 2), `{"a":1}`, field(1, 10, 1, 100, 16, 3, 24, 2)},
		{`confluent.type.Decimal a = 1;`, field(1, 10, 1, 50, 24, 2), `{"a":0.005}`, field(1, 10, 1, 5, 24, 3)},
		{`google.type.Date a = 1;`, nil, `{"a":"0100-02-03"}`, field(1, 8, 100, 16, 2, 24, 3)},
		{`google.type.Date a = 1;`, field(1, 16, 2), `{"a":{"month":3}}`, field(1, 16, 3)},
		{`google.type.TimeOfDay a = 1; google.type.Decimal b = 2;`, nil, `{"a":"01:00:02","b":"1"}`,
			join(field(1, 8, 1, 24, 2), field(2, 10, 1, '1'))},
	} {
		wantBytes(t, open(t, protoMessage(c.fields), first(c.stored)), c.edited, byGUID.Frame(first(c.want)))
	}
}

func TestAProtobufEditChangesOnlyItsField(t *testing.T) {
	renderer := holding(protoMessage(`int32 a = 1; P b = 2; repeated int32 c = 3; map<string, P> d = 4; repeated P e = 5;
		oneof o { int32 f = 6; P g = 7; } google.protobuf.Int32Value h = 8;`))
	// Each record holds the number n, in more bytes than it needs unless it is edited.
	shapes := []func(key byte, n []byte) []byte{
		func(_ byte, n []byte) []byte { return append([]byte{8}, n...) },
		func(_ byte, n []byte) []byte { return field(2, append([]byte{72, 0, 16}, n...)...) },
		func(_ byte, n []byte) []byte { return append([]byte{48}, n...) },
		func(_ byte, n []byte) []byte { return field(8, append([]byte{8}, n...)...) },
		func(_ byte, n []byte) []byte { return append([]byte{24}, n...) },
		func(_ byte, n []byte) []byte { return field(3, append([]byte{0x80, 0}, n...)...) },
		func(key byte, n []byte) []byte {
			return field(4, append(field(2, append([]byte{8}, n...)...), field(1, key)...)...)
		},
		func(_ byte, n []byte) []byte { return field(5, append([]byte{16, 0, 8}, n...)...) },
	}
	check(t, func(r *rand.Rand) {
		order := append(r.Perm(len(shapes)), 4+r.Intn(4), 4+r.Intn(4), 4+r.Intn(4))
		changed := r.Intn(len(order))
		var stored, want []byte
		for i, shape := range order {
			key, n := byte('a'+i), []byte{0x80 + byte(100+i), 0}
			stored = slices.Concat(stored, shapes[shape](key, n), []byte{80, 1})
			if i == changed {
				n = []byte{7}
			}
			want = slices.Concat(want, shapes[shape](key, n), []byte{80, 1})
		}
		d := renderer.document(t, event(byGUID.Frame(first(stored))))
		wantBytes(t, d, reformatted(d.Text), byGUID.Frame(first(stored)))
		edited := regexp.MustCompile(fmt.Sprintf(`\b%d\b`, 100+changed)).ReplaceAllString(d.Text, "7")
		wantBytes(t, d, edited, byGUID.Frame(first(want)))
	})
}

func TestProtobufEditsThatDoNotFitAreRefused(t *testing.T) {
	for _, c := range []struct{ fields, edited, want string }{
		{`int32 a_b = 1;`, `{"aB":4711}`, "/aB is not a field"},
		{`int32 a = 1;`, `{"a":1,"a":1}`, "/a is given twice"},
		{`int32 a = 1;`, `{"a":null}`, "/a must be an integer"},
		{`uint32 a = 1;`, `{"a":-4711}`, "from 0 to 4294967295"},
		{`fixed64 a = 1;`, `{"a":18446744073709551616}`, "from 0 to 18446744073709551615"},
		{`E a = 1;`, `{"a":"secret"}`, "symbols (A, B)"},
		{`E a = 1;`, `{"a":4711}`, "symbols (A, B)"},
		{`oneof o { int32 a = 1; int32 b = 2; }`, `{"a":1,"b":4711}`, "/b cannot be set beside a"},
		{`repeated P a = 1;`, `{"a":[{},{"x":"secret"}]}`, "/a/1/x must be an integer"},
		{`repeated P a = 1;`, `{"a":{}}`, "/a must be an array"},
		{`map<int32, P> a = 1;`, `{"a":{"01":{}}}`, "/a/01 must have a key of the type int32"},
		{`map<string, P> a = 1;`, `{"a":{"k":{"z":1}}}`, "/a/k/z is not a field"},
		{`P a = 1;`, `{"a":{"(unknown fields)":"0x4711"}}`, "/a/(unknown fields) must stay"},
		{`google.protobuf.Timestamp a = 1;`, `{"a":{"seconds":4711}}`, "/a must be a timestamp"},
		{`google.protobuf.Duration a = 1;`, `{"a":"471100000000s"}`, "/a must be a duration"},
		{`google.protobuf.Struct a = 1;`, `{"a":{"k":[9007199254740993]}}`, "/a/k/0 must be a number within"},
		{`google.protobuf.Any a = 1;`, `{"a":{"@type":"secret","value":{}}}`, "/a/value must be bytes"},
		{`google.protobuf.Any a = 1;`, `{"a":{"@type":"shop.P","x":1}}`, `/a must be an object with the string "@type"`},
		{`google.type.Decimal a = 1;`, `{"a":"secret"}`, "/a must be a decimal number"},
	} {
		wantRefusal(t, open(t, protoMessage(c.fields), first()), c.edited, c.want)
	}
	wantRefusal(t, open(t, protoMessage(`int32 a = 1;`), first([]byte{72, 5})), `{"a":1}`, "/(unknown fields) must stay")
}

func TestProto2NeedsItsRequiredFieldsAfterAnEdit(t *testing.T) {
	schema := registry.Schema{Type: registry.Protobuf, Text: `message M {
		required int32 a = 1; repeated group G = 2 { required int32 n = 3; optional string s = 4; } }`}
	stored := first([]byte{8, 1, 19}, field(4, 0xfc), []byte{20})
	d := open(t, schema, stored)
	wantBytes(t, d, reformatted(d.Text), byGUID.Frame(stored))
	wantRefusal(t, d, `{"a":2,"g":[{"s":"ü"}]}`, "/g/0/n is missing")
	wantRefusal(t, d, `{"g":[]}`, "/a is missing")
	wantBytes(t, d, `{"a":0,"g":[{"s":"ü","n":0}]}`, byGUID.Frame(first([]byte{8, 0, 19}, field(4, 0xfc), []byte{24, 0, 20})))
}
