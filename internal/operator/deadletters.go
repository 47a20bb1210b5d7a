package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/text"
)

// DeadLetter is a record on the dead letter topic. Its ID is its partition and offset there, as in 0-17.
type DeadLetter struct {
	ID            string    `json:"id"`
	At            time.Time `json:"at"`
	Reason        string    `json:"reason"`
	ErrorTopic    string    `json:"errorTopic"`
	Size          int       `json:"size"`
	ReferenceOnly bool      `json:"referenceOnly"`
	// Erased means that it holds a message which has been erased, so that its content and its reason are withheld.
	Erased bool `json:"erased,omitempty"`
}

// DeadLetterPage lists the dead letters that nobody has reactivated or dismissed, by partition and offset.
type DeadLetterPage struct {
	DeadLetters []DeadLetter `json:"deadLetters"`
	Total       int64        `json:"total"`
	Next        string       `json:"next,omitempty"`
}

// DeadLetterDetail is a dead letter with its content.
type DeadLetterDetail struct {
	DeadLetter
	Content Record `json:"content"`
}

// requireForAllServices guards what belongs to no service.
func (o Operator) requireForAllServices(permission access.Permission) error {
	if _, all := o.Scope(permission); !all {
		limited := Refuse(Forbidden, "This belongs to no service, so it needs the permission %q for all services.", permission)
		return cmp.Or(o.Require(permission), limited)
	}
	return nil
}

func brokerRefusal(err error) error {
	if errors.Is(err, broker.ErrGone) {
		return notFound("dead letter")
	}
	return Refuse(Unavailable, "Kafka failed: %v", err)
}

func parseLetterID(id string) (partition int32, offset int64, ok bool) {
	_, err := fmt.Sscanf(id, "%d-%d", &partition, &offset)
	return partition, offset, err == nil && partition >= 0 && offset >= 0 && id == fmt.Sprint(partition, "-", offset)
}

func letterID(record es.Record) string { return fmt.Sprint(record.Partition, "-", record.Offset) }

func (o Operator) describeLetter(record es.Record, erased bool) DeadLetterDetail {
	letter := intake.ReadDeadLetter(record)
	size := letter.Size()
	if erased {
		letter.Key, letter.Value, letter.Headers, letter.Reason = nil, nil, nil, "Its message has been erased."
	} else if o.masked("") {
		letter.Record = o.Masker.Record("", letter.Record, &letter.Reason)
	}
	return DeadLetterDetail{
		DeadLetter{letterID(record), record.Timestamp, letter.Reason, letter.Topic, size, letter.ReferenceOnly, erased},
		recordOf(letter.Record),
	}
}

// DeadLetters returns a page of the dead letters, read from their topic.
func (o Operator) DeadLetters(ctx context.Context, paging Paging) (page DeadLetterPage, err error) {
	limit, err := paging.limit()
	firstPartition, firstOffset, ok := parseLetterID(cmp.Or(paging.Cursor, "0-0"))
	err = cmp.Or(o.requireForAllServices(access.View), err)
	if err != nil || !ok {
		return page, cmp.Or(err, errCursor)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	waiting, err := o.waitingLetters(ctx)
	page = DeadLetterPage{DeadLetters: []DeadLetter{}, Total: waiting.count()}
	for _, span := range waiting {
		if span.Partition < firstPartition {
			continue
		} else if span.Partition == firstPartition {
			span.From = max(span.From, firstOffset)
		}
		for span.From < span.To {
			records, next, err := o.Cluster.ReadFrom(ctx, o.DeadLetterTopic, span.Partition, span.From)
			if err != nil {
				return page, brokerRefusal(err)
			}
			records = slices.DeleteFunc(records, func(r es.Record) bool { return r.Offset >= span.To })
			if room := limit - len(page.DeadLetters); len(records) > room {
				records, page.Next = records[:room], letterID(records[room])
			}
			// The list shows no content, so it does not wait for a registry to decode the letters.
			letters := mapped(records, func(r es.Record) deletion.Letter { return deletion.Letter{Record: r} })
			erased, err := o.eraser().Erased(ctx, letters...)
			for i, record := range records {
				page.DeadLetters = append(page.DeadLetters, o.describeLetter(record, erased[i]).DeadLetter)
			}
			if err != nil || page.Next != "" {
				return page, err
			}
			span.From = max(next, span.From+1)
		}
	}
	return page, err
}

func (o Operator) readLetter(ctx context.Context, id string) (es.Record, error) {
	partition, offset, ok := parseLetterID(id)
	if !ok {
		return es.Record{}, notFound("dead letter")
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	record, err := o.Cluster.Read(ctx, o.DeadLetterTopic, partition, offset)
	if err != nil {
		return record, brokerRefusal(err)
	}
	return record, nil
}

// DeadLetter returns one dead letter's content, and audits that.
func (o Operator) DeadLetter(ctx context.Context, id string) (DeadLetterDetail, error) {
	if err := o.requireForAllServices(access.View); err != nil {
		return DeadLetterDetail{}, err
	}
	record, err := o.readLetter(ctx, id)
	if err != nil {
		return DeadLetterDetail{}, err
	}
	erased, err := o.isErased(ctx, record)
	if err != nil {
		return DeadLetterDetail{}, err
	}
	return o.describeLetter(record, erased), o.audit(ctx, es.ActionViewDeadLetter, es.Error{}, id)
}

// LetterSelection names dead letters.
type LetterSelection struct {
	IDs []string `json:"ids"`
	// Topic and Service say where a record came from, for reactivating one that is no report.
	Topic   string `json:"topic,omitempty"`
	Service string `json:"service,omitempty"`
}

// Dismiss takes dead letters off the list. They stay on their topic.
func (o Operator) Dismiss(ctx context.Context, s LetterSelection) error {
	return o.handleLetters(ctx, s, access.Close, es.ActionDismissDeadLetter, func(string, es.Record) error { return nil })
}

// handleLetters handles, audits and takes off the list one letter after the other. It stops at the first failure.
func (o Operator) handleLetters(
	ctx context.Context, s LetterSelection, permission access.Permission, name es.Action, handle func(string, es.Record) error,
) error {
	errTopic, errService := CheckLength("topic", s.Topic, text.MaxName), CheckLength("service", s.Service, text.MaxName)
	if err := cmp.Or(o.requireForAllServices(permission), errTopic, errService); err != nil {
		return err
	}
	if len(s.IDs) == 0 || len(s.IDs) > MaxPage {
		return invalid("Select from 1 to %d dead letters.", MaxPage)
	}
	for _, id := range s.IDs {
		record, err := o.readLetter(ctx, id)
		if err == nil {
			err = handle(id, record)
		}
		if err == nil {
			err = cmp.Or(o.audit(ctx, name, es.Error{}, id), o.markHandled(ctx, record))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
