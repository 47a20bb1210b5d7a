package resending

import (
	"context"
	"errors"
	"testing"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/jeap"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/testkit/fakebroker"
	"github.com/ehs/ehs/resend"
)

// unreadable is a broker that does all but deliver records.
type unreadable struct {
	broker.Cluster
	err error
}

func (u unreadable) Read(context.Context, string, int32, int64) (es.Record, error) {
	return es.Record{}, u.err
}

func (u unreadable) ScanAll(context.Context, string, int32, int64, int64, broker.ScanVisitor) error {
	return u.err
}

func TestAPartitionThatCannotBeReadIsWaitedForAnHour(t *testing.T) {
	for name, c := range map[string]struct {
		compacted, ordered, keyless bool
		err                         error
	}{
		"for a newer value":    {compacted: true, err: errors.New("no bytes came")},
		"until the time is up": {compacted: true, err: context.DeadlineExceeded},
		"for a newer message":  {ordered: true, err: errors.New("no bytes came")},
		"for the key":          {keyless: true, err: errors.New("no bytes came")},
	} {
		t.Run(name, func(t *testing.T) {
			b := newSenderBench(t)
			b.fake.Create("orders", fakebroker.Topic{Compacted: c.compacted})
			b.connect(unreadable{b.fake, c.err}, resend.Service{Name: "billing", Ordered: c.ordered, SharedTopics: true})
			id := b.due(b.produce("k", "v"), func(e *es.Error) {
				if c.keyless {
					e.Format, e.Event.Key, e.Warnings = jeap.Format, nil, []string{identity.CopyWarning + ": another lies there."}
				}
			})
			b.fake.Fail(fakebroker.ErrDown) // an outage does not count
			b.sendDue(id, es.TemporaryRetryPending, "")
			b.fake.Fail(nil)
			for range 2 {
				b.now = b.now.Add(refusalLimit * 2 / 3)
				b.sendDue(id, es.TemporaryRetryPending, c.err.Error())
			}
			b.now = b.now.Add(refusalLimit / 2)
			b.sendDue(id, es.SendToManualTask, "the partition cannot be read: "+c.err.Error())
		})
	}
}
