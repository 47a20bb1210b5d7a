package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ehs/ehs/internal/lru"
)

const (
	// lookupTime bounds one lookup with all its references.
	lookupTime = 30 * time.Second
	// missTime is short, since a replica of a registry can lag behind.
	missTime = 10 * time.Second
	// entrySize is what a cache entry costs beside its text.
	entrySize = 1 << 10
)

// Cached remembers up to 32 MiB of a registry's schemas, the ids that Register
// returned, and ErrNotFound for 10 seconds. Callers that ask for one id at the
// same time share a lookup, which may take 30 seconds. The bundled registries are cached already.
func Cached(registry Registry) Registry {
	return &cached{registry: registry}
}

type cached struct {
	registry Registry
	lookups  singleflight.Group
	schemas  lru.Cache[query, Schema]
	// Misses are apart, so that bytes which only look like ids push out no schema.
	misses lru.Cache[query, miss]
	ids    lru.Cache[registration, ID]
}

// query is an id, with its subject if it is a number. The other ids are unique across contexts.
type query struct {
	id      ID
	subject string
}

type miss struct {
	err error
	at  time.Time
}

type registration struct{ subject, text string }

func (c *cached) Schema(ctx context.Context, id ID) (Schema, error) {
	q := query{id: id}
	if id.Framing == ConfluentNumber {
		q.subject = Subject(ctx)
	}
	if schema, found := c.schemas.Get(q); found {
		return schema, nil
	}
	if miss, found := c.misses.Get(q); found && time.Since(miss.at) < missTime {
		return Schema{}, miss.err
	}
	// The lookup outlives a caller that gives up: others wait for it, and the next one finds it done.
	lookup := func() (any, error) { return c.lookUp(context.WithoutCancel(ctx), q) }
	select {
	case result := <-c.lookups.DoChan(string(id.Frame([]byte(q.subject))), lookup):
		return result.Val.(Schema), result.Err
	case <-ctx.Done():
		return Schema{}, fmt.Errorf("the schema registry has not answered: %w", ctx.Err())
	}
}

func (c *cached) lookUp(ctx context.Context, q query) (schema Schema, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil { // no caller could catch it in this goroutine
			err = fmt.Errorf("the schema registry's client panicked with a %T", cause)
		}
	}()
	switch schema, err = c.registry.Schema(ctx, q.id); {
	case err == nil:
		c.schemas.Put(q, schema, entrySize+schema.Size())
	case errors.Is(err, ErrNotFound):
		c.misses.Put(q, miss{err, time.Now()}, entrySize)
	}
	return schema, err
}

func (c *cached) Register(ctx context.Context, subject string, schema Schema) (ID, error) {
	key := registration{subject, schema.Text}
	if id, found := c.ids.Get(key); found {
		return id, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	id, err := c.registry.Register(ctx, subject, schema)
	if err == nil {
		c.ids.Put(key, id, entrySize+len(schema.Text))
	}
	return id, err
}
