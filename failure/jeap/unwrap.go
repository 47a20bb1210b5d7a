package jeap

import (
	"context"
	"errors"
	"fmt"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
)

// maxUnwrapped bounds the bytes of all layers together, since a compressed layer need not be smaller than its wrapper.
const maxUnwrapped = 512 << 20

// Unwrap returns the record that was on an error topic before jEAP's Error
// Handling Service wrapped it, however often, for its dead letter topic. That
// record has its topic and position. One that is no wrapper is returned as it is.
//
// A wrapper is an event whose original is an event too, or was on a topic for
// which isErrorTopic, if it is not nil, is true. The error wraps
// failure.ErrUnavailable if Unwrap should be called again later.
func (d *Decoder) Unwrap(ctx context.Context, record errorstate.Record, isErrorTopic func(topic string) bool) (errorstate.Record, error) {
	outer, err := d.Decode(ctx, record)
	for size := 0; err == nil; {
		wrapped := outer.Original.Record
		size += wrapped.Size()
		if size > maxUnwrapped {
			return errorstate.Record{}, fmt.Errorf("the wrappers hold more than the limit of %d MiB", maxUnwrapped>>20)
		}
		outer, err = d.Decode(ctx, wrapped)
		if !errors.Is(err, failure.ErrNoReport) || isErrorTopic != nil && isErrorTopic(wrapped.Topic) {
			record = wrapped
		}
	}
	if errors.Is(err, failure.ErrUnavailable) {
		return errorstate.Record{}, err
	}
	return record, nil
}
