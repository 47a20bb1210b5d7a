package payload

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/jellydator/ttlcache/v3"
	"golang.org/x/sync/singleflight"

	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/text"
)

const (
	maxSchema = 1 << 20
	maxBody   = 8 << 20
	cacheSize = 32 << 20
	// loadTime bounds a lookup that nobody waits for any more.
	loadTime = 30 * time.Second
)

var (
	errNoRegistry  = errors.New("no registry")
	errSlow        = fmt.Errorf("it has not answered within %v", schemaWait)
	errLargeSchema = fmt.Errorf("the schema and its references are larger than the limit of %d MiB", maxSchema>>20)
	errLargeBody   = fmt.Errorf("it is larger than the limit of %d MiB", maxBody>>20)
)

// Renderer decodes payloads.
type Renderer struct {
	registries map[string]registry.Registry
	loads      singleflight.Group
	schemas    *ttlcache.Cache[schemaKey, *compiled]
}

// NewRenderer takes each cluster's registry, by the cluster's name. A cluster may have none.
func NewRenderer(registries map[string]registry.Registry) *Renderer {
	cost := func(item ttlcache.CostItem[schemaKey, *compiled]) uint64 { return uint64(item.Value.size) } //nolint:gosec // never negative
	return &Renderer{registries: registries, schemas: ttlcache.New(ttlcache.WithMaxCost(cacheSize, cost))}
}

type schemaKey struct {
	cluster, subject string
	id               registry.ID
}

func (r *Renderer) registryOf(cluster string) registry.Registry {
	schemas, known := r.registries[cluster]
	if !known && len(r.registries) == 1 { // the only cluster has been renamed
		for _, schemas = range r.registries {
			break
		}
	}
	return schemas
}

// load fetches and compiles a schema. That continues after ctx ends, so that the next call finds it cached.
func (r *Renderer) load(ctx context.Context, key schemaKey) (*compiled, error) {
	schemas := r.registryOf(key.cluster)
	if schemas == nil {
		return nil, errNoRegistry
	}
	load := func() (_ any, err error) {
		defer recoverAsError(&err)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTime)
		defer cancel()
		schema, err := schemas.Schema(registry.WithSubject(ctx, key.subject), key.id)
		if err != nil {
			return nil, err
		}
		const growth = 8 // from a schema's text to its compiled form, roughly
		c := &compiled{language: cmp.Or(schema.Type, registry.Avro), size: growth * (1<<10 + min(schema.Size(), maxSchema))}
		c.compileErr = c.compile(ctx, schema)
		r.schemas.Set(key, c, ttlcache.NoTTL)
		return c, nil
	}
	select {
	case result := <-r.loads.DoChan(string(key.id.Frame([]byte(key.cluster+" "+key.subject))), load):
		schema, _ := result.Val.(*compiled)
		return schema, result.Err
	case <-ctx.Done():
		return nil, errSlow
	}
}

// recoverAsError turns a panic into an error. It leaves out the panic's value, which could quote the payload.
func recoverAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("a panic with a %T", cause)
	}
}

// compiled is a schema that is ready for use, unless compileErr is set.
type compiled struct {
	language   registry.Type
	size       int // in memory, estimated
	compileErr error
	// write writes the frame's body, and returns the name of its type.
	write func(*writer, frame) (name string)
	// edit returns the frame's body with the changes from old, which is what write wrote, to edited. Avro and Protobuf have it.
	edit func(f frame, old, edited *node) ([]byte, error)
	// validator is a JSON Schema's. The first edit compiles it, since reading needs none.
	validator func() (*validator, error)
}

func (c *compiled) compile(ctx context.Context, schema registry.Schema) (err error) {
	defer recoverAsError(&err)
	switch {
	case c.language == registry.JSON:
		c.write = compileJSON(schema)
		c.validator = sync.OnceValues(func() (*validator, error) { return compileValidator(schema) })
	case schema.Size() > maxSchema:
		return errLargeSchema
	case c.language == registry.Avro:
		var root *avroType
		root, err = compileAvro(schema)
		c.write, c.edit = root.write, root.edit
	case c.language == registry.Protobuf:
		var files *protoSchema
		files, err = compileProtobuf(ctx, schema)
		c.write, c.edit = files.write, files.edit
	default:
		err = fmt.Errorf("its type is %s", c.language)
	}
	if err != nil {
		return fmt.Errorf("the schema is not understood: %s", text.Name(err.Error()))
	}
	return nil
}

func (c *compiled) render(d *Decoded, f frame, style Style) (err error) {
	defer recoverAsError(&err)
	if err := cmp.Or(c.compileErr, f.unframeErr); err != nil {
		return err
	}
	if len(f.body) > maxBody {
		return errLargeBody
	}
	w := &writer{forMasking: style.ForMasking}
	d.SchemaName = text.Name(c.write(w, f))
	if w.err != nil {
		return w.err
	}
	d.JSON, d.Withheld = string(w.out), w.withheld
	if style.AvroJSON && c.language == registry.Avro {
		w = &writer{forMasking: style.ForMasking, avroJSON: true}
		c.write(w, f)
		if w.err == nil { // this form is larger, so it can exceed a limit that the other did not
			d.AvroJSON = string(w.out)
		}
	}
	return nil
}

// compileJSON does not validate: a message that breaks its schema is the one an operator needs to see.
func compileJSON(schema registry.Schema) func(*writer, frame) string {
	var about struct{ Title string }
	_ = json.Unmarshal([]byte(schema.Text), &about) // a schema needs no title, and may be just true
	return func(w *writer, f frame) string {
		var compact bytes.Buffer
		document, _ := text.Decode(f.body)
		if !utf8.Valid(document) || json.Compact(&compact, document) != nil {
			w.fail(errors.New("it is not JSON"))
		}
		w.raw(compact.String())
		return about.Title
	}
}
