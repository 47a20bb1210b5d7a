package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// ErrAmbiguous means that several contexts have different schemas with the id, and no subject tells which is meant.
// It wraps ErrNotFound.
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

// byNumber returns the schemas that the number can stand for: one, or one for each context that fits the message equally well.
//
// It first asks under the message's subject, which the registry looks for in every context. If no context has the
// number under that subject, the registry answers with the default context's schema, which may be the wrong one.
func (c confluent) byNumber(ctx context.Context, number int) ([]sr.SubjectSchema, error) {
	get := func(subject string) ([]sr.SubjectSchema, error) {
		var found sr.SubjectSchema
		err := c.client.Do(sr.WithParams(ctx, sr.Subject(subject)), http.MethodGet, fmt.Sprint("/schemas/ids/", number), nil, &found)
		return []sr.SubjectSchema{found}, err
	}
	subject := Subject(ctx)
	if subject == "" || c.oneContext {
		return get("")
	}
	answer, err := get(subject)
	if _, name := splitSubject(answer[0].Subject); name == subject || err != nil && !declined(err) {
		return answer, err
	}
	qualifiers, searchErr := c.bestContexts(ctx, number, subject)
	switch {
	case searchErr != nil:
		return nil, searchErr
	case len(qualifiers) == 0 && err != nil: // some registries want the subject to match
		return get("")
	case len(qualifiers) == 0:
		return answer, nil
	}
	var candidates []sr.SubjectSchema
	for _, qualifier := range qualifiers {
		answer, err := get(qualifier)
		if len(qualifiers) > 1 && declined(err) {
			return nil, ErrAmbiguous
		}
		if err != nil {
			return nil, err
		}
		answer[0].Subject = qualifier
		candidates = append(candidates, answer[0])
		if candidates[0].Schema.Schema != answer[0].Schema.Schema {
			return nil, ErrAmbiguous
		}
	}
	return candidates, nil
}

// bestContexts returns the qualifiers of the contexts whose subjects for the number fit the message best.
// It returns none if the registry shows only one context.
func (c confluent) bestContexts(ctx context.Context, number int, subject string) ([]string, error) {
	contexts, err := c.client.Contexts(ctx)
	if err != nil && !declined(err) {
		return nil, err
	}
	if len(contexts) < 2 {
		return nil, nil
	}
	best, byFit := unrelated, map[fit][]string{}
	for _, name := range contexts {
		qualifier := ":" + name + ":"
		subjects, err := c.client.SubjectsByID(sr.WithParams(ctx, sr.Subject(qualifier), sr.ShowDeleted), number)
		if err != nil && !declined(err) {
			return nil, err
		}
		if len(subjects) == 0 {
			continue
		}
		own := unrelated
		for _, registered := range subjects {
			own = max(own, fitOf(registered, subject))
		}
		best, byFit[own] = max(best, own), append(byFit[own], qualifier)
	}
	return byFit[best], nil
}

// fit says how closely a registered subject matches a message's subject. A greater one is better.
type fit int

const (
	unrelated fit = iota
	sameTopic
	sameRecord
	sameSubject
)

// fitOf compares two subjects. Each is <topic>-key, <topic>-value, <topic>-<record> or <record>.
func fitOf(registered, wanted string) fit {
	split := func(subject string) (topic, suffix string) {
		dash := strings.LastIndexByte(subject, '-')
		return subject[:max(dash, 0)], subject[dash+1:]
	}
	_, name := splitSubject(registered)
	topic, suffix := split(name)
	wantedTopic, wantedSuffix := split(wanted)
	otherPart := suffix == "key" || suffix == "value" && wantedSuffix == "key"
	switch {
	case name == wanted:
		return sameSubject
	case suffix == wantedSuffix && suffix != "key" && suffix != "value":
		return sameRecord
	case topic != "" && topic == wantedTopic && !otherPart:
		return sameTopic
	}
	return unrelated
}

// declined reports whether the registry cannot serve such a request, as opposed to an outage or a failed sign-in.
func declined(err error) bool {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		status := answer.StatusCode
		return status < http.StatusInternalServerError && status != http.StatusUnauthorized && status != http.StatusTooManyRequests
	}
	_, otherShape := errors.AsType[*json.UnmarshalTypeError](err)
	return otherShape
}
