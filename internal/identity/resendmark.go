package identity

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ehs/ehs/errorstate"
)

const (
	headerTargetService = "jeap_eh_target_service"
	headerSender        = "jeap_eh_error_handling_service"
	headerResendID      = "ehs-resend-id"
	headerResendTopic   = "ehs-resend-topic"
	headerResendOrder   = "ehs-resend-order"
	headerResendFirst   = "ehs-resend-first"
	headerOffset        = "ehs-resend-original-offset"
	headerTimestamp     = "ehs-resend-original-timestamp"
)

// ResendMark is what the Error Handling Service adds to a message that it sends again.
type ResendMark struct {
	// ID is the id of the error that was resent.
	ID string
	// TargetService is the only service that should process the message. Empty means all.
	TargetService string
	// Sender names the Error Handling Service.
	Sender string
	// Order is the place that the consumer gave the message in its report, if it keeps its messages in order.
	Order string
	// First goes with Order, and means that all earlier messages with the key have been consumed or closed.
	First bool
	// Offset and Timestamp, in epoch milliseconds, are those of the record that first failed. Empty means unknown.
	Offset, Timestamp string
}

// NewResendMark returns the mark that follows from the error alone.
func NewResendMark(e errorstate.Error) ResendMark {
	mark := ResendMark{ID: e.ID.String(), Order: e.Failure.Order}
	if e.Targeted { // a wrong name would make the consumer skip the resend
		mark.TargetService = e.Failure.Service
	}
	if e.FirstOffset >= 0 {
		mark.Offset = strconv.FormatInt(e.FirstOffset, 10)
	}
	if first := FirstTimestamp(e); !first.IsZero() {
		mark.Timestamp = strconv.FormatInt(first.UnixMilli(), 10)
	}
	return mark
}

// Add returns the record with the mark's headers, once each, after its own.
func (m ResendMark) Add(record errorstate.Record) errorstate.Record {
	record, _ = RemoveResendMark(record)
	record.Headers = slices.Clip(record.Headers)
	for _, h := range [][2]string{
		{headerTargetService, m.TargetService}, {headerSender, m.Sender}, {headerResendID, m.ID}, {headerResendTopic, record.Topic},
		{headerOffset, m.Offset}, {headerTimestamp, m.Timestamp}, {headerResendOrder, m.Order},
	} {
		if h[1] != "" {
			record.Headers = append(record.Headers, errorstate.Header{Key: h[0], Value: []byte(h[1])})
		}
	}
	if m.Order != "" && m.First {
		record.Headers = append(record.Headers, errorstate.Header{Key: headerResendFirst, Value: []byte("true")})
	}
	return record
}

// RemoveResendMark returns the record without the headers of a resend, and the mark that
// they held. The mark is zero if the record is no resend, or if an application
// copied the headers from a resend on another topic.
func RemoveResendMark(record errorstate.Record) (errorstate.Record, ResendMark) {
	if !slices.ContainsFunc(record.Headers, isResendHeader) {
		return record, ResendMark{}
	}
	var mark ResendMark
	if topic, named := record.Header(headerResendTopic); !named || topic == record.Topic {
		mark.ID, _ = record.Header(headerResendID)
		mark.TargetService, _ = record.Header(headerTargetService)
		mark.Sender, _ = record.Header(headerSender)
		mark.Order, _ = record.Header(headerResendOrder)
		mark.Offset, _ = record.Header(headerOffset)
		mark.Timestamp, _ = record.Header(headerTimestamp)
		_, mark.First = record.Header(headerResendFirst)
	}
	record.Headers = slices.DeleteFunc(slices.Clone(record.Headers), isResendHeader)
	return record, mark
}

func isResendHeader(h errorstate.Header) bool {
	switch h.Key {
	case headerTargetService, headerSender, headerResendID, headerResendTopic, headerResendOrder, headerResendFirst,
		headerOffset, headerTimestamp:
		return true
	}
	return false
}

// Place is where a message stands among those that a consumer keeps in order.
type Place struct {
	// Epoch names the consumer's state that holds it.
	Epoch string
	// Offset is the message's, and Head that of the first outstanding message with its key when it was reported.
	Offset, Head int64
}

// String returns the form that reports and resends carry.
func (p Place) String() string { return fmt.Sprintf("%d:%d:%s", p.Offset, p.Head, p.Epoch) }

// ParsePlace undoes String.
func ParsePlace(order string) (p Place, ok bool) {
	offset, rest, _ := strings.Cut(order, ":")
	head, epoch, ok := strings.Cut(rest, ":")
	if !ok {
		return p, false
	}
	var errOffset, errHead error
	p.Offset, errOffset = strconv.ParseInt(offset, 10, 64)
	p.Head, errHead = strconv.ParseInt(head, 10, 64)
	p.Epoch = epoch
	return p, errOffset == nil && errHead == nil
}
