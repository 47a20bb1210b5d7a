package resending

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// share is a problem's pending errors from one topic.
type share struct {
	DueGroup
	from destination
}

// dueShare is a share of a problem with due errors. Not all that are pending need be due.
type dueShare struct {
	share
	pending int
}

// backlog gives a lane's shares a batch each in turn, and packs small ones together.
type backlog struct {
	queue []share
	// pending has the shares that are in the queue or being sent.
	pending map[share]int
	room    map[DueGroup]int
	// sending has the problems with a batch under way. Each has one at a time, so its resends go in the order that they fell due.
	sending map[DueGroup]bool
}

func newBacklog() *backlog {
	return &backlog{pending: map[share]int{}, room: map[DueGroup]int{}, sending: map[DueGroup]bool{}}
}

// renew adds the shares that are new to the end of the queue, and asks the gate about the problems that have no room.
func (b *backlog) renew(ctx context.Context, found []dueShare, gate *Gate) error {
	room := map[DueGroup]int{}
	for known := range b.pending {
		if left := b.room[known.DueGroup]; left > 0 {
			room[known.DueGroup] = left
		}
	}
	var joining []DueGroup
	for _, d := range found {
		if _, known := b.pending[d.share]; !known {
			b.queue = append(b.queue, d.share)
		}
		b.pending[d.share] = d.pending
		if _, known := room[d.DueGroup]; !known {
			room[d.DueGroup], joining = 0, append(joining, d.DueGroup)
		}
	}
	b.room = room
	if len(joining) == 0 {
		return nil
	}
	granted, err := gate.Room(ctx, joining)
	maps.Copy(room, granted)
	return err
}

// pack is the shares of one batch. Its limit is within the room of each, since any of them could fill it.
type pack struct {
	shares      []share
	size, limit int
}

// next takes as many shares as fit a batch, or one that does not. It drops those that are stopped or have no room.
func (b *backlog) next(stopped func(DueGroup) bool) pack {
	next := pack{limit: batchSize}
	for ; len(b.queue) > 0 && !b.sending[b.queue[0].DueGroup]; b.queue = b.queue[1:] {
		s := b.queue[0]
		limit := min(next.limit, b.room[s.DueGroup])
		if limit <= 0 || stopped(s.DueGroup) {
			delete(b.pending, s)
			continue
		}
		// A filter can ask for errors without a problem only by themselves.
		if len(next.shares) > 0 && (next.size+b.pending[s] > limit || s.ID == uuid.Nil || next.shares[0].ID == uuid.Nil) {
			break
		}
		next.shares, next.size, next.limit = append(next.shares, s), next.size+b.pending[s], limit
	}
	for _, s := range next.shares {
		b.sending[s.DueGroup] = true
	}
	return next
}

func (k pack) query() p.Query {
	return p.Query{OrderBy: p.DueAt, Limit: k.limit, Filter: p.Filter{
		anyOf(p.GroupID, k.shares, func(s share) uuid.UUID { return s.ID }),
		anyOf(p.Service, k.shares, func(s share) string { return s.Service }),
		anyOf(p.Cluster, k.shares, func(s share) string { return s.from.cluster }),
		anyOf(p.Topic, k.shares, func(s share) string { return s.from.topic }),
	}}
}

func anyOf[T comparable](field p.Field, shares []share, valueOf func(share) T) p.Condition {
	values := map[T]bool{}
	for _, s := range shares {
		values[valueOf(s)] = true
	}
	return p.Is(field, slices.Collect(maps.Keys(values))...)
}

// settle counts a batch against its problems' room, and puts the shares that may have more to send back in the queue.
func (b *backlog) settle(sent pack, results []Result) {
	groups := map[uuid.UUID]DueGroup{}
	for _, s := range sent.shares {
		groups[s.ID] = s.DueGroup
		delete(b.sending, s.DueGroup)
	}
	resolved := map[share]int{}
	for i := range results {
		e := &results[i].Error
		if !Early(results[i].Err) {
			b.room[groups[e.GroupID]]--
		}
		if e.State != es.TemporaryRetryPending {
			resolved[share{groups[e.GroupID], destination{e.Event.Cluster, e.Event.Topic}}]++
		}
	}
	for _, s := range sent.shares {
		if b.pending[s] -= resolved[s]; len(results) > 0 && b.pending[s] > 0 && b.room[s.DueGroup] > 0 {
			b.queue = append(b.queue, s)
		} else {
			delete(b.pending, s)
		}
	}
}
