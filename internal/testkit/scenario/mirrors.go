package scenario

import (
	"slices"

	es "github.com/ehs/ehs/errorstate"
)

// mirror gives a topic another id. It keeps the records from an offset on, and the group's commit, translated, with its metadata.
func (w *world) mirror(group, topic string, from int64) {
	offsets, err := w.admin.ListConsumerGroupOffsets(group, map[string][]int32{topic: {0}})
	w.ok(err)
	commit, records := offsets.GetBlock(topic, 0), w.read(topic)
	w.recreate(topic)
	w.producer.PurgeTopicsFromClient(topic)
	w.produce(topic, records[from:]...)
	w.commit(group, topic, commit.Offset-from, commit.Metadata)
}

func mirrorIsReadFromTheCommit(w *world) {
	orders := w.topic("orders", 1)
	service, want := w.proxiedService("billing", orders, nil), []string(nil)
	consume := func(prefix string, n int) {
		w.Helper()
		want = append(want, numbers(prefix, n)...)
		w.batcher(orders).write(0, numbers(prefix, n)...)
		defer w.background(service.run)()
		w.awaitCommitted(service.config.Group, orders)
		w.equal("handled, and gaps", [][]string{service.values(0), service.seen("gap")}, [][]string{want, nil})
	}
	consume("a", 173)
	w.mirror(service.config.Group, orders, 0)
	consume("b", 10)
	w.mirror(service.config.Group, orders, 50)
	consume("c", 10)
}

func intakeMovesToAMirror(w *world) {
	w.create(w.errorTopic, 1)
	w.create(w.deadLetterTopic, 1)
	w.batcher(w.errorTopic).write(0, "a")
	w.produce(w.errorTopic, es.Record{Value: []byte("junk")})
	w.runIntake(1)
	var losses []string
	for from, value := range []string{"b", "c"} {
		w.mirror(w.group("error-handling-service"), w.errorTopic, int64(from))
		w.batcher(w.errorTopic).write(0, value)
		losses = slices.Concat(losses, w.runIntake(2+from))
	}
	w.equal("losses and dead letters", []any{losses, w.ends(w.deadLetterTopic)}, []any{[]string(nil), []int64{1}})
}
