package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/text"
)

const decompressionSetting = "EHS_MAX_DECOMPRESSED_MIB"

// limitDecompression keeps a setting of v0.1.0 working, which then replaces the memory budget's limit on a record.
func limitDecompression() error {
	const maxMiB = 2047
	given := strings.Trim(os.Getenv(decompressionSetting), " \t\r\n\"'")
	if given == "" {
		return os.Unsetenv(decompressionSetting)
	}
	mebibytes, err := text.Count(strings.TrimSuffix(strings.ToLower(given), "mib"))
	if err != nil || mebibytes < 1 || mebibytes > maxMiB {
		return fmt.Errorf("%s: %q is not a number of MiB from 1 to %d", decompressionSetting, given, maxMiB)
	}
	sarama.MaxDecompressedBatchSize = int32(mebibytes) << 20
	return os.Unsetenv(decompressionSetting) // the library would warn of a name that it does not know
}
