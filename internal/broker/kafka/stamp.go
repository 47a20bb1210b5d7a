package kafka

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/ehs/ehs/internal/broker"
)

const (
	// stampPrefix starts a Stamp. Its fields follow as in a URL's query.
	stampPrefix = "ehs?"
	// topicOnlyPrefix starts the stamps that v0.1.0 committed. A topic's id follows.
	topicOnlyPrefix = "ehs-topic-id="
)

// FormatStamp returns the metadata for a commit.
func FormatStamp(s broker.Stamp) string {
	fields := url.Values{}
	for name, value := range map[string]string{"topic-id": s.TopicID, "service": s.Service} {
		if value != "" {
			fields.Set(name, value)
		}
	}
	return stampPrefix + fields.Encode()
}

// ReadStamp reports whether a commit's metadata is a Stamp. A group that writes one skips the resends of other services.
func ReadStamp(metadata string) (broker.Stamp, bool) {
	metadata = strings.TrimSuffix(metadata, "\x00") // the Python client commits one
	if id, found := strings.CutPrefix(metadata, topicOnlyPrefix); found {
		return broker.Stamp{TopicID: id}, true
	}
	query, found := strings.CutPrefix(metadata, stampPrefix)
	if !found {
		return broker.Stamp{}, false
	}
	fields, _ := url.ParseQuery(query) // it keeps the fields that are well formed
	return broker.Stamp{TopicID: fields.Get("topic-id"), Service: fields.Get("service")}, true
}

// stampWith returns a Stamp that also holds the bookmark. Its offset is to be appended: a mirror may translate the commit's own.
func stampWith(service string, b broker.Bookmark) string {
	stamp := FormatStamp(broker.Stamp{TopicID: b.TopicID, Service: service})
	if b.Anchors != "" {
		stamp += "&anchors=" + url.QueryEscape(b.Anchors)
	}
	if b.Note != "" {
		stamp += "&note=" + url.QueryEscape(b.Note) + "&first=" + strconv.FormatInt(b.First, 10)
	}
	return stamp + "&next="
}

// stampedBookmark returns the bookmark in a commit, or nil if the commit says nothing of the log that it was made on.
func stampedBookmark(offset int64, metadata string) *broker.Bookmark {
	stamp, _ := ReadStamp(metadata)
	fields, _ := url.ParseQuery(metadata)
	b := &broker.Bookmark{TopicID: stamp.TopicID, Next: offset, Anchors: fields.Get("anchors"), Note: fields.Get("note")}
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
