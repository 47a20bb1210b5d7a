package consumer

import (
	"strings"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
)

// CommitMetadata is what a service that uses Accept should commit with its offsets. It tells the
// Error Handling Service that the group skips the resends of other services. Run and Wrap do this themselves.
func CommitMetadata(service string) string {
	return kafka.FormatStamp(broker.Stamp{Service: strings.TrimSpace(service)})
}
