package jeap

import (
	"net/url"
	"testing"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
)

func FuzzPageBounds(f *testing.F) {
	for _, seed := range [][2]string{
		{"0", "17"}, {"+1", "01"}, {"-1", "-1"}, {"2147483648", "1"}, {"9223372036854775807", "1000"}, {"", " 5 "}, {"1", "2x"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, index, given string) {
		offset, size, err := pageBounds(url.Values{"pageIndex": {index}, "pageSize": {given}})
		if err != nil {
			if !operator.Is(err, operator.Invalid) || len(err.Error()) > 16<<10 || err.Error() != text.Clean(err.Error()) {
				t.Errorf("refused with %q", err)
			}
		} else if size < 1 || size > maxPage || offset < 0 || offset%size != 0 {
			t.Errorf("page %q of size %q starts at %d and has %d", index, given, offset, size)
		}
	})
}
