package deletion

import (
	"context"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	p "github.com/ehs/ehs/persistence"
)

const (
	pageSize  = 500
	pageBytes = 8 << 20
)

// stored is an error without its content, and the clues that were taken from that.
type stored struct {
	es.Error
	clues []clue
}

// search finds the errors that hold some messages. It remembers them, so it still finds a copy once the others are erased.
type search struct {
	store p.Finder
	known index
	seen  map[uuid.UUID]bool
	// lookups are values of indexed fields. They select more errors than the clues then accept.
	lookups map[lookup]bool
}

type lookup struct {
	field p.Field
	value any
	// topic is set for a field that means nothing without it.
	topic string
}

func newSearch(store p.Finder, ids []uuid.UUID) *search {
	s := &search{store: store, known: index{}, seen: map[uuid.UUID]bool{}, lookups: map[lookup]bool{}}
	for _, id := range ids {
		s.known[id], s.lookups[lookup{field: p.ID, value: id}] = []clue{{Kind: byID}}, true
	}
	return s
}

// addWanted adds an error to those whose copies are wanted, and reports whether it is new among them.
func (s *search) addWanted(e stored) bool {
	if s.seen[e.ID] {
		return false
	}
	s.seen[e.ID] = true
	s.known.add(e.clues)
	if e.FirstID != uuid.Nil {
		s.lookups[lookup{field: p.FirstID, value: e.FirstID}] = true
	}
	if e.FirstID == e.ID && e.PreviousID != uuid.Nil { // it was reopened under another service's name
		s.lookups[lookup{field: p.ID, value: e.PreviousID}] = true
	}
	first, resend := es.Record{Topic: e.Event.Topic, Offset: e.FirstOffset}, es.Record{Topic: e.Resend.Topic, Offset: e.Resend.Offset}
	for _, at := range []es.Record{first, e.Event.Record, resend} {
		if at.Topic != "" && at.Offset >= 0 {
			s.lookups[lookup{p.FirstOffset, at.Offset, at.Topic}] = true
		}
	}
	if e.Event.ID != "" {
		byID := lookup{p.MessageID, e.Event.ID, e.Event.Topic}
		if e.Event.Cluster == broker.JMS { // its copies are on other queues
			byID.topic = ""
		}
		s.lookups[byID] = true
	}
	return true
}

// run returns the errors that hold one of the messages now. Each that it finds can lead to more.
// It makes each lookup once, or it would never catch up with a message that is being retried.
func (s *search) run(ctx context.Context) ([]stored, error) {
	done, candidates := map[lookup]bool{}, map[uuid.UUID]stored{}
	for {
		values := map[lookup][]any{}
		for l := range s.lookups {
			if !done[l] {
				kind := lookup{field: l.field, topic: l.topic}
				done[l], values[kind] = true, append(values[kind], l.value)
			}
		}
		for kind, all := range values {
			for chunk := range slices.Chunk(all, pageSize) {
				filter := p.Filter{p.Is(kind.field, chunk...), p.Is(p.Erased, false)}
				if kind.topic != "" {
					filter = append(filter, p.Is(p.Topic, kind.topic))
				}
				if err := s.read(ctx, filter, candidates); err != nil {
					return nil, err
				}
			}
		}
		var found []stored
		added := false
		for _, e := range candidates {
			if s.known.match(e.clues, anyClue) {
				found = append(found, e)
				added = s.addWanted(e) || added
			}
		}
		if !added {
			return slices.SortedFunc(slices.Values(found), func(a, b stored) int { return slices.Compare(a.ID[:], b.ID[:]) }), nil
		}
	}
}

func (s *search) read(ctx context.Context, filter p.Filter, into map[uuid.UUID]stored) error {
	for query := (p.Query{Filter: filter, Content: true, Limit: pageSize, MaxBytes: pageBytes}); ; {
		errs, err := s.store.Find(ctx, query)
		if err != nil || len(errs) == 0 {
			return err
		}
		query.After.ID = errs[len(errs)-1].ID
		for _, e := range errs {
			into[e.ID] = withoutContent(e)
		}
	}
}

func withoutContent(e es.Error) stored {
	clues := cluesToKeep(e)
	e.Event.Key, e.Event.Value, e.Event.Headers, e.Edited = nil, nil, nil, nil
	e.Failure.Message, e.Failure.Description, e.Failure.StackTrace = "", "", ""
	return stored{e, clues}
}
