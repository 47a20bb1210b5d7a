package consumer

import (
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/uuid"
	"github.com/jellydator/ttlcache/v3"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/identity"
)

// A hot key always has more messages waiting by the time the last ones are back, and would never flow again.
// So those that began to wait within recentTime are kept, up to recentBytes for a partition, and handled from memory.
const (
	recentTime  = 10 * time.Second
	recentBytes = 4 << 20
)

// keyOrder keeps one partition's messages in order for each key. It is not for concurrent use.
//
// Its state can be ahead of the committed offset. That does no harm: a message that is delivered again
// is handled or queued again, and the resend of one that has been handled is dropped.
type keyOrder struct {
	orderLog
	service, group string
	// queues hold, by key, the offsets of the messages that have failed or wait, in order.
	queues map[uuid.UUID][]int64
	// passed are those that the Error Handling Service has let later ones pass, since they were closed.
	passed map[int64]bool
	recent *ttlcache.Cache[int64, Record]
	// changes are the records for the order topic that the present message has caused.
	changes []Record
}

type processFunc func(*sarama.ConsumerMessage) (*report, error)

// take processes a message if it is its turn. It returns what must be written before its offset is committed.
func (o *keyOrder) take(m *sarama.ConsumerMessage, process processFunc) (_ *report, changes []Record, _ error) {
	if o == nil || len(m.Key) == 0 {
		failed, err := process(m)
		return failed, nil, err
	}
	o.changes = nil
	failed, err := o.takeKeyed(m, process)
	return failed, o.changes, err
}

func (o *keyOrder) takeKeyed(m *sarama.ConsumerMessage, process processFunc) (*report, error) {
	record, key, place := kafka.Record(m), identity.RecordKey(m.Key), m.Offset
	_, mark := identity.RemoveResendMark(record)
	if mark.TargetService != "" && mark.TargetService != o.service {
		return nil, nil
	}
	if mark.ID != "" && mark.Order == "" { // it was reopened, or failed before there was an order, so it is older than all that waits
		return process(m)
	}
	if mark.Order != "" {
		reported, ok := identity.ParsePlace(mark.Order)
		place = reported.Offset
		switch {
		case !ok || reported.Epoch != o.epoch || o.passed[place]:
			return o.outOfOrder(record), nil
		case !slices.Contains(o.queues[key], place):
			o.remove(key, place) // a former owner of the partition may have queued it after this one loaded the state
			return nil, nil
		case mark.First && o.queues[key][0] >= reported.Head: // else an earlier message has failed since, when it was delivered again
			o.passAllBefore(key, place)
		}
	}
	if queue := o.queues[key]; len(queue) > 0 && queue[0] < place {
		return o.wait(record.Clone(), key, place), nil
	}
	failed, err := process(m)
	switch {
	case err != nil:
	case failed != nil:
		o.add(key, place)
		failed.Failure.Order = o.placeOf(key, place)
	case slices.Contains(o.queues[key], place):
		o.remove(key, place)
		if mark.Order != "" {
			o.catchUp(key, process)
		}
	}
	return failed, err
}

// catchUp handles the messages that are next and still in memory. If one fails, it stays queued, and its resend reports that.
func (o *keyOrder) catchUp(key uuid.UUID, process processFunc) {
	for len(o.queues[key]) > 0 {
		place := o.queues[key][0]
		kept, found := o.recent.GetAndDelete(place)
		if !found {
			return
		}
		if failed, err := process(kafka.Message(kept.Value().Clone())); failed != nil || err != nil {
			return
		}
		o.remove(key, place)
	}
}

func (o *keyOrder) wait(record Record, key uuid.UUID, place int64) *report {
	o.add(key, place)
	o.recent.DeleteExpired()
	if place == record.Offset {
		o.recent.Set(place, record, ttlcache.DefaultTTL)
	}
	waiting := o.report(record, errorstate.Failure{
		Temporality: errorstate.TemporalityTemporary, Code: errorstate.CodeWaiting, Message: "Waiting behind an earlier failure of its key",
	})
	waiting.Failure.Order = o.placeOf(key, place)
	return waiting
}

// outOfOrder hands a message to an operator if it is unknown whether it has been handled, or if later ones have.
func (o *keyOrder) outOfOrder(record Record) *report {
	return o.report(record.Clone(), errorstate.Failure{
		Temporality: errorstate.TemporalityPermanent, Code: "EHS_OUT_OF_ORDER",
		Message:     "Its place among the messages of its key is lost",
		Description: "Later messages with its key may have been handled. If you resend it, it is handled after those.",
	})
}

func (o *keyOrder) report(record Record, f errorstate.Failure) *report {
	f.Service, f.ConsumerGroup, f.FailedAt = o.service, o.group, time.Now()
	return &report{ID: uuid.NewString(), Original: errorstate.CausingEvent{Record: identity.RestoreTombstone(record)}, Failure: f}
}

func (o *keyOrder) placeOf(key uuid.UUID, offset int64) string {
	return identity.Place{Epoch: o.epoch, Offset: offset, Head: o.queues[key][0]}.String()
}

func (o *keyOrder) add(key uuid.UUID, place int64) {
	if i, found := slices.BinarySearch(o.queues[key], place); !found {
		o.queues[key] = slices.Insert(o.queues[key], i, place)
		delete(o.passed, place)
		o.changes = append(o.changes, o.queued(place, key))
	}
}

func (o *keyOrder) remove(key uuid.UUID, place int64) {
	o.dequeue(key, place)
	o.changes = append(o.changes, o.handled(place))
}

// passAllBefore remembers the messages, so that one which is resent after all is not taken for a repeat and dropped.
func (o *keyOrder) passAllBefore(key uuid.UUID, place int64) {
	for o.queues[key][0] < place {
		closed := o.queues[key][0]
		o.dequeue(key, closed)
		o.passed[closed] = true
		o.changes = append(o.changes, o.passedOver(closed))
	}
}

func (o *keyOrder) dequeue(key uuid.UUID, place int64) {
	switch i, found := slices.BinarySearch(o.queues[key], place); {
	case !found:
	case len(o.queues[key]) == 1:
		delete(o.queues, key)
	case i == 0:
		o.queues[key] = o.queues[key][1:]
	default:
		o.queues[key] = slices.Delete(o.queues[key], i, i+1)
	}
}
