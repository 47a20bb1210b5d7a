package failure

import "github.com/ehs/ehs/errorstate"

var watermill = format{
	name:       FormatWatermill,
	markers:    []string{"topic_poisoned"},
	ownHeaders: []string{"topic_poisoned", "reason_poisoned", "handler_poisoned", "subscriber_poisoned"},
	read: func(e *MessageProcessingFailedEvent, h *headerReader, _ errorstate.Record, _ string) {
		e.Original.Topic, e.Original.Partition, e.Original.Offset = h.trimmed("topic_poisoned"), -1, -1
		e.Original.ID = h.trimmed("_watermill_message_uuid")
		e.Failure.Service, e.Failure.Message = h.trimmed("handler_poisoned"), h.values["reason_poisoned"]
		e.Copy = Copy{
			Caveat:     "Watermill keeps neither its key nor its partition, nor the order and repeats of its headers.",
			ExactValue: true,
		}
	},
}
