package check

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/e2e/chaos/journal"
)

// Archive reads a business topic that is about to be deleted. Its group, which has its name, must have stopped.
func Archive(ctx context.Context, brokers []string, topic string, generation int) (records []journal.Record, _ error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	committed, err := kadm.NewClient(client).FetchOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	err = readKafka(ctx, brokers, []string{topic}, func(r journal.Record) {
		commit, _ := committed.Lookup(topic, r.Partition)
		r.Generation, r.Destroyed = generation, r.Offset >= commit.At
		records = append(records, r)
	})
	return records, errors.Join(err, committed.Error())
}

// generation counts how often the topic had been deleted by then.
func (e *evidence) generation(topic string, at time.Time) (n int) {
	for _, r := range e.recreations {
		if r.Topic == topic && r.End.Before(at) {
			n++
		}
	}
	return n
}

// findGenerations finds out which generation of the topic each error's positions belong to, from the journals.
func (e *evidence) findGenerations() {
	find := func(at journal.Position, fits func(journal.Position) bool) journal.Position {
		at.Generation = e.generation(at.Topic, time.Now())
		for at.Generation > 0 && !fits(at) {
			at.Generation--
		}
		return at
	}
	for i := range e.rows {
		r := &e.rows[i]
		r.at = find(r.at, func(at journal.Position) bool { return e.failedAt(at, r.failure) })
		r.resentTo = find(r.resentTo, func(at journal.Position) bool { return e.records[at].ResendID == r.id })
	}
}

// missedByArchive reports whether a resend can have landed between the archive and the deletion.
// It lands between its record's timestamp and the end of its batch, which is long after if the rest finds the topic gone.
func (e *evidence) missedByArchive(r row) bool {
	for _, recreation := range e.recreations {
		if recreation.Topic == r.resentTo.Topic && r.resentAt.After(recreation.Start.Add(-marginBefore)) &&
			r.resendBegan.Before(recreation.End.Add(marginBefore)) {
			return true
		}
	}
	return false
}
