package artemis

import (
	"context"
	"errors"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/identity"
)

// outgoing is a message that has not been refused so far.
type outgoing struct {
	*amqp.Message
	err *error
}

// Send implements broker.Target.
func (b *Broker) Send(ctx context.Context, to string, records []errorstate.Record) []broker.Receipt {
	ctx, cancel := context.WithTimeout(ctx, broker.SendTimeout)
	defer cancel()
	receipts := make([]broker.Receipt, len(records))
	var batch []outgoing
	for i, record := range records {
		receipts[i].Partition, receipts[i].Offset = -1, -1
		if m, err := toRepost(record); err == nil {
			batch = append(batch, outgoing{m, &receipts[i].Err})
		} else {
			receipts[i].Err = refuse(broker.ErrRefused, "it makes no JMS message: %v", err)
		}
	}
	if err := b.withSender(ctx, to, func(conn *connection, q queue, filters []filter, sender *amqp.Sender) error {
		passing, err := b.keepPassing(ctx, conn, filters, batch)
		if err == nil {
			transfer(ctx, sender, q.Address, passing)
		}
		return err
	}); err != nil {
		for _, m := range batch {
			*m.err = err
		}
	}
	return receipts
}

// toRepost gives the message a duplicate id of its own, so that the broker drops a repeated send of it, and nothing else.
func toRepost(record errorstate.Record) (*amqp.Message, error) {
	if len(record.Key) > 0 {
		return nil, errors.New("it has a key")
	}
	m, err := writeMessage(record)
	if _, marked := record.Header(headerResendID); err == nil && marked {
		m.ApplicationProperties[propertyDuplicateID] = identity.Report("", broker.JMS, record).String()
	}
	return m, err
}

// withSender opens a connection of its own, so that an address which is full and blocks holds up no other.
func (b *Broker) withSender(ctx context.Context, to string, use func(*connection, queue, []filter, *amqp.Sender) error) error {
	q, err := b.find(ctx, to)
	if err != nil {
		return err
	}
	s, err := b.settingsOf(ctx, q)
	switch {
	case err != nil:
		return err
	case broker.MatchAnyQueue(b.config.ErrorQueues, q.Name):
		return refuse(broker.ErrRefused, "the queue %s is an error queue", q.Name)
	case !q.Enabled:
		return refuse(broker.ErrRefused, "the queue %s is disabled, so the broker would drop the message", q.Name)
	case q.PurgeOnNoConsumers && q.Consumers == 0:
		return refuse(broker.ErrRefused, "the queue %s drops messages while it has no consumer", q.Name)
	case s.AddressFullMessagePolicy == "DROP" || s.PageFullMessagePolicy == "DROP" || s.DiskFullMessagePolicy == "DROP":
		return refuse(broker.ErrRefused, "the address %s drops messages when it is full: change its policy from DROP to FAIL", q.Address)
	}
	filters, err := b.filtersOf(ctx, q)
	if err != nil {
		return err
	}
	conn, err := b.dial(ctx, nil)
	if err != nil {
		return err
	}
	defer conn.close()
	defer context.AfterFunc(ctx, conn.close)()
	capability := map[string]string{"ANYCAST": "queue", "MULTICAST": "topic"}[q.RoutingType]
	sender, err := conn.NewSender(ctx, q.qualifiedName(), &amqp.SenderOptions{TargetCapabilities: []string{capability}})
	if err != nil {
		return classify(err, "send", q.Address)
	}
	return use(conn, q, filters, sender)
}

// CheckTopic implements broker.Inspector. It finds a missing right too, which the broker checks when a sender attaches.
func (b *Broker) CheckTopic(ctx context.Context, to string) error {
	return b.withSender(ctx, to, func(*connection, queue, []filter, *amqp.Sender) error { return nil })
}

// transfer sends all before it waits for the first answer, and gives each its error.
func transfer(ctx context.Context, sender *amqp.Sender, address string, batch []outgoing) {
	receipts := make([]amqp.SendReceipt, len(batch))
	for i, m := range batch {
		m.Properties.To = new(sender.Address())
		receipts[i], *m.err = sender.SendWithReceipt(ctx, m.Message, nil)
	}
	for i, m := range batch {
		if *m.err == nil {
			*m.err = awaitAcceptance(ctx, &receipts[i])
		}
		*m.err = classify(*m.err, "send", address)
	}
}

func awaitAcceptance(ctx context.Context, receipt *amqp.SendReceipt) error {
	state, err := receipt.Wait(ctx)
	if rejected, is := state.(*amqp.StateRejected); is && rejected.Error != nil {
		return rejected.Error
	}
	if _, accepted := state.(*amqp.StateAccepted); err == nil && !accepted {
		return refuse(broker.ErrRefused, "the broker did not accept it: %v", state)
	}
	return err
}
