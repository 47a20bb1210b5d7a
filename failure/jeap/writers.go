package jeap

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jellydator/ttlcache/v3"
	"github.com/twmb/avro"

	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/failure/registry"
)

// These limits leave room for a writer's schema that is many times the size of today's.
const (
	maxSchemaBytes = 256 << 10
	maxSchemaNodes = 2000
	maxSchemaDepth = 24
	maxWriters     = 256
)

// writerKey has the error topic, since an id is unique only within a context of the registry.
type writerKey struct {
	topic string
	id    registry.ID
}

// eventSubject is the subject that jEAP registers the event under.
func eventSubject(topic string) string { return topic + "-" + namespace + "." + eventName }

// writer returns the event's schema with this id, or nil if the registry has none that can be used.
func (d *Decoder) writer(ctx context.Context, key writerKey) (*avro.Schema, error) {
	if d.Registry == nil {
		return nil, nil
	}
	d.once.Do(func() { d.writers = ttlcache.New(ttlcache.WithCapacity[writerKey, *avro.Schema](maxWriters)) })
	if known := d.writers.Get(key); known != nil {
		return known.Value(), nil
	}
	registered, err := d.Registry.Schema(registry.WithSubject(ctx, eventSubject(key.topic)), key.id)
	if errors.Is(err, registry.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w: the registry did not give schema %s: %w", failure.ErrUnavailable, key.id, err)
	}
	schema := usable(registered)
	d.writers.Set(key, schema, ttlcache.NoTTL)
	return schema, nil
}

func usable(registered registry.Schema) *avro.Schema {
	bytesLeft := maxSchemaBytes
	schema, err := parse(&avro.SchemaCache{}, registered, &bytesLeft)
	if err != nil {
		return nil
	}
	root := schema.Root()
	if !strings.HasSuffix("."+root.Name, "."+eventName) || !(&costCheck{named: map[string]*avro.SchemaNode{}}).bounded(root, 0, false) {
		return nil
	}
	return schema
}

func parse(cache *avro.SchemaCache, schema registry.Schema, bytesLeft *int) (*avro.Schema, error) {
	*bytesLeft -= len(schema.Text) + 1
	if *bytesLeft < 0 {
		return nil, errors.New("the schema is too large")
	}
	for _, reference := range schema.References {
		if _, err := parse(cache, reference, bytesLeft); err != nil {
			return nil, err
		}
	}
	return cache.Parse(schema.Text)
}

type costCheck struct {
	named map[string]*avro.SchemaNode
	nodes int
}

// bounded reports whether decoding takes time in proportion to the body's length. It
// does not if the schema is recursive, or if something repeated can be encoded in zero bytes.
func (c *costCheck) bounded(node *avro.SchemaNode, depth int, repeated bool) bool {
	c.nodes++
	if c.nodes > maxSchemaNodes || depth > maxSchemaDepth {
		return false
	}
	switch node.Type {
	case "record", "error", "enum", "fixed":
		c.named[strings.TrimPrefix(node.Namespace+"."+node.Name[strings.LastIndexByte(node.Name, '.')+1:], ".")] = node
	}
	switch node.Type {
	case "boolean", "int", "long", "float", "double", "bytes", "string", "enum":
		return true
	case "null":
		return !repeated
	case "fixed":
		return !repeated || node.Size > 0
	case "array":
		return c.bounded(node.Items, depth+1, true)
	case "map":
		return c.bounded(node.Values, depth+1, true)
	case "union":
		for i, branch := range node.Branches {
			if branch.Type != "null" && !c.bounded(&node.Branches[i], depth+1, repeated) {
				return false
			}
		}
		return true
	case "record", "error":
		for i := range node.Fields {
			if !c.bounded(&node.Fields[i].Type, depth+1, repeated) {
				return false
			}
		}
		return !repeated || len(node.Fields) > 0
	}
	// A short name could stand for several types, so all of them must pass.
	for name, defined := range c.named {
		if strings.HasSuffix("."+name, "."+strings.TrimPrefix(node.Type, ".")) && !c.bounded(defined, depth+1, repeated) {
			return false
		}
	}
	return true
}
