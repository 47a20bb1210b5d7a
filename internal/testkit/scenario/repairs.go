package scenario

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/apipb"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/operator"
)

var repairScenarios = []func(*world){repairKeepsEachSchema, newKeyDecidesThePartition, resumedRepairDoesNotRepairTwice}

func repairKeepsEachSchema(w *world) {
	const avroSchema = `{"type": "record", "name": "Payment",
		"fields": [{"name": "name", "type": ["null", "string"]}, {"name": "id", "type": "long"}]}`
	fake := srfake.New()
	w.Cleanup(fake.Close)
	schemas, err := registry.NewConfluent(registry.ConfluentConfig{URL: fake.URL()})
	w.ok(err)
	register := func(subject string, language registry.Type, text string) registry.ID {
		id, err := schemas.Register(w.Context(), subject, registry.Schema{Type: language, Text: text})
		w.ok(err)
		return id
	}
	ofAvro := register("a", registry.Avro, avroSchema)
	ofProtobuf := register("p", registry.Protobuf, `syntax = "proto3"; message Mixin { string name = 1; }`) // it lacks the field root
	ofJSON := register("j", registry.JSON, `{"properties": {"name": {"type": "string"}}}`)
	ofStrictJSON := register("s", registry.JSON, `{"properties": {"name": {"enum": ["SFR"]}}}`)
	inAvro := func(name string) []byte {
		body, err := avro.MustParse(avroSchema).Encode(map[string]any{"name": name, "id": int64(9007199254740993)})
		w.ok(err)
		return ofAvro.Frame(body)
	}
	inProtobuf := func(name string) []byte {
		body, err := proto.Marshal(&apipb.Mixin{Name: name, Root: "unknown to the schema"})
		w.ok(err)
		return ofProtobuf.Frame(append([]byte{0}, body...))
	}

	orders := w.topic("orders", 1)
	a, _ := w.serve(ehs.WithSchemaRegistry(schemas))
	for i, value := range [][]byte{
		inAvro("SFR"), inProtobuf("SFR"), ofJSON.Frame([]byte(`{ "name": "SFR" }`)), inAvro("EUR"),
		ofStrictJSON.Frame([]byte(`{"name":"SFR"}`)),
	} {
		w.produce(w.errorTopic, report(orders, string(value), permanent, "ehs-partition=0", fmt.Sprint("ehs-offset=", i)))
	}
	w.awaitState(5, es.Permanent)
	draft := a.begin("all=true", `{"action": "resend", "draft": true, "guarded": false, "repair": {"patch": [
		{"op": "test", "path": "/name", "value": "SFR"}, {"op": "replace", "path": "/name", "value": "CHF"}]}}`)
	preview := ask[operator.Preview](a, "GET /operations/"+draft.ID.String()+"/preview", "")
	w.equal("changed, same and unfit", []int{preview.Changed, preview.Same, preview.Unfit}, []int{3, 1, 1})
	a.command(draft, "start", "")
	a.finish(draft)

	sent := w.read(orders)
	w.equal("messages sent", len(sent), 4)
	var payment map[string]any
	var mixin apipb.Mixin
	_, err = avro.MustParse(avroSchema).Decode(sent[0].Value[5:], &payment)
	w.ok(err)
	w.ok(proto.Unmarshal(sent[1].Value[6:], &mixin))
	w.equal("read back", []any{payment["name"], payment["id"], mixin.Name, mixin.Root},
		[]any{"CHF", int64(9007199254740993), "CHF", "unknown to the schema"})
	w.equal("the bytes", [][]byte{sent[0].Value, sent[1].Value, sent[2].Value, sent[3].Value},
		[][]byte{inAvro("CHF"), inProtobuf("CHF"), ofJSON.Frame([]byte(`{ "name": "CHF" }`)), inAvro("EUR")})
	w.equal("left open", w.awaitState(1, es.Permanent)[0].Event.Offset, int64(4))
}

func newKeyDecidesThePartition(w *world) {
	const partitions = 8
	orders := w.topic("orders", partitions)
	a, _ := w.serve()
	for i := range 5 {
		record := report(orders, "v", permanent, "ehs-partition=3", fmt.Sprint("ehs-offset=", i))
		record.Key = []byte("old")
		w.produce(w.errorTopic, record)
	}
	for i, e := range w.awaitState(5, es.Permanent) {
		body, _ := json.Marshal(operator.Edit{Key: new([]string{"old", "a", "b", "c", "d"}[i]), Value: new("w")})
		a.expect(http.StatusNoContent, "POST "+at(e, "/edit-and-resend"), string(body))
	}
	asInJava := kgo.StickyKeyPartitioner(nil).ForTopic(orders)
	var keys []string
	for _, sent := range w.read(orders) {
		want := asInJava.Partition(&kgo.Record{Key: sent.Key}, partitions)
		keys = append(keys, string(sent.Key))
		if string(sent.Key) == "old" {
			want = 3
		}
		w.equal("the partition of "+string(sent.Key), int(sent.Partition), want)
	}
	w.equal("keys", slices.Sorted(slices.Values(keys)), []string{"a", "b", "c", "d", "old"})
}

func resumedRepairDoesNotRepairTwice(w *world) {
	orders := w.topic("orders", 1)
	a, _ := w.serve(quickOutcomes, ehs.WithSettleTime(0))
	billing := broken(consumer.Permanent)
	w.service("billing", orders, billing.handle)
	w.produce(w.errorTopic, report(orders, "a", w.ofBilling(permanent)...))
	w.awaitState(1, es.Permanent)
	op := a.begin("all=true", `{"action": "resend", "repair": {"replace": [{"old": "a", "new": "aa"}]}}`)
	a.awaitOperation(op, func(op operator.Operation) bool { return op.State == es.OperationHalted })
	billing.broken.Store(false)
	a.command(op, "resume", "")
	w.awaitConsumed(1)
	sent := w.read(orders)
	w.equal("sent", []string{string(sent[0].Value), string(sent[1].Value)}, []string{"aa", "aa"})
}
