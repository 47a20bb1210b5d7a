package intake

import (
	"context"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
)

// checkResendPositions notes which reports only share a position with a resend, as after their topic was recreated.
func (in *Intake) checkResendPositions(ctx context.Context, h history, reports []report) error {
	topicIDs := map[[2]string]string{}
	for i, r := range reports {
		_, named := h[r.resendID]
		resent, landed := h[r.position]
		switch {
		case named || !landed:
		case !r.Event.Timestamp.IsZero() && !resent.Resend.Timestamp.IsZero():
			reports[i].otherTopicLife = differ(r.Event.Timestamp, resent.Resend.Timestamp)
		case !hasBytesOf(r, resent): // a framework may have serialized them again
			topic := [2]string{r.Event.Cluster, r.Event.Topic}
			if _, asked := topicIDs[topic]; !asked {
				id, err := in.topicID(ctx, r.Event)
				if err != nil {
					return err
				}
				topicIDs[topic] = id
			}
			reports[i].otherTopicLife = topicIDs[topic] == "" || topicIDs[topic] != resent.Resend.TopicID
		}
	}
	return nil
}

// topicID is empty if Kafka does not tell. A cluster that is out of reach must not stop the intake of another.
func (in *Intake) topicID(ctx context.Context, event errorstate.CausingEvent) (string, error) {
	cluster := in.Clusters[event.Cluster]
	if cluster == nil {
		return "", nil
	}
	asking, cancel := context.WithTimeout(ctx, originalsTimeout)
	defer cancel()
	id, err := cluster.TopicID(asking, event.Topic)
	if broker.Refused(err) || event.Cluster != in.Triage.Cluster {
		return id, ctx.Err()
	}
	return id, err
}

func hasBytesOf(r report, resent errorstate.Error) bool {
	asResent := errorstate.Error{Failure: resent.Failure, Event: r.Event}
	asResent.Event.Topic = resent.Event.Topic
	return !r.Event.Incomplete && identity.Keys(asResent, "").Content == resent.Keys.Content
}

// differ reports whether two records' timestamps are known and not the same.
func differ(a, b time.Time) bool { return !a.IsZero() && !b.IsZero() && a.UnixMilli() != b.UnixMilli() }
