package intake

import (
	"context"
	"errors"
	"fmt"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/kafka"
)

// restore reads the original of a report that holds only a reference. If it
// cannot be had, the event becomes incomplete. An error is a fault to wait out.
func (in *Intake) restore(ctx context.Context, event *failure.MessageProcessingFailedEvent) error {
	reference := event.Original.Record
	var original errorstate.Record
	obstacle := in.Triage.Topics.Check(reference.Topic)
	if !reference.HasPosition() {
		obstacle = errors.New("the report names no partition and offset")
	}
	if obstacle == nil {
		original, obstacle = in.Cluster.Read(ctx, reference.Topic, reference.Partition, reference.Offset)
		if obstacle != nil && !errors.Is(obstacle, kafka.ErrGone) && !kafka.Refused(obstacle) {
			return obstacle
		}
	}
	if obstacle == nil && !reference.Timestamp.IsZero() && original.Timestamp.UnixMilli() != reference.Timestamp.UnixMilli() {
		obstacle = errors.New("another record, with another timestamp, lies at that offset now")
	}
	if obstacle != nil {
		event.Original.Incomplete = true
		event.Warnings = append(event.Warnings, fmt.Sprintf("The report held only a reference, and the original could not be read: %v.", obstacle))
		return nil
	}
	event.Original.Record = original
	return nil
}
