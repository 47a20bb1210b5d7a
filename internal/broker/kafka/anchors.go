package kafka

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ehs/ehs/errorstate"
)

const (
	maxAnchors = 8
	// anchorsPerBatch are taken beside a batch's last record.
	anchorsPerBatch = 3
)

// anchor is a record that was read. A log that holds the same record at that offset is the same log, or a copy of it.
type anchor struct {
	offset int64
	digest string
}

// digest leaves out the headers, to which a mirror may add.
func digest(r errorstate.Record) string {
	sum := sha256.New()
	_, _ = fmt.Fprintln(sum, r.Timestamp.UnixMilli(), len(r.Key))
	_, _ = sum.Write(r.Key)
	_, _ = sum.Write(r.Value)
	return base64.RawURLEncoding.EncodeToString(sum.Sum(nil)[:6])
}

// timeDigest is for a record whose bytes an interceptor may have changed.
func timeDigest(r errorstate.Record) string { return digest(errorstate.Record{Timestamp: r.Timestamp}) }

func (a anchor) matches(r errorstate.Record) bool {
	return a.digest == digest(r) || a.digest == timeDigest(r)
}

// anchors are in the order of their offsets.
type anchors []anchor

func parseAnchors(text string) (all anchors) {
	for field := range strings.SplitSeq(text, "~") {
		number, digest, _ := strings.Cut(field, ".")
		offset, err := strconv.ParseInt(number, 10, 64)
		if err == nil {
			all = append(all, anchor{offset, digest})
		}
	}
	return all
}

func (all anchors) String() string {
	fields := make([]string, len(all))
	for i, a := range all {
		fields[i] = strconv.FormatInt(a.offset, 10) + "." + a.digest
	}
	return strings.Join(fields, "~")
}

func (all anchors) before(offset int64) anchors {
	return slices.DeleteFunc(slices.Clone(all), func(a anchor) bool { return a.offset >= offset })
}

// with adds an anchor as the newest. It keeps the oldest, and thins out the others so that they are closer the newer they are.
func (all anchors) with(newest anchor) anchors {
	all = append(all.before(newest.offset), newest)
	if len(all) <= maxAnchors {
		return all
	}
	gapWithout := func(i int) float64 {
		return float64(all[i+1].offset-all[i-1].offset) / float64(newest.offset-all[i-1].offset)
	}
	spare := 1
	for i := 2; i < len(all)-1; i++ {
		if gapWithout(i) < gapWithout(spare) {
			spare = i
		}
	}
	return slices.Delete(all, spare, spare+1)
}
