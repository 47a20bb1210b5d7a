package artemis

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/jobs"
)

const (
	batchSize = 500
	// credit is how many messages of a queue may be unacknowledged: one batch arrives while another is stored.
	credit = 2 * batchSize
	// surveyInterval is how often the error queues are listed.
	surveyInterval = 3 * time.Second
)

// Source implements broker.Queues.
func (b *Broker) Source(progress broker.QueueProgress, grace time.Duration) broker.Source {
	return source{b, progress, grace}
}

// Leave implements broker.Queues.
func (b *Broker) Leave(record errorstate.Record) errorstate.Record {
	id, _ := record.Header(headerID)
	b.leaving.Store(id, true)
	if strings.HasPrefix(id, randomID) {
		return identity.DropHeaders(record, []string{headerID})
	}
	return record
}

type source struct {
	*Broker
	progress broker.QueueProgress
	grace    time.Duration
}

// Run implements broker.Source.
func (s source) Run(ctx context.Context, sink broker.Sink) error {
	_ = jobs.Retry(ctx, func() error { return s.consume(ctx, sink) }, func(err error) { s.progress.FetchFailed(ctx, "", -1, false, err) })
	return nil
}

// consumer reads all error queues on one connection. The broker counts each end of that as a failed delivery
// of what is unacknowledged, so a fault of one queue or of the management connection does not end it.
type consumer struct {
	source
	conn     *connection
	tap      *tap
	arrivals chan arrival
	links    map[string]*link
	readers  sync.WaitGroup
}

// arrival is a delivery. One that only stands for a message has no link.
type arrival struct {
	broker.Delivery
	link    *link
	message *amqp.Message
	raw     rawMessage
}

// consume returns when ctx or the connection ends.
func (s source) consume(ctx context.Context, sink broker.Sink) (err error) {
	finishing, finished := jobs.WithGrace(ctx, s.grace)
	defer finished()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &consumer{source: s, arrivals: make(chan arrival, batchSize), links: map[string]*link{}}
	if c.conn, err = s.dial(ctx, func(socket net.Conn) net.Conn {
		c.tap = newTap(finishing, socket)
		return c.tap
	}); err != nil {
		return err
	}
	defer c.conn.close()
	defer c.readers.Wait()
	c.readers.Go(func() {
		for c.survey(ctx, stop); ctx.Err() == nil; c.survey(ctx, stop) {
			select {
			case <-time.After(surveyInterval):
			case <-c.conn.conn.Done():
				stop(errors.Join(errors.New("the connection has ended"), c.conn.conn.Err()))
			case <-ctx.Done():
			}
		}
	})
	for ctx.Err() == nil {
		select {
		case first := <-c.arrivals:
			if err := c.store(finishing, sink, first); err != nil {
				stop(err)
			}
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// store acknowledges a batch once the sink has it. What intake leaves stays unacknowledged, which keeps it out of the way.
func (c *consumer) store(ctx context.Context, sink broker.Sink, first arrival) error {
	batch := []arrival{first}
	for len(batch) < batchSize && len(c.arrivals) > 0 {
		batch = append(batch, <-c.arrivals)
	}
	deliveries := make([]broker.Delivery, len(batch))
	for i, a := range batch {
		deliveries[i] = a.Delivery
	}
	defer c.leaving.Clear()
	if err := sink(ctx, deliveries); err != nil {
		return err
	}
	taken := map[*link]uint32{}
	for _, a := range batch {
		if a.link == nil {
			continue
		}
		c.tap.release(a.raw)
		taken[a.link]++
		id, _ := a.Header(headerID)
		if _, left := c.leaving.Load(id); !left {
			_ = a.link.AcceptMessage(ctx, a.message) // on a link that has ended it comes again, and is known by its id
		}
	}
	for l, n := range taken {
		_ = l.IssueCredit(n)
	}
	return nil
}
