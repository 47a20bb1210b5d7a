package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// ErrAmbiguous means that several contexts have a schema with the id, and no subject tells which is meant. It wraps ErrNotFound.
var ErrAmbiguous = fmt.Errorf("%w for this topic, and several contexts use its id", ErrNotFound)

type subjectKey struct{}

// WithSubject tells a Registry's Schema the subject that the message's serializer most likely used, such as orders-value.
// Each context of a Confluent registry gives out numbers of its own, so the subject says whose number is meant.
func WithSubject(ctx context.Context, subject string) context.Context {
	return context.WithValue(ctx, subjectKey{}, subject)
}

// Subject returns what WithSubject set, or "".
func Subject(ctx context.Context) string {
	subject, _ := ctx.Value(subjectKey{}).(string)
	return subject
}

// splitSubject splits :.shop:orders-value after its second colon. The default context's qualifier is empty.
func splitSubject(subject string) (qualifier, name string) {
	if rest, qualified := strings.CutPrefix(subject, ":."); qualified {
		if context, name, found := strings.Cut(rest, ":"); found {
			return ":." + context + ":", name
		}
	}
	return "", subject
}

// byNumber asks under the message's subject, which the registry looks for in every context. Where no context
// has the id under that subject, the registry answers with the default context's schema, which may be another.
func (c confluent) byNumber(ctx context.Context, number int) (sr.SubjectSchema, error) {
	get := func(subject string) (found sr.SubjectSchema, err error) {
		err = c.client.Do(sr.WithParams(ctx, sr.Subject(subject)), http.MethodGet, fmt.Sprint("/schemas/ids/", number), nil, &found)
		return found, err
	}
	subject := Subject(ctx)
	if subject == "" || c.oneContext {
		return get("")
	}
	found, err := get(subject)
	if _, name := splitSubject(found.Subject); name == subject || err != nil && !declined(err) {
		return found, err
	}
	qualifier, errSearch := c.searchContexts(ctx, number, subject)
	switch {
	case errSearch != nil:
		return found, errSearch
	case qualifier != "":
		found, err = get(qualifier)
		found.Subject = qualifier
	case err != nil: // some registries want the subject to match
		return get("")
	}
	return found, err
}

// searchContexts returns the qualifier of the context whose subjects for the id suit the message best.
// It returns "" if the registry shows only one context, or none with the id.
func (c confluent) searchContexts(ctx context.Context, number int, subject string) (string, error) {
	contexts, err := c.client.Contexts(ctx)
	if err != nil && !declined(err) {
		return "", err
	}
	if len(contexts) < 2 {
		return "", nil
	}
	byFit := map[fit][]string{}
	for _, name := range contexts {
		qualifier := ":" + name + ":"
		subjects, err := c.client.SubjectsByID(sr.WithParams(ctx, sr.Subject(qualifier), sr.ShowDeleted), number)
		if err != nil && !declined(err) {
			return "", err
		}
		var fits []fit
		for _, registered := range subjects {
			fits = append(fits, fitOf(registered, subject))
		}
		if len(fits) > 0 {
			byFit[slices.Max(fits)] = append(byFit[slices.Max(fits)], qualifier)
		}
	}
	for f := sameSubject; f >= otherTopic; f-- {
		switch qualifiers := byFit[f]; {
		case len(qualifiers) > 1:
			return "", ErrAmbiguous
		case len(qualifiers) == 1:
			return qualifiers[0], nil
		}
	}
	return "", nil
}

// fit says how well a registered subject suits a message. Subjects are named after a topic, a record, or both.
type fit int

const (
	otherTopic fit = iota
	anyTopic
	sameTopic
	sameSubject
)

func fitOf(registered, wanted string) fit {
	topicOf := func(subject string) string { return subject[:max(strings.LastIndexByte(subject, '-'), 0)] }
	_, name := splitSubject(registered)
	switch {
	case name == wanted:
		return sameSubject
	case topicOf(name) == "":
		return anyTopic
	case topicOf(name) != topicOf(wanted), strings.HasSuffix(name, "-key"), strings.HasSuffix(name, "-value"):
		return otherTopic
	}
	return sameTopic
}

// declined reports whether the registry has no answer to such a request, as opposed to being in trouble.
func declined(err error) bool {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		status := answer.StatusCode
		return status < http.StatusInternalServerError && status != http.StatusUnauthorized && status != http.StatusTooManyRequests
	}
	_, otherShape := errors.AsType[*json.UnmarshalTypeError](err)
	return otherShape
}
