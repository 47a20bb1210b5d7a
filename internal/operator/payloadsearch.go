package operator

import (
	"context"
	"slices"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/text"
)

// inPayload looks for the words in the message, in what an operator sent in its place, and in the decoded message.
func (sc *scanner) inPayload(ctx context.Context, words string, stored, shown es.Error) (bool, error) {
	if recordContains(shown.Event.Record, words) || shown.Edited != nil && recordContains(*shown.Edited, words) {
		return true, nil
	}
	decoding, _ := sc.decode(ctx, sc.session, stored, payload.Style{})
	if found := decoding.contains(words); found || !decoding.hasProblem() {
		return found, nil
	}
	sc.unsearched++
	if sc.lenient || !decoding.registryFails() { // no wait would end any other problem
		return false, nil
	}
	return false, Refuse(Unavailable, "The schema registry fails, so the payload of error %s cannot be searched. "+
		"An operation waits for the registry, unless you cancel it.", stored.ID)
}

func recordContains(r es.Record, words string) bool {
	inHeader := func(h es.Header) bool {
		content, _ := text.Decode(h.Value)
		return text.Contains(string(content), words)
	}
	inPart := func(b []byte) bool { return text.Contains(string(text.Read(b).Content), words) }
	return inPart(r.Key) || inPart(r.Value) || slices.ContainsFunc(r.Headers, inHeader)
}
