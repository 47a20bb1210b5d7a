package intake

import (
	"context"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/identity"
)

// originalKey keeps apart the failures of two consumer groups that report under one service name.
// The group that reported first has the service's own keys, which also match its reports that name no group.
func (in *Intake) originalKey(ctx context.Context, e errorstate.Error) (uuid.UUID, error) {
	service, group := e.Failure.Service, e.Failure.ConsumerGroup
	if service == "" || group == "" || e.Keys.Original == uuid.Nil {
		return e.Keys.Original, nil
	}
	first, known := in.firstGroups.Get(service)
	if !known {
		var err error
		first, err = database.ChangeDocument(ctx, in.Store, "first-consumer-group "+service, func(first *string) (bool, error) {
			if *first != "" {
				return false, nil
			}
			*first = group
			return true, nil
		})
		if err != nil {
			return uuid.Nil, err
		}
		in.firstGroups.Put(service, first, 4<<10)
	}
	if group == first {
		return e.Keys.Original, nil
	}
	return identity.InGroup(e.Keys.Original, group), nil
}
