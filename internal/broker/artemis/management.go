package artemis

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"

	"github.com/Azure/go-amqp"

	"github.com/ehs/ehs/internal/broker"
)

const managementAddress = "activemq.management"

// management calls the broker's operations, one at a time, on a connection that it keeps.
type management struct {
	dial func(context.Context, func(net.Conn) net.Conn) (*connection, error)
	// turn guards the rest.
	turn     chan struct{}
	conn     *connection
	requests *amqp.Sender
	replies  *amqp.Receiver
}

// call decodes an operation's result. The resource is "broker", or a kind and a name, as in "queue.orders".
func call[T any](ctx context.Context, m *management, resource, operation string, args ...any) (result T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	body, _ := json.Marshal(append([]any{}, args...))
	reply, err := m.exchange(ctx, &amqp.Message{
		Value: string(body), ApplicationProperties: map[string]any{"_AMQ_ResourceName": resource, "_AMQ_OperationName": operation},
	})
	if err != nil {
		return result, err
	}
	answer, _ := reply.Value.(string)
	if reply.ApplicationProperties["_AMQ_OperationSucceeded"] != true {
		return result, refuse(broker.ErrRefused, "the broker refuses %s on %s: %s", operation, resource, answer)
	}
	if err := json.Unmarshal([]byte(cmp.Or(answer, "[null]")), &[]any{&result}); err != nil { // null comes as no body
		return result, fmt.Errorf("read the answer to %s: %w", operation, err)
	}
	return result, nil
}

// callJSON is call for an operation that returns JSON in a string.
func callJSON[T any](ctx context.Context, m *management, resource, operation string, args ...any) (result T, _ error) {
	document, err := call[string](ctx, m, resource, operation, args...)
	if err == nil {
		err = json.Unmarshal([]byte(document), &result)
	}
	return result, err
}

func (m *management) exchange(ctx context.Context, request *amqp.Message) (reply *amqp.Message, err error) {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if m.conn == nil || m.conn.conn.Err() != nil {
		m.disconnect()
		err = m.connect(ctx)
	}
	if err == nil {
		request.Properties = &amqp.MessageProperties{ReplyTo: new(m.replies.Address())}
		err = m.requests.Send(ctx, request, nil)
	}
	if err == nil {
		reply, err = m.replies.Receive(ctx, nil)
	}
	if err == nil {
		err = m.replies.AcceptMessage(ctx, reply)
	}
	if err != nil {
		m.disconnect() // a late reply must not be taken for the next one
	}
	return reply, classify(err, "manage, and a temporary queue for the answers,", managementAddress)
}

func (m *management) connect(ctx context.Context) (err error) {
	if m.conn, err = m.dial(ctx, nil); err != nil {
		return err
	}
	if m.requests, err = m.conn.NewSender(ctx, managementAddress, nil); err != nil {
		return err
	}
	m.replies, err = m.conn.NewReceiver(ctx, "", &amqp.ReceiverOptions{DynamicAddress: true})
	return err
}

func (m *management) disconnect() {
	if m.conn != nil {
		m.conn.close()
		m.conn = nil
	}
}

func (m *management) close() {
	m.turn <- struct{}{}
	defer func() { <-m.turn }()
	m.disconnect()
}
