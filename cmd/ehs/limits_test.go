package main

import (
	"strings"
	"testing"

	"github.com/IBM/sarama"
)

func TestTheDecompressionLimitAsPeopleTypeIt(t *testing.T) {
	t.Cleanup(func() { sarama.MaxDecompressedBatchSize = 0 })
	for given, want := range map[string]int32{"": 0, " 300 ": 300, `"64 MiB"`: 64, "2047": 2047, "2048": 0, "0": 0, "-1": 0, "1GB": 0} {
		t.Setenv(decompressionSetting, given)
		sarama.MaxDecompressedBatchSize = 0
		err := limitDecompression()
		refused := err != nil && strings.Contains(err.Error(), decompressionSetting)
		if got := sarama.MaxDecompressedBatchSize; got != want<<20 || refused != (want == 0 && given != "") {
			t.Errorf("%q: got %d and %v", given, got, err)
		}
	}
}
