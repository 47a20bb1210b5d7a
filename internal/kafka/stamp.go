package kafka

import (
	"net/url"
	"strconv"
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

// stampWith returns a Stamp that also holds the bookmark. Its offset is to be appended: a mirror may translate the commit's own.
func stampWith(service string, b Bookmark) string {
	stamp := Stamp{TopicID: b.TopicID, Service: service}.String()
	if b.Anchors != "" {
		stamp += "&anchors=" + url.QueryEscape(b.Anchors)
	}
	if b.Note != "" {
		stamp += "&note=" + url.QueryEscape(b.Note) + "&first=" + strconv.FormatInt(b.First, 10)
	}
	return stamp + "&next="
}

// stampedBookmark returns the bookmark in a commit, or nil if the commit says nothing of the log that it was made on.
func stampedBookmark(offset int64, metadata string) *Bookmark {
	stamp, _ := ReadStamp(metadata)
	fields, _ := url.ParseQuery(metadata)
	b := &Bookmark{TopicID: stamp.TopicID, Next: offset, Anchors: fields.Get("anchors"), Note: fields.Get("note")}
	if offset < 0 || b.TopicID == "" && b.Note == "" {
		return nil
	}
	b.First, _ = strconv.ParseInt(fields.Get("first"), 10, 64)
	next, err := strconv.ParseInt(fields.Get("next"), 10, 64)
	if err == nil {
		b.Next = next
	}
	return b
}
