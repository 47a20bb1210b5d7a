package kafkaconfig

import "github.com/rcrowley/go-metrics"

// withoutMeters gives sarama idle meters, because the first real one starts a goroutine that never ends.
type withoutMeters struct{ metrics.Registry }

func (r withoutMeters) GetOrRegister(name string, metric any) any {
	if _, isMeter := metric.(func() metrics.Meter); isMeter {
		return metrics.NilMeter{}
	}
	return r.Registry.GetOrRegister(name, metric)
}
