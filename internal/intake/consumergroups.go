package intake

import (
	"context"
	"sync"

	"github.com/google/uuid"
	"github.com/jellydator/ttlcache/v3"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
)

// firstGroupCache remembers which consumer group of a service reported first. Its zero value is ready for use.
type firstGroupCache struct {
	once  sync.Once
	cache *ttlcache.Cache[string, string]
}

func (c *firstGroupCache) byService() *ttlcache.Cache[string, string] {
	const maxServices = 8192
	c.once.Do(func() { c.cache = ttlcache.New(ttlcache.WithCapacity[string, string](maxServices)) })
	return c.cache
}

// originalKey keeps apart the failures of two consumer groups that report under one service name.
// The group that reported first has the service's own keys, which also match its reports that name no group.
func (in *Intake) originalKey(ctx context.Context, e errorstate.Error) (uuid.UUID, error) {
	service, group := e.Failure.Service, e.Failure.ConsumerGroup
	if service == "" || group == "" || e.Keys.Original == uuid.Nil {
		return e.Keys.Original, nil
	}
	cache := in.firstGroups.byService()
	known := cache.Get(service)
	if known == nil {
		first, err := firstName(ctx, in.Store, "first-consumer-group "+service, group)
		if err != nil {
			return uuid.Nil, err
		}
		known = cache.Set(service, first, ttlcache.NoTTL)
	}
	if group == known.Value() {
		return e.Keys.Original, nil
	}
	return identity.InGroup(e.Keys.Original, group), nil
}
