package operator

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

const (
	// batchOverhead is about what Kafka's framing adds to a record that travels alone.
	batchOverhead = 100
	// The producer counts these for a record and for each header, to tell whether it fits a request.
	recordOverhead, headerOverhead = 36, 10
)

func (s preflightSummary) countTooLarge(ctx, brokerCtx context.Context) error {
	const what = "whether all fit the topic's size limit"
	cluster := s.sender.Clusters[s.Cluster]
	topicLimit, err := cluster.SizeLimit(brokerCtx, s.Topic)
	s.unknown(what, err)
	settings := cluster.SendSettings()
	lowest := cmp.Or(min(topicLimit, settings.RequestLimit), topicLimit, settings.RequestLimit)
	if lowest == 0 {
		return nil
	}
	var onlyLarge []p.Condition
	if s.edit == nil || s.Messages > 1 {
		onlyLarge = append(onlyLarge, p.From(p.Size, lowest-lowest/16-1024)) // leaves room for the framing of headers, and for our own
	}
	large, all, err := s.messages(ctx, brokerCtx, onlyLarge...)
	for _, m := range large {
		switch r := s.sender.Marked(m); {
		case settings.RequestLimit > 0 && r.Size()+recordOverhead+headerOverhead*len(r.Headers) > settings.RequestLimit:
			s.TooLarge, s.SizeLimit = s.TooLarge+1, cmp.Or(s.SizeLimit, settings.RequestLimit)
		case topicLimit > 0 && sizeAlone(r, settings.Compressed) > topicLimit:
			s.TooLarge, s.SizeLimit = s.TooLarge+1, topicLimit
		}
	}
	s.SizeLimit = cmp.Or(s.SizeLimit, topicLimit)
	if !all {
		s.unknown(what, fmt.Errorf("only %d of the large ones were looked at", len(large)))
	}
	return err
}

// sizeAlone is about what the broker gets of a record that travels alone.
func sizeAlone(r es.Record, compressed bool) int {
	framed := append(bytes.Clone(r.Key), r.Value...)
	for _, h := range r.Headers {
		framed = append(binary.AppendVarint(framed, int64(len(h.Key))), h.Key...)
		framed = append(binary.AppendVarint(framed, int64(len(h.Value))), h.Value...)
	}
	if !compressed {
		return batchOverhead + len(framed)
	}
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write(framed)
	_ = w.Close()
	return batchOverhead + packed.Len()
}
