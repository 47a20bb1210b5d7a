package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jellydator/ttlcache/v3"
	"golang.org/x/sync/singleflight"
)

const (
	// lookupTime bounds one lookup with all its references.
	lookupTime = 30 * time.Second
	// missTime is short, since a replica of a registry can lag behind.
	missTime = 10 * time.Second
	// entrySize is what a cache entry costs beside its text.
	entrySize = 1 << 10
	// cacheSize bounds each of the three caches.
	cacheSize = 32 << 20
)

// Cached remembers up to 32 MiB of a registry's schemas, the ids that Register
// returned, and ErrNotFound for 10 seconds. Callers that ask for one id at the
// same time share a lookup, which may take 30 seconds. The bundled registries are cached already.
func Cached(registry Registry) Registry {
	schemaCost := func(item ttlcache.CostItem[query, Schema]) uint64 {
		return uint64(entrySize + item.Value.Size()) //nolint:gosec // a size is never negative
	}
	idCost := func(item ttlcache.CostItem[registration, ID]) uint64 { return uint64(entrySize + len(item.Key.text)) }
	return &cached{
		registry: registry,
		schemas:  ttlcache.New(ttlcache.WithMaxCost(cacheSize, schemaCost)),
		ids:      ttlcache.New(ttlcache.WithMaxCost(cacheSize, idCost)),
		misses: ttlcache.New(
			ttlcache.WithCapacity[query, error](cacheSize/entrySize),
			ttlcache.WithDisableTouchOnHit[query, error](), // or a miss that is often asked for would never expire
		),
	}
}

type cached struct {
	registry Registry
	lookups  singleflight.Group
	schemas  *ttlcache.Cache[query, Schema]
	// Misses have their own cache, so that bytes which only look like ids evict no schema.
	misses *ttlcache.Cache[query, error]
	ids    *ttlcache.Cache[registration, ID]
}

// query is an id, with its subject if it is a number. The other ids are unique across contexts.
type query struct {
	id      ID
	subject string
}

type registration struct{ subject, text string }

func (c *cached) Schema(ctx context.Context, id ID) (Schema, error) {
	q := query{id: id}
	if id.Framing == ConfluentNumber {
		q.subject = Subject(ctx)
	}
	if schema := c.schemas.Get(q); schema != nil {
		return schema.Value(), nil
	}
	if miss := c.misses.Get(q); miss != nil {
		return Schema{}, miss.Value()
	}
	// The lookup continues if its caller gives up, since other callers may wait for it and the result is cached.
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
	schema, err = c.registry.Schema(ctx, q.id)
	switch {
	case err == nil:
		c.schemas.Set(q, schema, ttlcache.NoTTL)
	case errors.Is(err, ErrNotFound):
		c.misses.Set(q, err, missTime-time.Nanosecond) // ttlcache still serves an entry at the instant it expires
	}
	return schema, err
}

func (c *cached) Register(ctx context.Context, subject string, schema Schema) (ID, error) {
	key := registration{subject, schema.Text}
	if id := c.ids.Get(key); id != nil {
		return id.Value(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	id, err := c.registry.Register(ctx, subject, schema)
	if err == nil {
		c.ids.Set(key, id, ttlcache.NoTTL)
	}
	return id, err
}
