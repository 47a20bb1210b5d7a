package persistence

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
)

// Unimplemented is the Store to embed in one written from scratch, so that it
// still compiles when Store gains a method. Its methods fail with errors.ErrUnsupported.
type Unimplemented struct{}

var _ Store = Unimplemented{}

func missing(method string) error {
	return fmt.Errorf("the Store does not implement %s: %w", method, errors.ErrUnsupported)
}

func (Unimplemented) mustEmbedAStoreOrUnimplemented() {}

// Add fails.
func (Unimplemented) Add(context.Context, Batch) ([]uuid.UUID, error) { return nil, missing("Add") }

// FindResent fails.
func (Unimplemented) FindResent(context.Context, ResentKeys) ([]errorstate.Error, error) {
	return nil, missing("FindResent")
}

// Find fails.
func (Unimplemented) Find(context.Context, Query) ([]errorstate.Error, error) {
	return nil, missing("Find")
}

// Count fails.
func (Unimplemented) Count(context.Context, CountQuery) ([]Tally, error) {
	return nil, missing("Count")
}

// FindGroups fails.
func (Unimplemented) FindGroups(context.Context, Query) ([]errorstate.Group, error) {
	return nil, missing("FindGroups")
}

// FindAudit fails.
func (Unimplemented) FindAudit(context.Context, Query) ([]errorstate.AuditEntry, error) {
	return nil, missing("FindAudit")
}

// Update fails.
func (Unimplemented) Update(context.Context, Batch) ([]uuid.UUID, error) {
	return nil, missing("Update")
}

// Lease fails.
func (Unimplemented) Lease(context.Context, Query, time.Duration) ([]errorstate.Error, error) {
	return nil, missing("Lease")
}

// Purge fails.
func (Unimplemented) Purge(context.Context, Query) (int, error) { return 0, missing("Purge") }

// PurgeAudit fails.
func (Unimplemented) PurgeAudit(context.Context, Query) (int, error) { return 0, missing("PurgeAudit") }

// PurgeOperations fails.
func (Unimplemented) PurgeOperations(context.Context, Query) (int, error) {
	return 0, missing("PurgeOperations")
}

// SaveOperation fails.
func (Unimplemented) SaveOperation(context.Context, OperationChange) (bool, error) {
	return false, missing("SaveOperation")
}

// FindOperations fails.
func (Unimplemented) FindOperations(context.Context, Query) ([]errorstate.Operation, error) {
	return nil, missing("FindOperations")
}

// FindItems fails.
func (Unimplemented) FindItems(context.Context, Query) ([]errorstate.Item, error) {
	return nil, missing("FindItems")
}

// Document fails.
func (Unimplemented) Document(context.Context, string) (Document, error) {
	return Document{}, missing("Document")
}

// SaveDocument fails.
func (Unimplemented) SaveDocument(context.Context, Document) (bool, error) {
	return false, missing("SaveDocument")
}

// FindErasures fails.
func (Unimplemented) FindErasures(context.Context, []uuid.UUID) ([]Erasure, error) {
	return nil, missing("FindErasures")
}

// Migrate fails.
func (Unimplemented) Migrate(context.Context) error { return missing("Migrate") }

// Check fails.
func (Unimplemented) Check(context.Context) error { return missing("Check") }

// Acquire fails.
func (Unimplemented) Acquire(context.Context, Lock) (bool, error) { return false, missing("Acquire") }

// Release fails.
func (Unimplemented) Release(context.Context, Lock) error { return missing("Release") }

// Close has nothing to release.
func (Unimplemented) Close() error { return nil }
