package kafkaconfig

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"regexp"
	"slices"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/text"
)

const (
	minRequestBytes = 16 << 10
	// maxRequestBytes is so high that the topic's own limit decides.
	maxRequestBytes       = 64 << 20
	eventHubsRequestBytes = 1_046_528
	// requestOverhead is room for what a request holds besides its records.
	requestOverhead = 1 << 10
)

var eventHubsHost = regexp.MustCompile(`(?i)\.servicebus\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)\.?:`)

func (c Config) onEventHubs() bool { return slices.ContainsFunc(c.Brokers, eventHubsHost.MatchString) }

func (c Config) applyCompression(config *sarama.Config) error {
	switch name := text.Keyword(c.Compression); {
	case name == "NONE", name == "" && c.onEventHubs():
	case name == "GZIP", name == "":
		// An original may have fitted its topic only compressed, and every client can read gzip.
		config.Producer.Compression, config.Producer.CompressionLevel = sarama.CompressionGZIP, gzip.BestSpeed
	default:
		return fmt.Errorf("the Kafka compression %q is unknown: write gzip or none", c.Compression)
	}
	return nil
}

func (c Config) requestBytes() int {
	if c.onEventHubs() {
		return cmp.Or(c.MaxRequestBytes, eventHubsRequestBytes)
	}
	return cmp.Or(c.MaxRequestBytes, maxRequestBytes)
}

func (c Config) checkRequestBytes() error {
	if n := c.requestBytes(); n < minRequestBytes || n > maxRequestBytes {
		return fmt.Errorf("the most bytes in a Kafka request must be from %d to %d, not %d", minRequestBytes, maxRequestBytes, n)
	}
	return nil
}
