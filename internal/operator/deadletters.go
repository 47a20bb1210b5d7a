package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/deletion"
	"github.com/ehs/ehs/internal/intake"
	"github.com/ehs/ehs/internal/jobs"
	"github.com/ehs/ehs/internal/payload"
	p "github.com/ehs/ehs/persistence"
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
	// Key and Preview are the first 200 bytes of its key and value, in a list that asks for them.
	Key     Bytes `json:"key,omitempty"`
	Preview Bytes `json:"preview,omitempty"`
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
	// Waiting means that nobody has reactivated or dismissed it. Handled is the latest entry about that.
	Waiting bool        `json:"waiting"`
	Handled *AuditEntry `json:"handled,omitempty"`
	// ErrorID is the error that its reactivation became.
	ErrorID uuid.UUID `json:"errorId,omitzero"`
	// Again means that it can be reactivated although it is off the list: it was dismissed, or its error was closed.
	Again bool `json:"again,omitempty"`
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
	return DeadLetterDetail{Content: recordOf(letter.Record), DeadLetter: DeadLetter{
		ID: letterID(record), At: record.Timestamp, Reason: letter.Reason, ErrorTopic: letter.Topic,
		Size: size, ReferenceOnly: letter.ReferenceOnly, Erased: erased,
	}}
}

// HasKafka is false for a service that has only a JMS broker, and so no dead letter topic.
func (o Operator) HasKafka() bool {
	_, none := o.Cluster.(broker.None)
	return !none
}

// DeadLetters returns a page of the dead letters, read from their topic. With previews it shows content, and audits that.
func (o Operator) DeadLetters(ctx context.Context, previews bool, paging Paging) (DeadLetterPage, error) {
	if err := o.requireForAllServices(access.View); err != nil {
		return DeadLetterPage{}, err
	}
	records, page, err := o.readLetters(ctx, paging)
	if err != nil {
		return page, err
	}
	erased, err := o.eraser().Erased(ctx, mapped(records, func(r es.Record) deletion.Letter { return deletion.Letter{Record: r} })...)
	if err != nil {
		return page, err
	}
	// Only a decoded report shows whether its message was erased. The list does not wait long for a registry, and shows less instead.
	decoding, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for i, record := range records {
		checked := false
		if previews && !erased[i] && decoding.Err() == nil {
			erased[i], err = o.isErased(decoding, record)
			checked = err == nil
		}
		letter := o.describeLetter(record, erased[i])
		if checked {
			letter.Key, letter.Preview = excerpt(letter.Content.Key), excerpt(letter.Content.Value)
			if d := letter.Content.Message().DecodedValue; d != nil && d.Plain != nil {
				letter.Preview = excerpt(d.Plain)
			}
		}
		page.DeadLetters = append(page.DeadLetters, letter.DeadLetter)
	}
	if !previews || len(records) == 0 {
		return page, nil
	}
	shown := fmt.Sprintf("previews of %s to %s", letterID(records[0]), letterID(records[len(records)-1]))
	return page, o.audit(ctx, es.ActionViewDeadLetter, es.Error{}, shown)
}

// readLetters returns the records of a page, and the page without them.
func (o Operator) readLetters(ctx context.Context, paging Paging) (letters []es.Record, page DeadLetterPage, err error) {
	limit, err := paging.limit()
	firstPartition, firstOffset, ok := parseLetterID(cmp.Or(paging.Cursor, "0-0"))
	if err != nil || !ok {
		return nil, page, cmp.Or(err, errCursor)
	}
	if err := jobs.Hold(ctx, maxReadBytes); err != nil {
		return nil, page, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	waiting, err := o.waitingLetters(ctx)
	page = DeadLetterPage{DeadLetters: []DeadLetter{}, Total: waiting.count()}
	size := 0
	for _, span := range waiting {
		if span.Partition < firstPartition {
			continue
		} else if span.Partition == firstPartition {
			span.From = max(span.From, firstOffset)
		}
		err := broker.Scan(ctx, o.Cluster, o.DeadLetterTopic, span.Partition, span.From, span.To, func(r es.Record) bool {
			if len(letters) == limit || size >= maxReadBytes {
				page.Next = letterID(r)
			} else {
				letters, size = append(letters, r.Clone()), size+r.Size()
			}
			return page.Next == ""
		})
		if err != nil {
			return nil, page, brokerRefusal(err)
		}
		if page.Next != "" {
			break
		}
	}
	return letters, page, err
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
	return record, jobs.Hold(ctx, max(jobs.Copies*record.Size(), payload.Memory(record)))
}

// DeadLetter returns one dead letter with its content, and audits that.
func (o Operator) DeadLetter(ctx context.Context, id string) (DeadLetterDetail, error) {
	letter, err := o.letterDetail(ctx, id)
	if err != nil {
		return DeadLetterDetail{}, err
	}
	return letter, o.audit(ctx, es.ActionViewDeadLetter, es.Error{}, id)
}

// DeadLetterStatus is DeadLetter without the content, and so without an audit entry.
func (o Operator) DeadLetterStatus(ctx context.Context, id string) (DeadLetterDetail, error) {
	letter, err := o.letterDetail(ctx, id)
	letter.Content = Record{}
	return letter, err
}

func (o Operator) letterDetail(ctx context.Context, id string) (DeadLetterDetail, error) {
	if err := o.requireForAllServices(access.View); err != nil {
		return DeadLetterDetail{}, err
	}
	record, err := o.readLetter(ctx, id)
	if err != nil {
		return DeadLetterDetail{}, err
	}
	erased, errErased := o.isErased(ctx, record)
	waiting, err := o.waitingLetters(ctx)
	if err := cmp.Or(errErased, err); err != nil {
		return DeadLetterDetail{}, err
	}
	letter := o.describeLetter(record, erased)
	letter.Waiting = waiting.has(record)
	if letter.Waiting {
		return letter, nil
	}
	return letter, o.addHandling(ctx, &letter, record)
}

// addHandling says what became of a letter that is off the list.
func (o Operator) addHandling(ctx context.Context, letter *DeadLetterDetail, record es.Record) error {
	id := letterID(record)
	handled, errAudit := o.findAudit(ctx, p.Query{Filter: handlingOf(id), Descending: true, Limit: 1})
	if len(handled) > 0 {
		letter.Handled, letter.Again = &handled[0], handled[0].Action == es.ActionDismissDeadLetter
	}
	errs, err := o.Store.Find(ctx, p.Query{Filter: p.Filter{p.Is(p.DeadLetter, id)}, Descending: true, Limit: 1})
	// An older error came of another letter, since a topic that is recreated starts its offsets again.
	if len(errs) > 0 && !errs[0].CreatedAt.Before(record.Timestamp.Add(-clockSkew)) {
		reactivatedSince := letter.Handled != nil && letter.Handled.At.After(errs[0].ResolvedAt)
		letter.ErrorID, letter.Again = errs[0].ID, isClosed(errs[0].State) && !reactivatedSince
	}
	return cmp.Or(errAudit, err)
}

// handlingOf matches the audit entries that say who reactivated or dismissed a letter.
func handlingOf(id string) p.Filter {
	handled := p.Is(p.Action, es.ActionReactivateDeadLetter, es.ActionDismissDeadLetter)
	return p.Filter{p.Is(p.ErrorID, uuid.Nil), handled, p.Is(p.Detail, id)}
}
