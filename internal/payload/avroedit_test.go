package payload

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"

	"github.com/ehs/ehs/failure/registry"
)

// avroRecord names its fields a, b, c and so on.
func avroRecord(types ...string) registry.Schema {
	var fields []string
	for i, t := range types {
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":%s}`, strconv.FormatInt(int64(10+i), 36), t))
	}
	return registry.Schema{Text: `{"type":"record","name":"Root","fields":[` + strings.Join(fields, ",") + `]}`}
}

func logical(kind, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, kind, name)
}

func nan(payload byte) []byte { return []byte{payload, 0, 0, 0, 0, 0, 0xf8, 0x7f} }

// reformatted returns the JSON indented, and with its members sorted.
func reformatted(document string) string {
	return string(must(json.MarshalIndent(must(unmarshalExactly(document)), "", "\t")))
}

const (
	money    = `{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}`
	intOrNot = `["null","int","long","string"]`
	point    = `{"type":"record","name":"P","fields":[{"name":"n","type":["int","long"]},{"name":"x","type":"int"}]}`
)

func TestAnotherLibraryReadsAnEditedOrder(t *testing.T) {
	d := open(t, registry.Schema{Text: orderSchema}, order())
	wantBytes(t, d, reformatted(d.Text), byGUID.Frame(order()))
	edited := replaced(t, d.Text, "Zürich", "Genève", "9223372036854775807", "9007199254740993", "-12.50", "1234567890123456789012345.6",
		"22:13:20.12Z", "23:13:21.5+01:00", "PAID", "NEW", `0.1,"NaN","-Infinity"`, "0.1,2", `"gift":true`, `"gift":false,"new":true`,
		"0xff00", "0x01fe", `"at":null`, `"at":"1969-12-31T23:59:59.999Z"`)
	var got map[string]any
	rest := must(avro.MustParse(orderSchema).Decode(must(d.Encode(reformatted(edited)))[17:], &got))
	all := fmt.Sprintln(len(rest), got["zone"], got["id"], as[*big.Rat](got["total"]).FloatString(2), as[time.Time](got["at"]).UnixMilli(),
		got["state"], got["ratios"], got["tags"], got["blob"], as[time.Time](as[map[string]any](got["parent"])["at"]).UnixMilli())
	want := "0 Genève <\"1\">\n\x00 9007199254740993 1234567890123456789012345.60 1700000001500 " +
		"NEW [0.1 2] map[gift:false new:true] [1 254] -1\n"
	if all != want {
		t.Errorf("got  %q\nwant %q", all, want)
	}
}

// avroEdits each hold a type, a stored value, an edit of it, and what that must be stored as.
var avroEdits = []struct {
	schema string
	stored []byte
	edited string
	want   []byte
}{
	{`"long"`, []byte{0x82, 0}, `-9223372036854775808`, long(-1 << 63)},
	{`"int"`, long(1), `1.2e2`, long(120)},
	{`"boolean"`, []byte{0}, `true`, []byte{1}},
	{`"float"`, []byte{1, 0, 0xc0, 0x7f}, `0.1`, binary.LittleEndian.AppendUint32(nil, 0x3dcccccd)},
	{`"double"`, nan(7), `-0`, []byte{0, 0, 0, 0, 0, 0, 0, 0x80}},
	{`"double"`, make([]byte, 8), `"NaN"`, nan(0)},
	{`"string"`, sized('a', 0xff), `"\ud83d\ude00\\ud800\ufffd"`, sized([]byte("😀\\ud800\ufffd")...)},
	{`"bytes"`, sized(0xff), `"text"`, sized([]byte("text")...)},
	{`"bytes"`, sized('a'), `"0xFE"`, sized(0xfe)},
	{`"bytes"`, sized([]byte("0xff")...), `"0xfe"`, sized([]byte("0xfe")...)},
	{money, sized(0, 0, 1), `-1.29`, sized(0xff, 0x7f)},
	{money, sized(), `1.280`, sized(0, 0x80)},
	{`{"type":"fixed","name":"D","size":3,"logicalType":"decimal","scale":1}`, []byte{0, 0, 1}, `-0.2`, []byte{0xff, 0xff, 0xfe}},
	{logical("bytes", "big-decimal"), sized(2, 1, 0), `0.050`, sized(2, 50, 6)},
	{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, byGUID.UUID[:], `"` + byGlue.String() + `"`, byGlue.UUID[:]},
	{`{"type":"fixed","name":"T","size":12,"logicalType":"duration"}`, make([]byte, 12), `"P1M2DT0.1S"`,
		[]byte{1, 0, 0, 0, 2, 0, 0, 0, 100, 0, 0, 0}},
	{logical("int", "date"), long(0), `"1969-12-30"`, long(-2)},
	{logical("int", "time-millis"), long(0), `"00:01:00.5"`, long(60_500)},
	{logical("long", "time-micros"), long(-1), `-2`, long(-2)},
	{logical("long", "local-timestamp-nanos"), long(0), `"1970-01-01T00:00:01.000000001"`, long(1e9 + 1)},
	{`{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`, long(0), `"1970-01-01T00:00:01"`, long(1e6)},

	{intOrNot, long(2, 1), `5`, long(2, 5)},
	{intOrNot, long(1, 1), `5000000000`, long(2, 5e9)},
	{intOrNot, long(0), `5`, long(1, 5)},
	{intOrNot, long(2, 1), `null`, long(0)},
	{`["float","long"]`, []byte{0, 0, 0, 0, 0}, `16777217`, long(1, 16777217)},

	{`{"type":"array","items":"int"}`, long(-2, 2, 1, 2, 1, 3, 0), `[1,200,3,4]`, long(-2, 3, 1, 200, 2, 3, 4, 0)},
	{`{"type":"array","items":"int"}`, long(1, 1, 1, 2, 0), `[]`, long(0)},
	{`{"type":"array","items":"null"}`, long(1, 2, 0), `[null,null]`, long(1, 1, 0)},
	{`{"type":"array","items":` + intOrNot + `}`, long(3, 2, 7, 1, 8, 2, 9, 0), `[null,9,7]`, long(3, 0, 2, 9, 2, 7, 0)},
	{`{"type":"array","items":` + intOrNot + `}`, long(3, 1, 1, 0, 2, 2, 0), `[null,3]`, long(2, 0, 2, 3, 0)},
	{`{"type":"array","items":"double"}`, slices.Concat(long(4), nan(1), nan(2), nan(3), nan(4), long(0)), `[0,"NaN","NaN",0]`,
		slices.Concat(long(4), make([]byte, 8), nan(2), nan(3), make([]byte, 8), long(0))},
	{`{"type":"array","items":` + point + `}`, long(2, 0, 1, 10, 1, 2, 20, 0), `[{"n":2,"x":21}]`, long(1, 1, 2, 21, 0)},
	{`{"type":"map","values":` + intOrNot + `}`, slices.Concat(long(1), sized(0xfc), long(2, 1, 1), sized('a'), long(2, 2, 0)),
		`{"new":3,"b":2,"ü":4}`,
		slices.Concat(long(1), sized(0xfc), long(2, 4, 2), sized('b'), long(2, 2), sized('n', 'e', 'w'), long(1, 3, 0))},
	{`{"type":"map","values":"int"}`, slices.Concat(long(2), sized('a'), long(1), sized('a'), long(2, 0)), `{"a":3}`,
		slices.Concat(long(1), sized('a'), long(3, 0))},
}

func TestAvroEdits(t *testing.T) {
	for _, c := range avroEdits {
		wantBytes(t, open(t, avroRecord(c.schema), c.stored), `{"a":`+c.edited+`}`, byGUID.Frame(c.want))
	}
	wantBytes(t, open(t, registry.Schema{Text: `"bytes"`}, []byte("no length")), `"0x00"`, byGUID.Frame([]byte{0}))
}

func TestAnAvroEditChangesOnlyItsField(t *testing.T) {
	check(t, func(r *rand.Rand) {
		var types, members []string
		var stored, want []byte
		for i, row := range r.Perm(len(avroEdits))[:6] {
			c := avroEdits[row]
			types, stored = append(types, c.schema), append(stored, c.stored...)
			member := strings.TrimSuffix(open(t, avroRecord(c.schema), c.stored).Text[len(`{"a":`):], "}")
			if r.Intn(4) == 0 {
				member, c.stored = c.edited, c.want
			}
			members, want = append(members, fmt.Sprintf(`"%c": %s`, 'a'+i, member)), append(want, c.stored...)
		}
		r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		wantBytes(t, open(t, avroRecord(types...), stored), "{"+strings.Join(members, ",\n")+"}", byGUID.Frame(want))
	})
}

func TestAMissingAvroFieldGetsItsDefault(t *testing.T) {
	schema := avroRecord(`"long","default":9007199254740993`, intOrNot+`,"default":null`, money+`,"default":"\u00ff"`,
		logical("int", "date")+`,"default":3`, point+`,"default":{"n":1,"x":2}`)
	d := open(t, schema, long(1, 1, 1, 0, 0, 1, 5, 5))
	wantBytes(t, d, `{}`, byGUID.Frame(slices.Concat(long(9007199254740993, 0), sized(0xff), long(3, 0, 1, 2))))
	wantRefusal(t, open(t, avroRecord(`"int","default":null`), long(1)), `{}`, "/a is missing")
}

func TestAvroEditsThatDoNotFitAreRefused(t *testing.T) {
	for _, c := range []struct{ schema, edited, want string }{
		{`"int"`, `"4711"`, "The new value does not fit its schema: /a must be an integer from -2147483648 to 2147483647, or null."},
		{`"int"`, `4711000000`, "/a must be an integer"},
		{`"long"`, `9223372036854775808`, "/a must be an integer"},
		{`"long"`, `4711.5`, "/a must be an integer"},
		{`"float"`, `4711e40`, "32-bit float"},
		{`"float"`, `4711e-60`, "32-bit float"},
		{`"double"`, `9007199254740993`, "64-bit float"},
		{`"string"`, `4711`, "must be a string"},
		{`"string"`, `"secret\ud800"`, "/a must be text without half"},
		{`"boolean"`, `"true"`, "true or false"},
		{`"bytes"`, `"0x4711f"`, "pairs of hex digits"},
		{`{"type":"fixed","name":"F","size":2}`, `"secret"`, "exactly 2 bytes"},
		{`{"type":"fixed","name":"F","size":1,"logicalType":"decimal"}`, `128`, "exactly 1 bytes"},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, `"secret"`, "one of the enum's symbols (A, B)"},
		{money, `0.4711`, "at most 2 decimal places"},
		{money, `4711`, "at most 5 digits"},
		{money, `"1.00"`, "a number"},
		{logical("string", "uuid"), `"secret"`, "a UUID"},
		{logical("int", "date"), `"4711-02-30"`, "YYYY-MM-DD"},
		{logical("long", "timestamp-millis"), `4711`, "a timestamp"},
		{logical("long", "timestamp-millis"), `"2026-01-01T00:00:00.4711Z"`, "steps of 1ms"},
		{logical("long", "timestamp-nanos"), `"2026-01-01T00:00:00.0000000001Z"`, "a timestamp"},
		{logical("long", "timestamp-nanos"), `"4711-01-01T00:00:00Z"`, "range of timestamp-nanos"},
		{logical("long", "local-timestamp-millis"), `"2026-01-01T00:00:00Z"`, "without a zone"},
		{point, `{"n":1}`, "/a/x is missing"},
		{point, `{"n":1,"x":1,"y/~":"secret"}`, "/a/y~1~0 is not a field"},
		{point, `{"n":1,"x":1,"x":1}`, "/a/x is given twice"},
		{`{"type":"map","values":"int"}`, `{"k":1,"k":2}`, "/a/k is given twice"},
		{`{"type":"array","items":` + point + `}`, `[{"n":1,"x":1},{"n":1,"x":null}]`, "/a/1/x must be an integer"},
	} {
		wantRefusal(t, open(t, avroRecord(`["null",`+c.schema+`]`), long(0)), `{"a":`+c.edited+`}`, c.want)
	}
	wantRefusal(t, open(t, avroRecord(`"int"`), long(0)), `[]`, "the whole value must be an object.")
	wantRefusal(t, open(t, avroRecord(`["null","string"]`), long(0)), `{"a":1}`, "/a must be a string, or null.")
}

func TestUnionsThatTakeExponentialTimeAreRefused(t *testing.T) {
	inner := `{"type":"record","name":"B","fields":[{"name":"a","type":["null","Root","B"]}]}`
	d := open(t, avroRecord(`["null","Root",`+inner+`]`), long(0))
	wantRefusal(t, d, strings.Repeat(`{"a":`, 60)+`"`+strings.Repeat("a", 1000)+`"`+strings.Repeat("}", 60), "more steps than the limit")
}

func TestALongAvroArrayKeepsItsBranches(t *testing.T) {
	const count = 50_000
	items := bytes.Repeat(long(1, 5, 1, 0, 6, 1), count/2)
	d := open(t, avroRecord(`{"type":"array","items":`+point+`}`), slices.Concat(long(count), items, long(0)))
	edited := strings.ReplaceAll(replaced(t, d.Text, `{"n":5,"x":1},`, ""), `"x":1`, `"x":2`)
	wantBytes(t, d, edited, byGUID.Frame(slices.Concat(long(count-1), bytes.Repeat(long(1, 5, 2, 0, 6, 2), count/2)[3:], long(0))))
}
