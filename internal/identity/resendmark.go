package identity

import (
	"slices"

	"github.com/ehs/ehs/errorstate"
)

const (
	headerTargetService = "jeap_eh_target_service"
	headerSender        = "jeap_eh_error_handling_service"
	headerResendID      = "ehs-resend-id"
	headerResendTopic   = "ehs-resend-topic"
)

// ResendMark is what the Error Handling Service adds to a message that it sends again.
type ResendMark struct {
	// ID is the id of the error that was resent.
	ID string
	// TargetService is the only service that should process the message. Empty means all.
	TargetService string
	// Sender names the Error Handling Service.
	Sender string
}

// Add returns the record with the mark's headers, once each, after its own.
func (m ResendMark) Add(record errorstate.Record) errorstate.Record {
	record, _ = RemoveResendMark(record)
	record.Headers = slices.Clip(record.Headers)
	for _, h := range [][2]string{
		{headerTargetService, m.TargetService}, {headerSender, m.Sender}, {headerResendID, m.ID}, {headerResendTopic, record.Topic},
	} {
		if h[1] != "" {
			record.Headers = append(record.Headers, errorstate.Header{Key: h[0], Value: []byte(h[1])})
		}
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
	}
	record.Headers = slices.DeleteFunc(slices.Clone(record.Headers), isResendHeader)
	return record, mark
}

func isResendHeader(h errorstate.Header) bool {
	return h.Key == headerTargetService || h.Key == headerSender || h.Key == headerResendID || h.Key == headerResendTopic
}
