package kafka

import (
	"net/url"
	"strings"
)

const (
	// stampPrefix starts a Stamp. Its fields follow as in a URL's query.
	stampPrefix = "ehs?"
	// topicOnlyPrefix starts the stamps that v0.1.0 committed. A topic's id follows.
	topicOnlyPrefix = "ehs-topic-id="
)

// Stamp is the metadata of a commit.
type Stamp struct {
	// TopicID names the topic that the offset belongs to. It may be empty.
	TopicID string
	// Service is the name whose resends the group accepts. It may be empty.
	Service string
}

func (s Stamp) String() string {
	fields := url.Values{}
	for name, value := range map[string]string{"topic-id": s.TopicID, "service": s.Service} {
		if value != "" {
			fields.Set(name, value)
		}
	}
	return stampPrefix + fields.Encode()
}

// ReadStamp reports whether a commit's metadata is a Stamp. A group that writes one skips the resends of other services.
func ReadStamp(metadata string) (Stamp, bool) {
	if id, found := strings.CutPrefix(metadata, topicOnlyPrefix); found {
		return Stamp{TopicID: id}, true
	}
	query, found := strings.CutPrefix(metadata, stampPrefix)
	if !found {
		return Stamp{}, false
	}
	fields, _ := url.ParseQuery(query) // it keeps the fields that are well formed
	return Stamp{TopicID: fields.Get("topic-id"), Service: fields.Get("service")}, true
}
