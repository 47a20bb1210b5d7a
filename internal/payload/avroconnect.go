package payload

import "strconv"

// connectTypes are the logical types that Kafka Connect and Debezium name in "connect.name", in Avro's terms.
// Debezium's timestamps come from columns without a zone. It writes those with one as text.
var connectTypes = map[string]string{
	"org.apache.kafka.connect.data.Date":      "date",
	"org.apache.kafka.connect.data.Time":      "time-millis",
	"org.apache.kafka.connect.data.Timestamp": "timestamp-millis",
	"io.debezium.time.Date":                   "date",
	"io.debezium.time.Time":                   "time-millis",
	"io.debezium.time.MicroTime":              "time-micros",
	"io.debezium.time.NanoTime":               "time-nanos",
	"io.debezium.time.Timestamp":              "local-timestamp-millis",
	"io.debezium.time.MicroTimestamp":         "local-timestamp-micros",
	"io.debezium.time.NanoTimestamp":          "local-timestamp-nanos",
}

// connectType returns the logical type that Connect's properties give a type, if any, and a decimal's scale and precision.
func connectType(tree map[string]any) (logical string, scale, precision int64) {
	name, parameters := as[string](tree["connect.name"]), as[map[string]any](tree["connect.parameters"])
	scale, err := strconv.ParseInt(as[string](parameters["scale"]), 10, 32)
	if name == "org.apache.kafka.connect.data.Decimal" && err == nil {
		precision, _ = strconv.ParseInt(as[string](parameters["connect.decimal.precision"]), 10, 32)
		return "decimal", scale, precision
	}
	return connectTypes[name], 0, 0
}
