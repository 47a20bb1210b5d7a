package payload

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"

	"github.com/ehs/ehs/failure/registry"
)

const orderSchema = `{"type":"record","name":"Order","namespace":"shop","fields":[
	{"name":"zone","type":{"type":"string","avro.java.string":"String"}},
	{"name":"id","type":"long"},
	{"name":"total","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}},
	{"name":"at","type":["null",{"type":"long","logicalType":"timestamp-millis"}]},
	{"name":"state","type":{"type":"enum","name":"State","symbols":["NEW","PAID"]}},
	{"name":"ratios","type":{"type":"array","items":"double"}},
	{"name":"tags","type":{"type":"map","values":"boolean"}},
	{"name":"blob","type":"bytes"},
	{"name":"parent","type":["null","Order"]}]}`

func order() []byte {
	parent := map[string]any{
		"zone": "", "id": 0, "total": new(big.Rat), "at": nil, "state": "NEW", "ratios": []any{}, "tags": map[string]any{},
		"blob": []byte("text"), "parent": nil,
	}
	return must(avro.MustParse(orderSchema).Encode(map[string]any{
		"zone": "Zürich <\"1\">\n\x00", "id": int64(math.MaxInt64), "total": big.NewRat(-25, 2),
		"at": time.UnixMilli(1_700_000_000_120), "state": "PAID",
		"ratios": []any{0.1, math.NaN(), math.Inf(-1)}, "tags": map[string]any{"gift": true}, "blob": []byte{0xff, 0}, "parent": parent,
	}))
}

func long(numbers ...int64) (b []byte) {
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	return b
}

func sized(b ...byte) []byte { return append(long(int64(len(b))), b...) }

func TestAvroReadsAsPeopleExpect(t *testing.T) {
	d := decode(registry.Schema{Text: orderSchema}, order())
	wantJSON(t, d, `{"zone":"Zürich <\"1\">\n\u0000","id":9223372036854775807,"total":-12.50,`+
		`"at":"2023-11-14T22:13:20.12Z","state":"PAID",`+
		`"ratios":[0.1,"NaN","-Infinity"],"tags":{"gift":true},"blob":"0xff00",`+
		`"parent":{"zone":"","id":0,"total":0.00,"at":null,"state":"NEW","ratios":[],"tags":{},"blob":"text","parent":null}}`)
	if d.SchemaName != "shop.Order" || d.SchemaType != registry.Avro {
		t.Errorf("named %s %s", d.SchemaType, d.SchemaName)
	}
}

func TestAvroJSONIsAvrosOwn(t *testing.T) {
	schema, got := avro.MustParse(orderSchema), decode(registry.Schema{Text: orderSchema}, order()).AvroJSON
	var value, ours, theirs any
	must(schema.Decode(order(), &value))
	reference := must(schema.EncodeJSON(value, avro.TaggedUnions()))
	if json.Unmarshal([]byte(got), &ours) != nil || json.Unmarshal(reference, &theirs) != nil || !reflect.DeepEqual(ours, theirs) {
		t.Errorf("got %s\nwant %s", got, reference)
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(got), "", "  ")
	if indented.String() != got {
		t.Errorf("not indented: %s", got)
	}
}

func TestAvroTypes(t *testing.T) {
	connect := func(kind, name string) string {
		return fmt.Sprintf(`{"type":%q,"connect.name":%q,"connect.parameters":{"scale":"2"}}`, kind, name)
	}
	fixed := func(size int, more string) string {
		return fmt.Sprintf(`{"type":"fixed","name":"F","size":%d,%s}`, size, more)
	}
	for _, c := range []struct {
		schema string
		body   []byte
		want   string
	}{
		{logical("int", "date"), long(-1), `"1969-12-31"`},
		{logical("int", "date"), long(math.MaxInt32), `2147483647`},
		{logical("int", "time-millis"), long(45_296_789), `"12:34:56.789"`},
		{logical("long", "time-micros"), long(-1), `-1`},
		{logical("long", "timestamp-micros"), long(-1), `"1969-12-31T23:59:59.999999Z"`},
		{logical("long", "timestamp-nanos"), long(1), `"1970-01-01T00:00:00.000000001Z"`},
		{logical("long", "timestamp-millis"), long(math.MinInt64), `-9223372036854775808`},
		{logical("long", "local-timestamp-millis"), long(86_400_000), `"1970-01-02T00:00:00"`},
		{logical("long", "my-millis"), long(5), `5`},
		{connect("int", "org.apache.kafka.connect.data.Date"), long(20_513), `"2026-03-01"`},
		{connect("int", "org.apache.kafka.connect.data.Time"), long(1500), `"00:00:01.5"`},
		{connect("long", "org.apache.kafka.connect.data.Timestamp"), long(1500), `"1970-01-01T00:00:01.5Z"`},
		{connect("int", "io.debezium.time.Date"), long(-1), `"1969-12-31"`},
		{connect("int", "io.debezium.time.Time"), long(1), `"00:00:00.001"`},
		{connect("long", "io.debezium.time.MicroTime"), long(1), `"00:00:00.000001"`},
		{connect("long", "io.debezium.time.MicroTime"), long(25 * 3600e6), `90000000000`}, // MySQL's TIME can be a duration
		{connect("long", "io.debezium.time.NanoTime"), long(1), `"00:00:00.000000001"`},
		{connect("long", "io.debezium.time.Timestamp"), long(-1), `"1969-12-31T23:59:59.999"`},
		{connect("long", "io.debezium.time.MicroTimestamp"), long(1_772_375_400_000_001), `"2026-03-01T14:30:00.000001"`},
		{connect("long", "io.debezium.time.NanoTimestamp"), long(1), `"1970-01-01T00:00:00.000000001"`},
		{connect("int", "io.debezium.time.Year"), long(2026), `2026`},
		{connect("bytes", "org.apache.kafka.connect.data.Decimal"), sized(0x04, 0xe2), `12.50`},
		{logical("bytes", "decimal"), sized(0x80), `-128`},
		{logical("bytes", "big-decimal"), sized(append(sized(12), long(-2)...)...), `1200`},
		{`{"type":"bytes","logicalType":"decimal","scale":1e9}`, sized(1), `"0x01"`},
		{fixed(2, `"logicalType":"decimal","scale":5`), []byte{0, 12}, `0.00012`},
		{fixed(16, `"logicalType":"uuid"`), byGlue.UUID[:], `"` + byGlue.String() + `"`},
		{fixed(12, `"logicalType":"duration"`), []byte{1, 0, 0, 0, 2, 0, 0, 0, 0xbc, 0x0b, 0, 0}, `"P1M2DT3.004S"`},
		{`"float"`, binary.LittleEndian.AppendUint32(nil, math.Float32bits(0.1)), `0.1`},
		{`"string"`, sized('a', 0xff), `"aÿ"`},
		{`"bytes"`, []byte("no length"), `"no length"`},
		{`{"type":"array","items":"int"}`, long(-2, 2, 1, 2, 1, 3, 0), `[1,2,3]`},
		{`{"type":"record","name":"R","fields":[{"name":"odd-name","type":"int","default":null}]}`, long(1), `{"odd-name":1}`},
	} {
		wantJSON(t, decode(registry.Schema{Text: c.schema}, c.body), c.want)
	}
}

func TestAvroReferences(t *testing.T) {
	money := map[string]registry.Schema{"Money": {Text: `{"type":"record","name":"common.Money","fields":[{"name":"cents","type":"int"}]}`}}
	record := func(name string) registry.Schema {
		text := `{"type":"record","name":"` + name + `","namespace":"shop","fields":[{"name":"sum","type":"common.Money"}]}`
		return registry.Schema{Text: text, References: money}
	}
	references := map[string]registry.Schema{"a": record("Paid"), "b": record("Refunded")}
	d := decode(registry.Schema{Text: `["shop.Paid","shop.Refunded"]`, References: references}, long(1, 250))
	wantJSON(t, d, `{"sum":{"cents":250}}`)
	if d.SchemaName != "shop.Refunded" {
		t.Errorf("named %s", d.SchemaName)
	}
}

func TestAvroThatDoesNotFitIsRefused(t *testing.T) {
	r, whole := holding(registry.Schema{Text: orderSchema}), order()
	for length := range whole {
		wantProblem(t, r.value(event(byGUID.Frame(whole[:length]))), "ends too early")
	}
	wantProblem(t, r.value(event(byGUID.Frame(append(whole, 1, 2)))), "2 of its bytes later")

	doubling := `{"type":"record","name":"R0","fields":[]}`
	for i := 1; i < 60; i++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`,
			i, doubling, i-1)
	}
	for _, c := range []struct {
		schema string
		body   []byte
		want   string
	}{
		{`"boolean"`, []byte{2}, "do not fit"},
		{`"int"`, long(1 << 40), "do not fit"},
		{`["null","int"]`, long(2), "do not fit"},
		{`"string"`, long(-1), "too early"},
		{`{"type":"array","items":"null"}`, long(math.MaxInt64), "limit"},
		{`{"type":"array","items":"null"}`, long(math.MinInt64, 0), "limit"},
		{`{"type":"array","items":"null"}`, bytes.Repeat(long(4000), 10_000), "limit"},
		{doubling, nil, "limit"},
		{`{"type":"record","name":"R","fields":[{"name":"r","type":"R"}]}`, nil, "100 levels"},
		{`{"type":"record","name":"R","fields":[{"name":"r","type":["null","R"]}]}`, bytes.Repeat([]byte{2}, 1e6), "100 levels"},
		{strings.Repeat("[", 500_000), nil, "not understood"},
		{`"Missing"`, nil, `"Missing" is not defined`},
		{`"int"` + strings.Repeat(" ", maxSchema), long(1), "limit of 1 MiB"},
	} {
		wantProblem(t, decode(registry.Schema{Text: c.schema}, c.body), c.want)
	}
}
