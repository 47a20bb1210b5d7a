package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/text"
)

const decompressionSetting = "EHS_MAX_DECOMPRESSED_MIB"

// limitDecompression bounds what one Kafka batch may inflate to. The limit applies to
// the whole process, so main sets it and the library does not.
func limitDecompression() error {
	const (
		defaultMiB = "128" // also the window of zstd's highest level, which a lower limit would refuse
		maxMiB     = 2047
	)
	given := cmp.Or(strings.Trim(os.Getenv(decompressionSetting), " \t\r\n\"'"), defaultMiB)
	mebibytes, err := text.Count(strings.TrimSuffix(strings.ToLower(given), "mib"))
	if err != nil || mebibytes < 1 || mebibytes > maxMiB {
		return fmt.Errorf("%s: %q is not a number of MiB from 1 to %d", decompressionSetting, given, maxMiB)
	}
	sarama.MaxDecompressedBatchSize = int32(mebibytes) << 20
	return os.Unsetenv(decompressionSetting) // the library would warn of a name that it does not know
}
