package failure

import (
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
)

// decodeLatest reads a record whose last marker, at the given index, belongs to f. A message can also carry the markers of an
// earlier failure, which name another origin. Most frameworks append their headers, so f is used, except in the cases below.
func (f format) decodeLatest(record errorstate.Record, at int) MessageProcessingFailedEvent {
	switch {
	case smallRyeCameLast(record):
		f = smallRye
	case f.shuffledByWatermill(record):
		f = watermill
	case f.name != FormatSmallRye && f.name != FormatWatermill && has(record.Headers[at:], karafkaMarker):
		if event, found := decodeKarafka(record); found {
			return event
		}
	}
	return f.decode(record, record.Headers[at].Key)
}

// smallRyeCameLast needs the topic's name, since SmallRye's headers come first whether its failure was the first or the last.
func smallRyeCameLast(record errorstate.Record) bool {
	return strings.HasPrefix(record.Topic, smallRyeTopic) && smallRye.owns(record.Headers[0])
}

// shuffledByWatermill reports whether one of f's headers occurs only before Watermill's last header.
// Watermill rewrites all headers in random order, so its failure was then the later one.
func (f format) shuffledByWatermill(record errorstate.Record) bool {
	if !has(record.Headers, watermill.markers[0]) {
		return false
	}
	later := map[string]bool{}
	passed := false
	for _, h := range slices.Backward(record.Headers) {
		passed = passed || watermill.owns(h)
		if !passed {
			later[h.Key] = true
		} else if f.owns(h) && !later[h.Key] {
			return true
		}
	}
	return false
}

func has(headers []errorstate.Header, name string) bool {
	_, found := errorstate.Record{Headers: headers}.Header(name)
	return found
}
