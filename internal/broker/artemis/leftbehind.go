package artemis

import (
	"context"
	"fmt"
	"strings"

	"github.com/ehs/ehs/errorstate"
)

// The broker can dead-letter a message from an error queue too, which overwrites its origin. It does so if it cannot convert the
// message to AMQP, and would go on making copies for as long as it is asked for those. So intake leaves them where they are.

var likePattern = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_", "*", "%", "'", "''")

// fromErrorQueue is a selector for those messages.
func (b *Broker) fromErrorQueue() string {
	var tests []string
	for _, pattern := range b.config.ErrorQueues {
		tests = append(tests, fmt.Sprintf("%s LIKE '%s' ESCAPE '!'", propertyOriginQueue, likePattern.Replace(pattern)))
	}
	return fmt.Sprintf("%s IS NOT NULL AND (%s)", propertyOriginQueue, strings.Join(tests, " OR "))
}

// leftBehind counts their copies by the id that each had before. It finds none in a queue that is too long to look through.
func (b *Broker) leftBehind(ctx context.Context, q queue) (map[string]int64, error) {
	if q.Depth <= 0 || q.Depth > maxScanned {
		return nil, nil
	}
	return callJSON[map[string]int64](ctx, &b.management, q.resource(), "countMessages", b.fromErrorQueue(), propertyOriginID)
}

// leftBehindRecord stands for one of them, so that an operator hears of it.
func leftBehindRecord(q queue, id string) errorstate.Record {
	record := errorstate.Record{Topic: q.Name, Partition: -1, Offset: -1}
	addHeader(&record, propertyOriginID, id)
	addHeader(&record, headerUnreadable, "the broker dead-lettered it once more, as it does with a StreamMessage that holds a byte array, "+
		"and after max-delivery-attempts")
	return record
}
