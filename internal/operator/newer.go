package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/resending"
)

// Newer is the record that has overtaken an error's message.
type Newer struct {
	Message
	Offset    int64     `json:"offset"`
	Timestamp time.Time `json:"timestamp"`
}

// Newer reads that record from its topic, and audits that.
func (o Operator) Newer(ctx context.Context, id uuid.UUID) (Newer, error) {
	e, err := o.load(ctx, id, false, access.View)
	if err != nil {
		return Newer{}, err
	}
	if e.OvertakenBy == 0 {
		return Newer{}, Refuse(NotFound, "This error is not known to be overtaken.")
	}
	e.Event, err = o.readNewer(ctx, e)
	if err != nil {
		return Newer{}, err
	}
	erased, err := o.eraser().Erased(ctx, deletion.Letter{Record: e.Event.Record, Original: e.Event})
	if err != nil || erased[0] {
		return Newer{}, cmp.Or(err, Refuse(NotFound, "The newer message has been erased."))
	}
	if err := o.audit(ctx, es.ActionViewMessage, e, fmt.Sprint("the newer one, at offset ", e.Event.Offset)); err != nil {
		return Newer{}, err
	}
	return Newer{o.showMessage(ctx, e), e.Event.Offset, e.Event.Timestamp}, nil
}

func (o Operator) readNewer(ctx context.Context, e es.Error) (es.CausingEvent, error) {
	origin, err := resending.Origin(ctx, o.Store, e)
	if err != nil {
		return origin, err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	newer := es.CausingEvent{Cluster: origin.Cluster}
	cluster, err := o.Sender.Clusters.Named(origin.Cluster)
	if err == nil {
		newer.Record, err = cluster.Read(ctx, origin.Topic, origin.Partition, e.OvertakenBy)
	}
	switch {
	case errors.Is(err, broker.ErrGone) || err == nil && identity.RecordKey(newer.Key) != e.Keys.RecordKey:
		return newer, Refuse(NotFound, "The newer message is no longer on its topic.")
	case err != nil:
		return newer, Refuse(Unavailable, "The newer message cannot be read: %v.", err)
	}
	return newer, nil
}
