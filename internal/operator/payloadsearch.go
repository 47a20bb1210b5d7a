package operator

import (
	"context"
	"slices"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/payload"
)

// inPayload looks for the words in the message, in what an operator sent in its place, and in the decoded message.
func (sc *scanner) inPayload(ctx context.Context, words string, stored, shown es.Error) (bool, error) {
	if recordContains(shown.Event.Record, words) || shown.Edited != nil && recordContains(*shown.Edited, words) {
		return true, nil
	}
	decoding, _ := sc.decode(ctx, sc.session, stored, payload.Style{})
	found, unknown := decoding.contains(words)
	if !unknown {
		return found, nil
	}
	sc.unsearched++
	if sc.lenient {
		return false, nil
	}
	return false, Refuse(Unavailable, "The schema registry fails, so the payload of error %s cannot be searched. "+
		"An operation waits for the registry, unless you cancel it.", stored.ID)
}

func recordContains(r es.Record, words string) bool {
	inHeader := func(h es.Header) bool { return containsFold(string(h.Value), words) }
	return containsFold(string(r.Key), words) || containsFold(string(r.Value), words) || slices.ContainsFunc(r.Headers, inHeader)
}
