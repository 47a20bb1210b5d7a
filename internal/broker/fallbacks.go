package broker

import (
	"context"
	"fmt"
	"slices"

	"github.com/ehs/ehs/errorstate"
)

// Fallbacks is the Reader and the Inspector of a broker that can only send. An adapter embeds it, and adds what it can do.
// With it, intake keeps a report's copy of the original, a preflight has no findings, and outcomes are unknown.
type Fallbacks struct{}

var errNoPositions = fmt.Errorf("%w: this broker has no positions", ErrRefused)

// Read implements Reader.
func (Fallbacks) Read(context.Context, string, int32, int64) (errorstate.Record, error) {
	return errorstate.Record{}, errNoPositions
}

// ReadAt implements Reader.
func (Fallbacks) ReadAt(context.Context, string, int32, int64, bool) ([]errorstate.Record, int64, error) {
	return nil, 0, errNoPositions
}

// ReadFrom implements Reader.
func (Fallbacks) ReadFrom(context.Context, string, int32, int64) ([]errorstate.Record, int64, error) {
	return nil, 0, errNoPositions
}

// ScanAll implements Reader.
func (Fallbacks) ScanAll(context.Context, string, int32, int64, int64, ScanVisitor) error {
	return errNoPositions
}

// Bounds implements Reader.
func (Fallbacks) Bounds(context.Context, string) ([]Bounds, error) { return nil, nil }

// TopicID implements Reader.
func (Fallbacks) TopicID(context.Context, string) (string, error) { return "", nil }

// Topics implements Inspector.
func (Fallbacks) Topics(_ context.Context, selection Selection) ([]string, error) {
	names, _ := selection.Names()
	return names, nil
}

// CheckTopic implements Inspector.
func (Fallbacks) CheckTopic(context.Context, string) error { return nil }

// CheckWrite implements Inspector.
func (Fallbacks) CheckWrite(context.Context, string) error { return nil }

// CheckProducer implements Inspector.
func (Fallbacks) CheckProducer(context.Context) error { return nil }

// CheckTopics implements Inspector.
func (Fallbacks) CheckTopics(context.Context, Selection) (map[string]error, error) { return nil, nil }

// Compacted implements Inspector.
func (Fallbacks) Compacted(context.Context, string) (bool, error) { return false, nil }

// SizeLimit implements Inspector.
func (Fallbacks) SizeLimit(context.Context, string) (int, error) { return 0, nil }

// SendSettings implements Inspector.
func (Fallbacks) SendSettings() SendSettings { return SendSettings{} }

// Groups implements Inspector.
func (Fallbacks) Groups(context.Context) (map[string]GroupInfo, error) { return nil, nil }

// Subscribers implements Inspector.
func (Fallbacks) Subscribers(context.Context) (map[string][]Subscriber, error) { return nil, nil }

// Positions implements Inspector.
func (Fallbacks) Positions(context.Context, string, ...string) (map[string]GroupPosition, error) {
	return nil, errNoPositions
}

// Diagnose implements Inspector.
func (Fallbacks) Diagnose(error) Diagnosis {
	return Diagnosis{Cause: "poll-error", Advice: "Reading from the broker fails. The log has each attempt."}
}

// Unreachable implements Inspector.
func (Fallbacks) Unreachable() bool { return false }

// None is the main cluster of a service without Kafka.
type None struct{ Fallbacks }

// Send implements Target.
func (None) Send(_ context.Context, _ string, records []errorstate.Record) []Receipt {
	return slices.Repeat([]Receipt{{Err: fmt.Errorf("%w: no Kafka is set up", ErrRefused)}}, len(records))
}
