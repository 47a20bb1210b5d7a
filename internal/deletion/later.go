package deletion

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/grouping"
	p "github.com/ehs/ehs/persistence"
)

// Add is the Store's, but leaves out the errors whose message has been erased.
// resendIDs has, by error, the id of the resend that it failed on, if any.
func (er Eraser) Add(ctx context.Context, batch p.Batch, resendIDs map[uuid.UUID]uuid.UUID) ([]uuid.UUID, error) {
	clues := make([][]clue, len(batch.Errors))
	for i, e := range batch.Errors {
		clues[i] = cluesOfReport(e, resendIDs[e.ID])
	}
	erased, err := er.eraseLateCopies(ctx, batch.Errors, clues)
	if err != nil {
		return nil, err
	}
	added, err := er.Store.Add(ctx, without(batch, erased))
	if err != nil {
		return nil, err
	}
	_, err = er.eraseLateCopies(ctx, batch.Errors, clues) // an operator may have been erasing meanwhile
	return added, err
}

// without also drops the errors' audit entries, and the groups that only they use. A title keeps only what the others say too.
func without(batch p.Batch, erased map[uuid.UUID]bool) p.Batch {
	if len(erased) == 0 {
		return batch
	}
	kept := p.Batch{FailedAgain: batch.FailedAgain}
	kept.Audit = slices.DeleteFunc(slices.Clone(batch.Audit), func(a es.AuditEntry) bool { return erased[a.ErrorID] })
	kept.Errors = slices.DeleteFunc(slices.Clone(batch.Errors), func(e es.Error) bool { return erased[e.ID] })
	for _, g := range batch.Groups {
		if slices.ContainsFunc(kept.Groups, func(other es.Group) bool { return other.ID == g.ID }) {
			continue
		}
		errs := slices.DeleteFunc(slices.Clone(kept.Errors), func(e es.Error) bool { return e.GroupID != g.ID && e.MergedFrom != g.ID })
		if len(errs) > 0 {
			g.Title = grouping.TitleFor(g, errs)
			kept.Groups = append(kept.Groups, g)
		}
	}
	return kept
}

// matchErasures returns the ids of the errors whose clues match an erasure that covers their service.
func (er Eraser) matchErasures(ctx context.Context, errs []es.Error, clues [][]clue) (map[uuid.UUID]bool, error) {
	erasures, err := er.erasures(ctx, clues)
	if err != nil || len(erasures) == 0 {
		return nil, err
	}
	erased := map[uuid.UUID]bool{}
	for i, e := range errs {
		if erasures.match(clues[i], func(c clue) bool { return covers(c.Services, e.Failure.Service) }) {
			erased[e.ID] = true
		}
	}
	return erased, nil
}

// eraseLateCopies returns the ids of the errors whose message has been erased. It erases what is stored of them,
// which may also stem from an instance that died before it had looked again.
func (er Eraser) eraseLateCopies(ctx context.Context, errs []es.Error, clues [][]clue) (map[uuid.UUID]bool, error) {
	erased, err := er.matchErasures(ctx, errs, clues)
	if len(erased) == 0 {
		return nil, err
	}
	searches := map[string]*search{}
	for _, e := range errs {
		if !erased[e.ID] {
			continue
		}
		service := e.Failure.Service
		if searches[service] == nil {
			searches[service] = newSearch(er.Store, nil)
		}
		searches[service].addWanted(withoutContent(e))
	}
	for service, copies := range searches {
		if _, err := er.erase(ctx, copies, EraseRequest{Services: []string{service}, Audit: er.auditOfLateReport}); err != nil {
			return nil, err
		}
	}
	return erased, nil
}

func (er Eraser) auditOfLateReport(e es.Error) es.AuditEntry {
	return es.AuditEntry{
		ID: uuid.Must(uuid.NewV7()), ErrorID: e.ID, Service: e.Failure.Service, Action: es.ActionErase, User: er.Name, At: er.Now(),
		Detail: "It came in while its message was being erased.",
	}
}

// erasures returns the stored clues that share a digest with one of these.
func (er Eraser) erasures(ctx context.Context, clues [][]clue) (index, error) {
	digests := make([]uuid.UUID, 0, 3*len(clues))
	for _, ofOne := range clues {
		for _, c := range ofOne {
			digests = append(digests, c.digest)
		}
	}
	found, err := er.Store.FindErasures(ctx, digests)
	if errors.Is(err, errors.ErrUnsupported) { // a Store of one's own need not have this role
		return nil, nil
	}
	byDigest := index{}
	for _, erasure := range found {
		var c clue
		if err := json.Unmarshal(erasure.Evidence, &c); err != nil {
			return nil, err
		}
		byDigest[erasure.Digest] = append(byDigest[erasure.Digest], c)
	}
	return byDigest, err
}

// Letter is a dead letter.
type Letter struct {
	Record es.Record
	// Original is the message that it reports, if it is a report.
	Original es.CausingEvent
}

// Erased reports, for each dead letter, whether it holds an erased message. Kafka keeps those, so they can only be hidden.
func (er Eraser) Erased(ctx context.Context, letters ...Letter) ([]bool, error) {
	clues := make([][]clue, len(letters))
	for i, letter := range letters {
		clues[i] = slices.Concat(cluesOfBytes(letter.Record), cluesOfBytes(letter.Original.Record))
		if letter.Original.Topic != "" {
			clues[i] = append(clues[i], cluesOf(es.Error{Event: letter.Original, FirstOffset: letter.Original.Offset})...)
		}
	}
	erasures, err := er.erasures(ctx, clues)
	erased := make([]bool, len(letters))
	for i := range letters {
		erased[i] = erasures.match(clues[i], anyClue)
	}
	return erased, err
}

// AlreadyErased returns the ids of the stored errors whose message has been erased for their service. They need their content.
func (er Eraser) AlreadyErased(ctx context.Context, errs []es.Error) (map[uuid.UUID]bool, error) {
	clues := make([][]clue, len(errs))
	for i, e := range errs {
		clues[i] = cluesOf(e)
	}
	return er.matchErasures(ctx, errs, clues)
}
