package failure

import (
	"context"
	"iter"

	"github.com/ehs/ehs/errorstate"
)

// Encoder writes reports for the error topic. It is called from several goroutines.
type Encoder interface {
	// Records yields the report in one or more forms, each smaller than the last.
	// The first that the broker accepts is sent. After an error it is called again later.
	// A report with ReferenceOnly has no message, and must not read as a tombstone.
	Records(ctx context.Context, errorTopic string, report MessageProcessingFailedEvent) (iter.Seq[errorstate.Record], error)
}
