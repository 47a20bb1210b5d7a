// Package deletion deletes errors that were dealt with long ago, and erases a message on request:
// from every error that holds it, and from every later report of it.
package deletion

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/jobs"
	p "github.com/ehs/ehs/persistence"
)

// busyTimeout is how long erasing waits for an error that is being sent.
const busyTimeout = 5 * time.Second

const copyLeft = "A copy remains with another service's error, which whoever erased this one may not erase."

// ErrBusy means that an error is still being sent. Those that were asked for are erased last, so the request can be repeated.
var ErrBusy = errors.New("a copy of the message is being sent")

// Store is what erasing needs of a persistence.Store.
type Store interface {
	p.Adder
	p.Finder
	p.Updater
	p.Operations
	p.Erasures
}

// Eraser erases messages.
type Eraser struct {
	Store Store
	// Name is the service's own, for the audit trail of what it erases by itself.
	Name string
	Now  func() time.Time
}

// EraseRequest says what to erase.
type EraseRequest struct {
	// IDs are errors that hold the messages.
	IDs []uuid.UUID
	// Services are the only ones whose errors may be erased. Empty means all.
	Services []string
	// Audit makes the entry that is stored with each erased error.
	Audit func(es.Error) es.AuditEntry
}

// EraseResult is what erasing has done, also if it failed midway.
type EraseResult struct {
	// Erased are the errors as they were, without their content.
	Erased []es.Error
	// CopiesLeft counts the errors of other services that still hold one of the messages.
	CopiesLeft int
}

func covers(services []string, service string) bool {
	return len(services) == 0 || slices.Contains(services, service)
}

// Copies returns the errors that Erase would erase, without their content.
func (er Eraser) Copies(ctx context.Context, ids []uuid.UUID, services []string) (copies []es.Error, _ error) {
	found, err := newSearch(er.Store, ids).run(ctx)
	for _, e := range found {
		if covers(services, e.Failure.Service) {
			copies = append(copies, e.Error)
		}
	}
	return copies, err
}

// Erase erases the errors, their other attempts, and other consumers' errors of the same records.
func (er Eraser) Erase(ctx context.Context, request EraseRequest) (EraseResult, error) {
	return er.erase(ctx, newSearch(er.Store, request.IDs), request)
}

// erase searches once more after its last change. Add looks for erasures after it has stored, so one of the two sees the other.
func (er Eraser) erase(ctx context.Context, copies *search, request EraseRequest) (result EraseResult, _ error) {
	for deadline := time.Now().Add(busyTimeout); ; {
		found, err := copies.run(ctx)
		if err != nil {
			return result, err
		}
		var requested, others []stored
		left := index{}
		result.CopiesLeft = 0
		for _, e := range found {
			switch {
			case !covers(request.Services, e.Failure.Service):
				result.CopiesLeft++
				left.add(e.clues)
			case slices.Contains(request.IDs, e.ID):
				requested = append(requested, e)
			default:
				others = append(others, e)
			}
		}
		if len(requested)+len(others) == 0 {
			return result, nil
		}
		for _, errs := range [][]stored{others, requested} {
			erased, err := er.replace(ctx, errs, left, request)
			result.Erased = append(result.Erased, erased...)
			switch {
			case err != nil:
				return result, err
			case len(erased) == len(errs):
				continue
			case time.Now().After(deadline) || !jobs.Sleep(ctx, 20*time.Millisecond):
				return result, cmp.Or(ctx.Err(), ErrBusy)
			}
			break
		}
	}
}

// replace stores the errors without their message. It returns those that had not changed since they were read.
func (er Eraser) replace(ctx context.Context, errs []stored, left index, request EraseRequest) (erased []es.Error, _ error) {
	for chunk := range slices.Chunk(errs, pageSize) {
		audit, err := er.eraseTexts(ctx, chunk)
		if err != nil {
			return erased, err
		}
		batch := p.Batch{Replace: true, Audit: audit}
		for _, e := range chunk {
			for _, c := range e.clues {
				c.Services = request.Services
				evidence, _ := json.Marshal(c) // it holds nothing that JSON lacks
				batch.Erasures = append(batch.Erasures, p.Erasure{Digest: c.digest, ErrorID: e.ID, Evidence: evidence})
			}
			batch.Erasures = append(batch.Erasures, keepGroup(e.Error)...)
			e.Erase(er.Now())
			if left.match(e.clues, anyClue) {
				e.Warnings = []string{copyLeft}
			}
			batch.Errors, batch.Audit = append(batch.Errors, e.Error), append(batch.Audit, request.Audit(e.Error))
		}
		updated, err := er.Store.Update(ctx, batch)
		if err != nil {
			return erased, err
		}
		for _, e := range chunk {
			if slices.Contains(updated, e.ID) {
				erased = append(erased, e.Error)
			}
		}
	}
	return erased, nil
}
