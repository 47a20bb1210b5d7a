package amazon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/google/uuid"

	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/jobs"
)

var errNotGlue = errors.New("the answer is not Glue's: check the endpoint")

// NewGlue returns a cached client of the Glue Schema Registry. It connects to nothing yet.
// A subject is a schema's name, and a new one gets the compatibility NONE.
func NewGlue(settings registry.GlueConfig) (registry.Registry, error) {
	c, err := load(settings.Region, settings.RoleARN)
	if err != nil {
		return nil, err
	}
	var endpoint *string
	if raw := strings.TrimSpace(settings.Endpoint); raw != "" {
		u, err := url.Parse(raw)
		if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
			return nil, errors.New("the Glue endpoint must look like https://glue.example.org")
		}
		endpoint = new(u.String())
	}
	client := glue.NewFromConfig(c, func(o *glue.Options) {
		o.BaseEndpoint = cmp.Or(endpoint, o.BaseEndpoint)
		if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = client.WithTimeout(5 * time.Second)
		}
	})
	calls := glueCalls{client.GetSchemaVersion, client.GetSchemaByDefinition, client.RegisterSchemaVersion, client.CreateSchema}
	return registry.Cached(glueRegistry{calls, cmp.Or(strings.TrimSpace(settings.Registry), "default-registry")}), nil
}

type glueRegistry struct {
	client glueCalls
	name   string
}

// glueCalls stands in for the client, since a field of that type makes the linker keep all of Glue's operations.
type glueCalls struct {
	GetSchemaVersion      glueCall[glue.GetSchemaVersionInput, glue.GetSchemaVersionOutput]
	GetSchemaByDefinition glueCall[glue.GetSchemaByDefinitionInput, glue.GetSchemaByDefinitionOutput]
	RegisterSchemaVersion glueCall[glue.RegisterSchemaVersionInput, glue.RegisterSchemaVersionOutput]
	CreateSchema          glueCall[glue.CreateSchemaInput, glue.CreateSchemaOutput]
}

type glueCall[In, Out any] func(context.Context, *In, ...func(*glue.Options)) (*Out, error)

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

func (g glueRegistry) Schema(ctx context.Context, id registry.ID) (registry.Schema, error) {
	if id.Framing != registry.Glue {
		return registry.Schema{}, fmt.Errorf("schema %s: %w: the id is Confluent's, and the registry is AWS Glue's",
			id, registry.ErrNotFound)
	}
	found, err := g.client.GetSchemaVersion(ctx, &glue.GetSchemaVersionInput{SchemaVersionId: new(id.String())})
	switch {
	case is[*types.EntityNotFoundException](err):
		err = registry.ErrNotFound
	case err == nil && found.SchemaDefinition == nil:
		err = errNotGlue
	case err == nil:
		return registry.Schema{Type: registry.Type(found.DataFormat), Text: *found.SchemaDefinition}, nil
	}
	return registry.Schema{}, fmt.Errorf("schema %s: %w", id, explain(err))
}

// version is what each of Glue's calls returns about a schema's version.
type version struct {
	id     *string
	status types.SchemaVersionStatus
}

func (g glueRegistry) Register(ctx context.Context, subject string, schema registry.Schema) (registry.ID, error) {
	if len(schema.References) > 0 {
		return registry.ID{}, errors.New("AWS Glue knows no references: write them into the schema's text")
	}
	name := &types.SchemaId{RegistryName: &g.name, SchemaName: &subject}
	v, err := g.find(ctx, name, schema) // needs no right to write
	if is[*types.EntityNotFoundException](err) {
		v, err = g.add(ctx, name, schema)
	}
	if is[*types.EntityNotFoundException](err) {
		v, err = g.create(ctx, name, schema)
	}
	if is[*types.AlreadyExistsException](err) { // another instance was faster
		v, err = g.add(ctx, name, schema)
	}
	id := registry.ID{Framing: registry.Glue}
	if err == nil {
		id.UUID, err = g.await(ctx, v)
	}
	if err != nil {
		return registry.ID{}, fmt.Errorf("registering %s in the Glue registry %s: %w", subject, g.name, explain(err))
	}
	return id, nil
}

func (g glueRegistry) find(ctx context.Context, name *types.SchemaId, schema registry.Schema) (version, error) {
	found, err := g.client.GetSchemaByDefinition(ctx, &glue.GetSchemaByDefinitionInput{SchemaId: name, SchemaDefinition: &schema.Text})
	if err != nil {
		return version{}, err
	}
	return version{found.SchemaVersionId, found.Status}, nil
}

func (g glueRegistry) add(ctx context.Context, name *types.SchemaId, schema registry.Schema) (version, error) {
	added, err := g.client.RegisterSchemaVersion(ctx, &glue.RegisterSchemaVersionInput{SchemaId: name, SchemaDefinition: &schema.Text})
	if err != nil {
		return version{}, err
	}
	return version{added.SchemaVersionId, added.Status}, nil
}

func (g glueRegistry) create(ctx context.Context, name *types.SchemaId, schema registry.Schema) (version, error) {
	created, err := g.client.CreateSchema(ctx, &glue.CreateSchemaInput{
		RegistryId: &types.RegistryId{RegistryName: name.RegistryName}, SchemaName: name.SchemaName, SchemaDefinition: &schema.Text,
		DataFormat: types.DataFormat(cmp.Or(schema.Type, registry.Avro)), Compatibility: types.CompatibilityNone,
	})
	if err != nil {
		return version{}, err
	}
	return version{created.SchemaVersionId, created.SchemaVersionStatus}, nil
}

// await waits while Glue checks a new version's compatibility.
func (g glueRegistry) await(ctx context.Context, v version) (uuid.UUID, error) {
	id, err := uuid.Parse(aws.ToString(v.id))
	if err != nil {
		return id, errNotGlue
	}
	for pause := time.Duration(0); v.status == types.SchemaVersionStatusPending; pause = time.Second {
		jobs.Sleep(ctx, pause)
		found, err := g.client.GetSchemaVersion(ctx, &glue.GetSchemaVersionInput{SchemaVersionId: v.id})
		if err != nil {
			return id, err
		}
		v.status = found.Status
	}
	if v.status != types.SchemaVersionStatusAvailable {
		return id, fmt.Errorf("the version's status is %s: set the schema's compatibility to NONE", v.status)
	}
	return id, nil
}
