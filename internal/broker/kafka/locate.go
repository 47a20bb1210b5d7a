package kafka

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
)

// A mirror's translated commit is rarely past the true position, and can be far before it.
const searchBehind, searchAhead = 1000, 100_000

// change is what has become of a partition's log since a bookmark was made.
type change int

const (
	// unchanged also covers a mirror that keeps the offsets.
	unchanged change = iota
	// cutBack means that the log lacks the last records that were read. It may have others in their place.
	cutBack
	// shifted is a mirror that has the records at other offsets.
	shifted
	recreated
)

// evidence is what a log shows at an anchor's offset.
type evidence int

const (
	// noRecord is what retention, compaction and damage leave.
	noRecord evidence = iota
	sameRecord
	otherRecord
	pastTheEnd
)

func (r *reader) onOtherTopic(b broker.Bookmark) bool {
	return r.topic != "" && b.TopicID != "" && b.TopicID != r.topic
}

// locate finds the offset that a bookmark stands for in today's log. If that is uncertain, it prefers to read again.
func (r *reader) locate(ctx context.Context, b broker.Bookmark, committed, end int64) (next int64, _ change, _ error) {
	all, otherTopic, short := parseAnchors(b.Anchors).before(b.Next), r.onOtherTopic(b), false
	if b.Next > end { // a new leader can state too early an end, so only a fetch tells
		found, err := r.compare(ctx, anchor{offset: b.Next}, false)
		if err != nil {
			return 0, 0, err
		}
		short = found == pastTheEnd
	}
	if !otherTopic && !short {
		holds, err := r.holdsNewest(ctx, all)
		if holds || err != nil {
			return b.Next, unchanged, err
		}
	}
	// The oldest come first: the newest may have been read from this log before the change was noticed.
	for _, a := range all {
		found, err := r.compare(ctx, a, otherTopic)
		if err != nil {
			return 0, 0, err
		}
		if found == otherRecord || found == pastTheEnd {
			short = true
			break
		}
		if found == sameRecord {
			next = a.offset + 1
		}
	}
	if next > 0 && short {
		return next, cutBack, nil
	}
	if next > 0 {
		return b.Next, unchanged, nil
	}
	oldest, err := r.queries.offset(ctx, r.Topic, r.Partition, sarama.OffsetOldest)
	switch {
	case err != nil || !otherTopic:
		return oldest, cutBack, err
	case committed == b.Next && oldest == b.Next: // a mirror of a partition that is empty
		return b.Next, unchanged, nil
	case committed < 0 || committed == b.Next:
		return 0, recreated, nil
	}
	return r.search(ctx, all, committed)
}

// search looks for the anchors around a commit that a mirror may have translated.
func (r *reader) search(ctx context.Context, all anchors, committed int64) (next int64, _ change, _ error) {
	if len(all) == 0 {
		return 0, recreated, nil
	}
	from, until := max(committed-searchBehind, 0), committed+searchAhead
	err := broker.Scan(ctx, r.queries, r.Topic, r.Partition, from, until, func(record errorstate.Record) bool {
		i := slices.IndexFunc(all, func(a anchor) bool { return a.offset != record.Offset && a.matches(record) })
		if i >= 0 {
			next, all = record.Offset+1, all[i+1:]
		}
		return len(all) > 0
	})
	if next == 0 {
		return 0, recreated, err
	}
	return next, shifted, err
}

// holdsNewest reports false if the log shows that it has lost the newest anchor's record.
func (r *reader) holdsNewest(ctx context.Context, all anchors) (bool, error) {
	if len(all) == 0 {
		return true, nil
	}
	found, err := r.compare(ctx, all[len(all)-1], false)
	return found == sameRecord || found == noRecord, err
}

// compare takes an empty batch at the offset for another record only if strict. It is a transaction's marker, or was compacted.
func (r *reader) compare(ctx context.Context, a anchor, strict bool) (evidence, error) {
	p, err := r.pageAt(ctx, a.offset)
	switch {
	case err != nil:
		return noRecord, err
	case p.next == math.MaxInt64:
		return pastTheEnd, nil
	case len(p.records) == 0 && p.next == a.offset+1 && strict:
		return otherRecord, nil
	case len(p.records) == 0 || p.records[0].Offset != a.offset:
		return noRecord, nil
	case a.matches(p.records[0]):
		return sameRecord, nil
	}
	return otherRecord, nil
}

// pageAt is ReadAt, but shows nothing where the data is damaged.
func (r *reader) pageAt(ctx context.Context, offset int64) (page, error) {
	records, next, err := r.queries.ReadAt(ctx, r.Topic, r.Partition, offset, false)
	if err == nil || ctx.Err() != nil || errors.Is(err, errSlowRead) {
		return page{records: records, next: next}, err
	}
	p, errProbe := r.newProbe(ctx)
	if errProbe != nil {
		return page{}, errors.Join(err, errProbe)
	}
	defer p.close()
	found, errProbe := p.read(offset)
	if damaged(errProbe) {
		return page{next: offset}, nil
	}
	if errors.Is(errProbe, errOutOfRange) {
		return page{}, err
	}
	return found, errProbe
}
