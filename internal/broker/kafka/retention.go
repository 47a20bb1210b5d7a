package kafka

import (
	"context"
	"strconv"
)

// Retention returns for how many milliseconds a topic keeps records, and how many bytes a partition keeps. -1 is no limit.
func (c *Cluster) Retention(ctx context.Context, topic string) (millis, bytes int64, _ error) {
	var limits [2]int64
	for i, name := range []string{"retention.ms", "retention.bytes"} {
		value, err := c.topicSetting(ctx, topic, name)
		if err == nil {
			limits[i], err = strconv.ParseInt(value, 10, 64)
		}
		if err != nil {
			return 0, 0, err
		}
	}
	return limits[0], limits[1], nil
}
