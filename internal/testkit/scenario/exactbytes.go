package scenario

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs"
	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/operator"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

// exactBytesScenarios show that what is sent or shown is the message's own bytes.
var exactBytesScenarios = []func(*world){
	emptyContentIsNoTombstone, springsBase64IsDecoded, copiesOfTheFirstReleaseAreAmended, originalIsRecognisedWithoutClocks,
	laterRecordAtTheOriginalsOffsetIsNotResent, editGetsItsOwnPreflight,
}

// resends returns the content of the resends on a topic, ordered by their keys.
func (w *world) resends(topic string) (resends []es.Record) {
	for _, record := range w.read(topic) {
		if resent, mark := identity.RemoveResendMark(record); mark.ID != "" {
			resends = append(resends, content(resent))
		}
	}
	slices.SortStableFunc(resends, func(a, b es.Record) int { return bytes.Compare(a.Key, b.Key) })
	return resends
}

// preflightCounts returns how many of all errors the preflight finds to be copies, incomplete and unconfirmed.
func (a api) preflightCounts() (counts [3]int) {
	for _, d := range ask[operator.Preflight](a, "GET /operations/"+a.draft("", "resend").ID.String()+"/preflight", "").Destinations {
		counts = [3]int{counts[0] + d.Copies, counts[1] + d.Incomplete, counts[2] + d.Unconfirmed}
	}
	return counts
}

func emptyContentIsNoTombstone(w *world) {
	s, orders := w.jeapSystem(), w.topic("orders", 1)
	text, tombstone := es.Record{Key: []byte("a"), Value: []byte("a String")}, es.Record{Key: []byte("b")}
	w.produce(orders, text, tombstone)
	// jEAP's own event lacks our encoder's header. It has no key either where that is a String.
	event := func(offset int64, key []byte) es.Record {
		event := s.event("billing", es.Record{Topic: orders, Offset: offset, Key: key})
		event.Value = bytes.Replace(event.Value, []byte(identity.TombstoneHeader), []byte("any-other-one"), 1)
		return event
	}
	a, _ := w.serve()
	w.produce(w.errorTopic, event(0, nil), event(1, tombstone.Key), event(99, []byte("gone")))
	w.awaitState(2, es.TemporaryRetryPending)
	gone := w.awaitState(1, es.Permanent)[0]
	w.equal("copies, incomplete and unconfirmed", a.preflightCounts(), [3]int{0, 1, 1})

	w.advance(time.Hour)
	w.awaitState(1, es.TemporaryRetried)
	w.awaitState(2, es.Permanent)
	w.equal("the automatic resends", w.resends(orders), []es.Record{tombstone})
	a.act(gone, "resend", http.StatusConflict)
	a.act(w.errors(p.Is(p.FirstOffset, 0))[0], "resend", http.StatusNoContent)
	w.equal("all resends", w.resends(orders), []es.Record{text, tombstone})
}

func springsBase64IsDecoded(w *world) {
	orders := w.topic("orders", 1)
	gone := func(key, value string, offset int64, more ...string) es.Record {
		letter := springLetter(&kgo.Record{Topic: orders, Key: []byte(key), Offset: offset, Timestamp: time.Now()}, value, "Broken")
		letter.Headers = append(letter.Headers[:len(letter.Headers)-1], headers(more...)...)
		return letter
	}
	a, _ := w.serve()
	w.produce(w.errorTopic, gone(`"YQ=="`, `"e/8A"`, 7, "h=1", "__Key_TypeId__=[B", "__TypeId__=[B"),
		gone("b", `{"n":1}`, 8, "__TypeId__=Order"))
	errs := w.awaitState(2, es.Permanent)
	w.equal("downloaded", a.expect(http.StatusOK, "GET "+at(errs[0], "/payload"), ""), "{\xff\x00")
	w.equal("copies, incomplete and unconfirmed", a.preflightCounts(), [3]int{2, 0, 0})
	w.equal("one error's copies", ask[operator.Preflight](a, "GET "+at(errs[1], "/preflight"), "").Destinations[0].Copies, 1)
	a.act(errs[0], "resend", http.StatusNoContent)
	w.equal("the resend", w.resends(orders), []es.Record{{Key: []byte("a"), Value: []byte("{\xff\x00"), Headers: headers("h=1")}})
}

// The warnings are those of v0.1.0, word for word.
func copiesOfTheFirstReleaseAreAmended(w *world) {
	const copied = "This is a copy, because the original could not be read: the record is not there"
	const fewHeaders = "Headers may be missing, since a jEAP report holds only some of them."
	orders, group := w.topic("orders", 1), es.Group{ID: uuid.New(), CreatedAt: w.now()}
	text := es.Record{Key: []byte("a"), Value: []byte("a String")}
	w.produce(orders, text)
	stored := func(format string, r es.Record, warnings ...string) es.Error {
		id := uuid.Must(uuid.NewV7())
		r.Topic = orders
		return es.Error{
			ID: id, FirstID: id, GroupID: group.ID, State: es.TemporaryRetryPending, CreatedAt: w.now(), DueAt: w.now().Add(time.Minute),
			Format: format, Warnings: warnings, Event: es.CausingEvent{Record: r, Cluster: "default"}, Keys: es.Keys{Report: id},
			Failure: es.Failure{Service: "billing", FailedAt: w.now()},
		}
	}
	errs := []es.Error{
		stored("jeap", es.Record{Key: text.Key}, copied+": another lies at that offset now. "+fewHeaders),
		stored("jeap", es.Record{Key: []byte("b"), Offset: 99}, "It was imported from jEAP. "+fewHeaders),
		stored("jeap", es.Record{Key: []byte("c"), Offset: 98}), // a tombstone that intake read from its topic
		stored("spring-kafka",
			es.Record{Key: []byte("d"), Value: []byte(`"e/8A"`), Headers: headers("__TypeId__=[B"), Offset: 97}, copied+"."),
	}
	_, err := w.store.Add(w.Context(), p.Batch{Errors: errs, Groups: []es.Group{group}})
	w.ok(err)
	a, _ := w.serve()
	w.equal("copies, incomplete and unconfirmed", a.preflightCounts(), [3]int{1, 2, 0})
	w.advance(time.Hour)
	w.awaitState(2, es.TemporaryRetried)
	w.awaitState(2, es.Permanent)
	a.expect(http.StatusConflict, "POST "+at(errs[1], "/edit-and-resend"), `{"headers": []}`)
	a.act(errs[1], "resend", http.StatusConflict)
	a.act(errs[0], "resend", http.StatusNoContent)
	w.equal("the resends", w.resends(orders), []es.Record{text, {Key: []byte("c")}, {Key: []byte("d"), Value: []byte("{\xff\x00")}})
}

func originalIsRecognisedWithoutClocks(w *world) {
	orders := w.topic("orders", 1)
	ahead, behind := time.Now().Add(30*time.Minute), time.Now().Add(-30*time.Minute)
	originals := []es.Record{
		{Key: []byte("a"), Value: []byte(`{"total": 12.50, "new": 1}`), Timestamp: ahead},
		{Key: []byte("b"), Value: []byte("v"), Timestamp: ahead},
		// These may be of a topic that was recreated, by a producer whose clock is slow.
		{Key: []byte("c"), Value: []byte("v"), Timestamp: behind}, {Key: []byte("d"), Value: []byte(`{"total": 1}`), Timestamp: behind},
	}
	produced := w.produce(orders, originals...)
	smallRye := func(offset int) es.Record {
		return es.Record{Key: originals[offset].Key, Value: []byte(`{"total":12.5}`), Headers: headers(
			"dead-letter-topic="+orders, "dead-letter-partition=0", fmt.Sprint("dead-letter-offset=", offset))}
	}
	a, _ := w.serve(ehs.WithClassifier(resend.Classifier{{}}.Classify))
	w.produce(w.errorTopic, smallRye(0), shareLetter(produced[1]), shareLetter(produced[2]), smallRye(3))
	w.awaitState(4, es.TemporaryRetryPending)
	w.equal("copies, incomplete and unconfirmed", a.preflightCounts(), [3]int{1, 0, 2})
	w.advance(time.Hour)
	w.awaitState(1, es.TemporaryRetried)
	unconfirmed := w.awaitState(3, es.Permanent)
	w.equal("the automatic resends", w.resends(orders), []es.Record{content(originals[0])})
	for _, e := range unconfirmed {
		w.contains("the escalation", e.Escalation, "nothing confirms")
		a.act(e, "resend", http.StatusNoContent)
	}
	originals[3].Value = []byte(`{"total":12.5}`) // the copy is kept
	for i, resent := range w.resends(orders) {
		w.equal("a resend", resent, content(originals[i]))
	}
}

func laterRecordAtTheOriginalsOffsetIsNotResent(w *world) {
	orders, closed := w.topic("orders", 1), w.topic("closed", 1)
	original := es.Record{Key: []byte("k"), Value: []byte("v"), Timestamp: time.Now().Add(30 * time.Minute)}
	w.create(w.errorTopic, 1)
	_, stop := w.stoppableInstance(ehs.WithAllowedTopics(orders))
	w.produce(w.errorTopic, shareLetter(&kgo.Record{Topic: orders}), shareLetter(w.produce(closed, original)[0]))
	w.awaitState(2, es.Permanent)
	stop()
	w.produce(orders, es.Record{Value: []byte("another"), Timestamp: time.Now().Add(-30 * time.Minute)})
	w.contains("a resend", fmt.Sprint(w.operator().Resend(w.Context(), w.errors(p.Is(p.Topic, orders))[0].ID)), "another record is")
	// One that intake was not allowed to read is found, though its producer's clock is fast.
	w.ok(w.operator().Resend(w.Context(), w.errors(p.Is(p.Topic, closed))[0].ID))
	w.equal("the resends", [][]es.Record{w.resends(orders), w.resends(closed)}, [][]es.Record{nil, {content(original)}})
}

func editGetsItsOwnPreflight(w *world) {
	small := w.topic("small", 1, "max.message.bytes=2000")
	a, _ := w.serve()
	w.produce(w.errorTopic, report(small, "short", permanent), report(small, fmt.Sprintf("%x", randomBytes(3000)), permanent))
	errs := w.awaitState(2, es.Permanent)
	tooLarge := func(e es.Error, value []byte) int {
		return ask[operator.Preflight](a, "POST "+at(e, "/preflight"), fmt.Sprintf(`{"value": %q}`, value)).Destinations[0].TooLarge
	}
	w.equal("too large", []int{tooLarge(errs[0], errs[1].Event.Value), tooLarge(errs[1], errs[0].Event.Value)}, []int{1, 0})
	const marks = "jeap_eh_target_service jeap_eh_error_handling_service ehs-resend-id ehs-resend-topic " +
		"ehs-resend-original-offset ehs-resend-original-timestamp"
	for name := range strings.FieldsSeq(marks) {
		for _, route := range []string{"/preflight", "/edit-and-resend"} {
			edit := fmt.Sprintf(`{"headers": [{"key": %q, "value": {"text": "mail"}}]}`, name)
			w.contains("the refusal", a.expect(http.StatusBadRequest, "POST "+at(errs[0], route), edit), name)
		}
	}
	w.equal("what was sent", w.ends(small), []int64{0})
}
