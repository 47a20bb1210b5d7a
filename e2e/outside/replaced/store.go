package main

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/persistence"
)

// encrypted keeps payloads under AES-GCM, and leaves all else to the Store that it wraps.
type encrypted struct {
	persistence.Store
	aead cipher.AEAD
}

func encrypt(store persistence.Store, key []byte) (persistence.Store, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return encrypted{store, aead}, err
}

func (s encrypted) Add(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	return s.Store.Add(ctx, s.seal(batch))
}

func (s encrypted) Update(ctx context.Context, batch persistence.Batch) ([]uuid.UUID, error) {
	return s.Store.Update(ctx, s.seal(batch))
}

func (s encrypted) Find(ctx context.Context, query persistence.Query) ([]errorstate.Error, error) {
	return s.open(s.Store.Find(ctx, query))
}

func (s encrypted) Lease(ctx context.Context, query persistence.Query, duration time.Duration) ([]errorstate.Error, error) {
	return s.open(s.Store.Lease(ctx, query, duration))
}

func (s encrypted) seal(batch persistence.Batch) persistence.Batch {
	batch.Errors = slices.Clone(batch.Errors) // the caller goes on using its own
	for i := range batch.Errors {
		e := &batch.Errors[i]
		if e.Edited != nil {
			e.Edited = new(*e.Edited)
		}
		for _, value := range payloads(e) {
			*value = s.aead.Seal(nil, nil, *value, e.ID[:])
		}
	}
	return batch
}

func (s encrypted) open(errs []errorstate.Error, err error) ([]errorstate.Error, error) {
	if err != nil {
		return nil, err
	}
	for i := range errs {
		for _, value := range payloads(&errs[i]) {
			*value, err = s.aead.Open([]byte{}, nil, *value, errs[i].ID[:])
			if err != nil {
				return nil, fmt.Errorf("decrypt error %s: %w", errs[i].ID, err)
			}
		}
	}
	return errs, nil
}

// payloads leaves out nil, which is a tombstone or content that was not asked for.
func payloads(e *errorstate.Error) []*[]byte {
	values := []*[]byte{&e.Event.Value}
	if e.Edited != nil {
		values = append(values, &e.Edited.Value)
	}
	return slices.DeleteFunc(values, func(value *[]byte) bool { return *value == nil })
}
