package intake

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
)

const (
	lossRetention = 30 * 24 * time.Hour
	maxLosses     = 200
)

// Loss is a gap on an error topic.
type Loss struct {
	ID uuid.UUID `json:"id"`
	// Cause is unreadable, removed or recreated.
	Cause broker.GapCause `json:"cause"`
	// Partition is -1 for a topic that was recreated, whose offsets and count are zero.
	TopicPartition
	TopicID     string    `json:"topicId,omitempty"`
	FirstOffset int64     `json:"firstOffset"`
	LastOffset  int64     `json:"lastOffset"`
	Count       int64     `json:"count"`
	At          time.Time `json:"at"`

	AcknowledgedBy string    `json:"acknowledgedBy,omitempty"`
	AcknowledgedAt time.Time `json:"acknowledgedAt,omitzero"`
}

// Open reports whether the loss still waits to be acknowledged.
func (l Loss) Open() bool { return l.AcknowledgedAt.IsZero() }

func (l Loss) String() string {
	if l.Cause == broker.Recreated {
		return fmt.Sprintf("topic %s on %s was recreated", l.Topic, l.Cluster)
	}
	return fmt.Sprintf("%s offsets %d to %d of topic %s, partition %d, on %s",
		l.Cause, l.FirstOffset, l.LastOffset, l.Topic, l.Partition, l.Cluster)
}

// changeLosses is database.ChangeDocument on the list.
func (s SharedState) changeLosses(ctx context.Context, change func(*[]Loss) (bool, error)) ([]Loss, error) {
	s, err := s.ofFirstGroup(ctx)
	if err != nil {
		return nil, err
	}
	return database.ChangeDocument(ctx, s.Store, "losses "+s.Group, change)
}

func (s SharedState) expired(loss Loss) bool { return s.Now().Sub(loss.At) > lossRetention }

// Losses returns those of the last 30 days, newest first.
func (s SharedState) Losses(ctx context.Context) ([]Loss, error) {
	all, err := s.changeLosses(ctx, func(*[]Loss) (bool, error) { return false, nil })
	return slices.DeleteFunc(append([]Loss{}, all...), s.expired), err
}

// Record notes a gap once, however often it is reported. One that continues an open loss extends that.
func (s SharedState) Record(ctx context.Context, cluster string, gap broker.Gap) error {
	_, err := s.changeLosses(ctx, func(all *[]Loss) (bool, error) {
		loss := Loss{
			ID: uuid.Must(uuid.NewV7()), Cause: gap.Cause, TopicPartition: TopicPartition{cluster, gap.Topic, gap.Partition},
			TopicID:     gap.TopicID,
			FirstOffset: gap.From, LastOffset: gap.To - 1, At: s.Now(),
		}
		if gap.Cause == broker.Recreated {
			loss.Partition, loss.LastOffset = -1, 0
		}
		*all = slices.DeleteFunc(*all, s.expired)
		for i, known := range *all {
			sameKind := known.Cause == loss.Cause && known.TopicPartition == loss.TopicPartition && known.TopicID == gap.TopicID
			if !sameKind || loss.FirstOffset < known.FirstOffset {
				continue
			}
			if loss.LastOffset <= known.LastOffset {
				return false, nil
			}
			if known.Open() && loss.FirstOffset <= known.LastOffset+1 {
				loss.FirstOffset, *all = known.FirstOffset, slices.Delete(*all, i, i+1)
				break
			}
		}
		if gap.Cause != broker.Recreated {
			loss.Count = loss.LastOffset - loss.FirstOffset + 1
		}
		*all = trim(slices.Insert(*all, 0, loss))
		return true, nil
	})
	return err
}

// trim makes room by dropping the oldest acknowledged loss, or else the oldest.
func trim(all []Loss) []Loss {
	if len(all) <= maxLosses {
		return all
	}
	for i, loss := range slices.Backward(all) {
		if !loss.Open() {
			return slices.Delete(all, i, i+1)
		}
	}
	return all[:maxLosses]
}

// Acknowledge closes a loss, unless that was done before.
func (s SharedState) Acknowledge(ctx context.Context, id uuid.UUID, user string) error {
	_, err := s.changeLosses(ctx, func(all *[]Loss) (bool, error) {
		i := slices.IndexFunc(*all, func(loss Loss) bool { return loss.ID == id && loss.Open() })
		if i >= 0 {
			(*all)[i].AcknowledgedBy, (*all)[i].AcknowledgedAt = user, s.Now()
		}
		return i >= 0, nil
	})
	return err
}
