package payload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// implicitProtos are files that registries let a schema import without a reference.
var implicitProtos = map[string]string{
	"confluent/type/decimal.proto":  `package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"confluent/types/decimal.proto": `import public "confluent/type/decimal.proto";`, // the path in some of Confluent's clients
	"confluent/type/variant.proto":  `package confluent.type; message Variant { bytes metadata = 1; bytes value = 2; }`,

	"google/type/date.proto": googleType + `message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`,
	"google/type/timeofday.proto": googleType + `message TimeOfDay {
		int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`,
	"google/type/decimal.proto":    googleType + `message Decimal { string value = 1; }`,
	"google/type/money.proto":      googleType + `message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`,
	"google/type/fraction.proto":   googleType + `message Fraction { int64 numerator = 1; int64 denominator = 2; }`,
	"google/type/latlng.proto":     googleType + `message LatLng { double latitude = 1; double longitude = 2; }`,
	"google/type/quaternion.proto": googleType + `message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }`,
	"google/type/expr.proto": googleType + `message Expr {
		string expression = 1; string title = 2; string description = 3; string location = 4; }`,
	"google/type/localized_text.proto": googleType + `message LocalizedText { string text = 1; string language_code = 2; }`,
	"google/type/color.proto": googleType + `import "google/protobuf/wrappers.proto";
		message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }`,
	"google/type/interval.proto": googleType + `import "google/protobuf/timestamp.proto";
		message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }`,
	"google/type/datetime.proto": googleType + `import "google/protobuf/duration.proto";
		message TimeZone { string id = 1; string version = 2; }
		message DateTime { int32 year = 1; int32 month = 2; int32 day = 3;
		int32 hours = 4; int32 minutes = 5; int32 seconds = 6; int32 nanos = 7;
			oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }`,
	"google/type/phone_number.proto": googleType + `message PhoneNumber { message ShortCode { string region_code = 1; string number = 2; }
		oneof kind { string e164_number = 1; ShortCode short_code = 2; } string extension = 3; }`,
	"google/type/postal_address.proto": googleType + `message PostalAddress {
		int32 revision = 1; string region_code = 2; string language_code = 3;
		string postal_code = 4; string sorting_code = 5; string administrative_area = 6; string locality = 7; string sublocality = 8;
		repeated string address_lines = 9; repeated string recipients = 10; string organization = 11; }`,
	"google/type/dayofweek.proto": googleEnum("DayOfWeek",
		"DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY"),
	"google/type/month.proto": googleEnum("Month",
		"MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"),
	"google/type/calendar_period.proto": googleEnum("CalendarPeriod",
		"CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR"),
}

const googleType = "package google.type; "

func googleEnum(name, symbols string) string {
	var values strings.Builder
	for number, symbol := range strings.Fields(symbols) {
		fmt.Fprintf(&values, "%s = %d; ", symbol, number)
	}
	return googleType + "enum " + name + " { " + values.String() + "}"
}

// wellKnown writes a message of a well-known type, such as a date, as one value, unless its content is out of range.
func (r protoReader) wellKnown(m protoreflect.Message) (written bool) {
	fields := m.Descriptor().Fields()
	get := func(number protoreflect.FieldNumber) any {
		if field := fields.ByNumber(number); field != nil {
			return m.Get(field).Interface()
		}
		return nil
	}
	int32At := func(number protoreflect.FieldNumber) int64 { return int64(as[int32](get(number))) }
	switch name := string(m.Descriptor().FullName()); {
	case strings.HasPrefix(name, "google.protobuf.") && slices.Contains(standardFiles, m.Descriptor().ParentFile().Path()):
		return r.standard(m)
	case name == "confluent.type.Decimal":
		return r.decimal(as[[]byte](get(1)), int32At(3))
	case name == "google.type.Date" && int32At(1) > 0 && int32At(2) > 0 && int32At(3) > 0:
		r.string(fmt.Sprintf("%04d-%02d-%02d", int32At(1), int32At(2), int32At(3)))
	case name == "google.type.TimeOfDay" && int32At(4) >= 0 && int32At(4) < 1e9:
		r.string(fmt.Sprintf("%02d:%02d:%02d%s", int32At(1), int32At(2), int32At(3), fraction(int32At(4))))
	case name == "google.type.Decimal":
		r.string(as[string](get(1)))
	default:
		return false
	}
	return true
}

// standardFiles are never taken from a registry, so their fields are certain.
var standardFiles = []string{
	"google/protobuf/timestamp.proto", "google/protobuf/duration.proto", "google/protobuf/any.proto",
	"google/protobuf/struct.proto", "google/protobuf/wrappers.proto",
}

func (r protoReader) standard(m protoreflect.Message) (written bool) {
	fields := m.Descriptor().Fields()
	first := fields.Get(0)
	switch m.Descriptor().Name() {
	case "Timestamp":
		nanos := m.Get(fields.Get(1)).Int()
		return nanos >= 0 && nanos < 1e9 && r.time(m.Get(first).Int(), nanos, instant)
	case "Duration":
		return r.duration(m.Get(first).Int(), m.Get(fields.Get(1)).Int())
	case "Any":
		r.any(m.Get(first).String(), m.Get(fields.Get(1)).Bytes())
		return true
	case "Value":
		first = cmp.Or(m.WhichOneof(first.ContainingOneof()), first)
	}
	r.field(first, m.Get(first))
	return true
}

func (r protoReader) duration(seconds, nanos int64) (written bool) {
	sign := ""
	if seconds < 0 || nanos < 0 {
		sign, seconds, nanos = "-", -seconds, -nanos
	}
	written = seconds >= 0 && nanos >= 0 && nanos < 1e9
	if written {
		r.string(fmt.Sprintf("%s%d%ss", sign, seconds, fraction(nanos)))
	}
	return written
}

func fraction(nanos int64) string { return time.Unix(0, nanos).Format(".999999999") }

// any writes the message within, if the schema or its imports define it.
func (r protoReader) any(url string, content []byte) {
	r.nest("{}", func() {
		r.member("@type")
		r.string(url)
		r.member("value")
		if descriptor := r.schema.messageAt(url); descriptor == nil {
			r.binary(content)
		} else if r.addSteps(len(content) / 16) { // each level copies it
			r.message(r.parse(descriptor, content))
		}
	})
}
