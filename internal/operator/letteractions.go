package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"go.uber.org/zap"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// LetterSelection names dead letters.
type LetterSelection struct {
	IDs []string `json:"ids"`
	// Topic and Service say where a record came from, for reactivating one that is no report.
	Topic   string `json:"topic,omitempty"`
	Service string `json:"service,omitempty"`
	// Again also takes a letter that was dismissed, or whose error was closed, as when it was given the wrong topic.
	Again bool `json:"again,omitempty"`
}

// Dismiss takes dead letters off the list. They stay on their topic.
func (o Operator) Dismiss(ctx context.Context, s LetterSelection) error {
	if err := o.requireForAllServices(access.Close); err != nil {
		return err
	}
	s.Again = false
	return o.handleLetters(ctx, s, es.ActionDismissDeadLetter, "dismissed", func(es.Record, uuid.UUID) error { return nil })
}

// Reactivate puts dead letters back on their error topic, in order.
func (o Operator) Reactivate(ctx context.Context, s LetterSelection) error {
	s.Topic, s.Service = Trim(s.Topic), Trim(s.Service)
	errTopic, errService := CheckLength("topic", s.Topic, text.MaxName), CheckLength("service", s.Service, text.MaxName)
	if err := cmp.Or(o.requireForAllServices(access.Resend), errTopic, errService); err != nil {
		return err
	}
	if s.Service != "" { // a resend is addressed to the service by its exact name
		known, err := o.knownValues(ctx, nil, p.Service, s.Service)
		if err != nil {
			return err
		}
		s.Service = spellingsOf(s.Service, known)[0]
	}
	return o.handleLetters(ctx, s, es.ActionReactivateDeadLetter, "reactivated", func(record es.Record, closed uuid.UUID) error {
		return o.reactivate(ctx, record, s, closed)
	})
}

// letterHandler gets a letter, and the closed error that came of it before, if any.
type letterHandler func(letter es.Record, closed uuid.UUID) error

// handleLetters goes on past a letter that is refused, but stops when a server fails. Its refusal says what was done.
func (o Operator) handleLetters(
	ctx context.Context, s LetterSelection, name es.Action, past string, handle letterHandler,
) error {
	if len(s.IDs) == 0 || len(s.IDs) > MaxPage {
		return invalid("Select from 1 to %d dead letters.", MaxPage)
	}
	var done, tried []string
	var refusals []*Refusal
	for _, id := range mapped(s.IDs, Trim) {
		if slices.Contains(tried, id) {
			continue
		}
		tried = append(tried, id)
		err := o.handleLetter(ctx, id, s.Again, name, handle)
		if err == nil {
			done = append(done, id)
			continue
		}
		refusal, refused := errors.AsType[*Refusal](err)
		if !refused {
			o.Log.Error("cannot handle a dead letter", zap.String("id", id), zap.Error(err))
			refusal = &Refusal{Kind: Unavailable, Detail: "The database failed; the log says why."}
		}
		refusals = append(refusals, refusal)
		if refusal.Kind == Unavailable {
			break
		}
	}
	if len(refusals) == 0 {
		return nil
	} else if len(s.IDs) == 1 {
		return refusals[0]
	}
	summary := fmt.Sprintf("None of the %d dead letters was %s.", len(s.IDs), past)
	if len(done) > 0 {
		summary = fmt.Sprintf("Only %d of the %d dead letters could be %s: %s.",
			len(done), len(s.IDs), past, text.Cut(strings.Join(done, ", "), 300))
	}
	reasons := slices.Compact(mapped(refusals, o.Explain))
	return Refuse(refusals[len(refusals)-1].Kind, "%s %s", summary, text.Cut(strings.Join(reasons, " "), 2000))
}

// handleLetter handles a letter, audits that, and takes it off the list.
func (o Operator) handleLetter(ctx context.Context, id string, again bool, name es.Action, handle letterHandler) error {
	record, err := o.readLetter(ctx, id)
	if err != nil {
		return err
	}
	waiting, err := o.waitingLetters(ctx)
	if err != nil {
		return err
	}
	var before DeadLetterDetail
	if !waiting.has(record) {
		if again {
			err = o.addHandling(ctx, &before, record)
		}
		if err != nil || !before.Again {
			return cmp.Or(err, conflict("Dead letter %s is off the list already.%s", id, o.whoLastActed(ctx, handlingOf(id)...)))
		}
	}
	if err := handle(record, before.ErrorID); err != nil {
		return err
	}
	return cmp.Or(o.audit(ctx, name, es.Error{}, id), o.markHandled(ctx, record))
}
