package artemis

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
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
func (b *Broker) Leave(record errorstate.Record) {
	id, _ := record.Header(headerID)
	b.leaving.Store(id, true)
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

// link reads one error queue.
type link struct {
	*amqp.Receiver
	ended chan struct{}
	// deadLettered is the queue's counter as last seen, and reported has the messages left behind that intake knows of.
	deadLettered int64
	reported     map[string]bool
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

// survey starts to read the error queues that are new, or whose link has ended.
func (c *consumer) survey(ctx context.Context, stop context.CancelCauseFunc) {
	queues, _, err := c.errorQueues(ctx)
	if broker.Forbidden(err) {
		names, _ := broker.Selection{Patterns: c.config.ErrorQueues}.Names()
		for _, name := range names {
			queues = append(queues, queue{Name: name, Depth: -1})
		}
	} else if err != nil {
		return // intake's monitor says so
	}
	for _, q := range queues {
		l := c.links[q.Name]
		if l == nil || isClosed(l.ended) {
			if l, err = c.attach(ctx, q); err != nil {
				c.fail(ctx, stop, q, err)
				continue
			}
			c.links[q.Name] = l
			c.progress.FetchRecovered(q.Name, -1)
		}
		c.tend(ctx, q, l)
	}
	attached := map[string][]int32{}
	for _, q := range queues {
		attached[q.Name] = []int32{-1}
	}
	c.progress.Assigned(attached)
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// fail reports a queue's fault, or ends the connection if it is the session's.
func (c *consumer) fail(ctx context.Context, stop context.CancelCauseFunc, q queue, err error) {
	if broker.Refused(err) {
		c.progress.FetchFailed(ctx, q.Name, -1, false, err)
	} else {
		stop(err)
	}
}

// openReceiver attaches without credit. A queue whose address is unknown is taken for an ordinary one.
func (b *Broker) openReceiver(ctx context.Context, conn *connection, q queue) (*amqp.Receiver, error) {
	name := q.Name
	if q.Address != "" {
		name = q.qualifiedName()
	}
	receiver, err := conn.NewReceiver(ctx, name, &amqp.ReceiverOptions{
		Credit: -1, SourceCapabilities: []string{"queue"},
		Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("NOT (" + b.fromErrorQueue() + ")")},
	})
	return receiver, classify(err, "consume", q.Name)
}

func (c *consumer) attach(ctx context.Context, q queue) (*link, error) {
	backlogTime, err := c.progress.BacklogTime(ctx, q.Name, q.Depth == 0)
	if err != nil {
		return nil, err
	}
	receiver, err := c.openReceiver(ctx, c.conn, q)
	if err != nil {
		return nil, err
	}
	l := &link{Receiver: receiver, ended: make(chan struct{}), deadLettered: q.DeadLettered, reported: map[string]bool{}}
	c.readers.Go(func() {
		defer close(l.ended)
		for {
			message, err := l.Receive(ctx, nil)
			if err != nil {
				return // the next survey attaches again, or finds out why that fails
			}
			a := arrival{link: l, message: message, raw: c.tap.take(message)}
			a.Record = toReport(q.Name, a.raw)
			_, resent := a.Header(headerResendID)
			a.Backlog = !resent && !sentAt(a.Record).IsZero() && sentAt(a.Record).Before(backlogTime)
			c.deliver(ctx, a)
		}
	})
	return l, l.IssueCredit(credit)
}

func (c *consumer) deliver(ctx context.Context, a arrival) {
	select {
	case c.arrivals <- a:
	case <-ctx.Done():
	}
}

// tend deals with the messages that the broker has dead-lettered from an error queue.
func (c *consumer) tend(ctx context.Context, q queue, l *link) {
	// The broker uses up a credit for each that it cannot convert.
	if lost := q.DeadLettered - l.deadLettered; lost > 0 {
		_ = l.IssueCredit(uint32(min(lost, credit))) //nolint:gosec // at most credit
	}
	l.deadLettered = q.DeadLettered
	left, _ := c.leftBehind(ctx, q) // the next survey asks again
	for id := range left {
		if !l.reported[id] {
			l.reported[id] = true
			c.deliver(ctx, arrival{Delivery: broker.Delivery{Record: leftBehindRecord(q, id)}})
		}
	}
}
