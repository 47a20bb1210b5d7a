package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"reflect"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ehs/ehs/internal/text"
)

// The limits on all that one schema refers to.
const (
	maxReferences     = 200
	maxReferenceBytes = 8 << 20
)

var errNoRegistry = errors.New("the answer is not a schema registry's: check the registry's URL")

func (c confluent) Schema(ctx context.Context, id ID) (Schema, error) {
	candidates, err := c.fetch(ctx, id)
	if err != nil {
		return Schema{}, fmt.Errorf("schema %s: %w", id, explain(err))
	}
	var schema Schema
	for i, candidate := range candidates {
		r := resolver{client: c.client, known: map[version]*Schema{}}
		resolved, err := r.resolve(ctx, candidate)
		if err == nil && i > 0 && !reflect.DeepEqual(resolved, schema) { // one text can refer to other schemas in each context
			err = ErrAmbiguous
		}
		if err != nil {
			return Schema{}, fmt.Errorf("schema %s: %w", id, err)
		}
		schema = resolved
	}
	return schema, nil
}

// fetch returns the schemas that the id can stand for, without their references.
func (c confluent) fetch(ctx context.Context, id ID) ([]sr.SubjectSchema, error) {
	switch {
	case id.Framing == ConfluentGUID:
		found, err := c.client.SchemaByGUID(ctx, id.String())
		if answer, ok := errors.AsType[*sr.ResponseError](err); ok && answer.StatusCode == http.StatusNotFound && !missing(answer) {
			// Either the URL is wrong, or the registry is older than GUIDs.
			if _, err = c.client.SupportedTypes(ctx); err == nil {
				err = fmt.Errorf("%w: it knows no GUIDs", ErrNotFound)
			}
		}
		return []sr.SubjectSchema{found}, err
	case id.Framing == Glue:
		return nil, fmt.Errorf("%w: the id is AWS Glue's, and the registry is Confluent's", ErrNotFound)
	case id.Number > math.MaxInt32: // no registry gives out such an id
		return nil, ErrNotFound
	}
	return c.byNumber(ctx, int(id.Number))
}

type version struct {
	subject string
	number  int
}

// resolver fetches each of a schema's references once. A nil entry in known means that the reference is being resolved.
type resolver struct {
	client *sr.Client
	known  map[version]*Schema
	bytes  int
}

func (r *resolver) resolve(ctx context.Context, found sr.SubjectSchema) (Schema, error) {
	if found.Schema.Schema == "" {
		return Schema{}, errNoRegistry
	}
	schema := Schema{Type: Type(found.Type.String()), Text: found.Schema.Schema}
	if len(found.References) > 0 {
		schema.References = map[string]Schema{}
	}
	parent, _ := splitSubject(found.Subject)
	for _, reference := range found.References {
		if own, _ := splitSubject(reference.Subject); own == "" { // it is in the context of the schema that refers to it
			reference.Subject = parent + reference.Subject
		}
		referred, err := r.follow(ctx, version{reference.Subject, reference.Version})
		if err != nil {
			return Schema{}, err
		}
		schema.References[reference.Name] = referred
	}
	return schema, nil
}

func (r *resolver) follow(ctx context.Context, v version) (Schema, error) {
	switch schema, seen := r.known[v]; {
	case schema != nil:
		return *schema, nil
	case seen:
		return Schema{}, errors.New("its references form a circle")
	case len(r.known) == maxReferences || r.bytes > maxReferenceBytes:
		return Schema{}, fmt.Errorf("it refers to more than the limit of %d schemas or %d MiB", maxReferences, maxReferenceBytes>>20)
	}
	r.known[v] = nil
	found, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), v.subject, v.number)
	if err != nil {
		return Schema{}, fmt.Errorf("its reference to version %d of %s: %w", v.number, text.Name(v.subject), explain(err))
	}
	r.bytes += len(found.Schema.Schema)
	found.Subject = v.subject
	schema, err := r.resolve(ctx, found)
	r.known[v] = &schema
	return schema, err
}

// missing tells the registry's own "not found" from that of a proxy or a wrong path.
func missing(answer *sr.ResponseError) bool {
	code := answer.SchemaError()
	return answer.StatusCode == http.StatusNotFound &&
		(code == sr.ErrSchemaNotFound || code == sr.ErrSubjectNotFound || code == sr.ErrVersionNotFound)
}

// explain says what to change. It quotes no answer to a lookup, since a proxy's could echo the credentials.
func explain(err error) error {
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errNoRegistry
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Errorf("the schema registry's answer is larger than the limit of %d MiB", maxAnswer>>20)
	}
	answer, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return err
	}
	advice := "check the registry's URL"
	switch status := answer.StatusCode; {
	case missing(answer):
		return ErrNotFound
	case status == http.StatusUnauthorized:
		advice = "check the registry's username and password, or its token, with which Confluent Cloud needs " +
			"the logical cluster and the identity pool"
	case status == http.StatusForbidden:
		advice = "give this client access to the subject"
	case status == http.StatusConflict:
		advice = "the subject's earlier schemas are incompatible, so set its compatibility to NONE"
	case status == http.StatusUnprocessableEntity:
		advice = text.Name(answer.Message)
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		advice = "it is in trouble, so try again later"
	}
	return fmt.Errorf("the schema registry answered %d to %s %s: %s", answer.StatusCode, answer.Method, answer.URL, advice)
}
