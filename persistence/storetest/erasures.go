package storetest

import (
	"errors"

	"github.com/google/uuid"

	p "github.com/ehs/ehs/persistence"
)

func (s suite) erasures() {
	digest, other := uuid.New(), uuid.New()
	if _, err := s.store.FindErasures(s.Context(), []uuid.UUID{digest}); errors.Is(err, errors.ErrUnsupported) {
		s.Skip("without this role, most later reports of an erased message are stored")
	}
	find := func() []p.Erasure {
		found, err := s.store.FindErasures(s.Context(), []uuid.UUID{digest, uuid.New()})
		s.ok(err)
		return found
	}
	errs := pending(2)
	s.add(errs...)
	errs[1].Version = 7
	kept := p.Erasure{Digest: digest, ErrorID: errs[0].ID, Evidence: []byte("\x00first")}
	s.save(p.Batch{Errors: errs, Replace: true, Erasures: []p.Erasure{
		kept, {Digest: digest, ErrorID: errs[0].ID, Evidence: []byte("second")},
		{Digest: other, ErrorID: errs[0].ID}, {Digest: digest, ErrorID: errs[1].ID},
	}})
	s.equal("found", find(), []p.Erasure{kept})
	_, err := s.store.Purge(s.Context(), p.Query{})
	s.ok(err)
	s.equal("after its error is purged", len(find()), 0)
}
