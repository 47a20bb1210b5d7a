package artemis

import (
	"context"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/internal/broker"
)

// link reads one error queue.
type link struct {
	*amqp.Receiver
	ended chan struct{}
	// deadLettered is the queue's counter as last seen, and reported has the messages left behind that intake knows of.
	deadLettered int64
	reported     map[string]bool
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
		_ = l.IssueCredit(uint32(min(lost, credit)))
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
