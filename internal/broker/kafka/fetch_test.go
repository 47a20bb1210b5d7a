package kafka

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// answerFetches answers with these batches and no error while applies says so. The topic good then ends at offset 1.
func answerFetches(server *kfake.Cluster, batches []byte, applies func(*kmsg.FetchRequest) bool) {
	server.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		server.KeepControl()
		response := r.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "good", Partitions: []kmsg.FetchResponseTopicPartition{
			{HighWatermark: 1, LastStableOffset: 1, RecordBatches: batches},
		}}}
		return response, nil, applies(r.(*kmsg.FetchRequest))
	})
}

func TestASlowRemoteReadIsWaitedFor(t *testing.T) {
	c, server := start(t, 1)
	ok(t, c.Send(t.Context(), "good", one)[0].Err)
	answerFetches(server, []byte{}, func(r *kmsg.FetchRequest) bool { return r.MaxWaitMillis < 1500 })
	if record, err := c.Read(t.Context(), "good", 0, 0); string(record.Value) != "v" {
		t.Errorf("got %+v, %v", record, err)
	}
}

func TestARemoteReadThatNeverEndsSkipsNothing(t *testing.T) {
	c, server := start(t, 1)
	ok(t, c.Send(t.Context(), "good", one)[0].Err)
	answerFetches(server, []byte{}, func(*kmsg.FetchRequest) bool { return true })
	_, errRead := c.Read(t.Context(), "good", 0, 0)
	_, _, errAt := c.ReadAt(t.Context(), "good", 0, 0, true)
	_, _, errFrom := c.ReadFrom(t.Context(), "good", 0, 0)
	errScan := c.ScanAll(t.Context(), "good", 0, 0, 1, func(errorstate.Record, bool) bool { return true })
	for name, err := range map[string]error{"Read": errRead, "ReadAt": errAt, "ReadFrom": errFrom, "ScanAll": errScan} {
		if err == nil || errors.Is(err, broker.ErrGone) || broker.Refused(err) {
			t.Errorf("%s: got %v, want an error that may pass", name, err)
		}
	}
}

func TestABatchThatCompactionHasEmptiedIsPassed(t *testing.T) {
	c, server := start(t, 1)
	batch := (&kmsg.RecordBatch{Length: 49, Magic: 2}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	answerFetches(server, batch, func(*kmsg.FetchRequest) bool { return true })
	if records, next, err := c.ReadFrom(t.Context(), "good", 0, 0); len(records) != 0 || next != 1 || err != nil {
		t.Errorf("got %v, %d, %v", records, next, err)
	}
}
