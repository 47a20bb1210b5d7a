// Package persistence holds the contracts for storage and locks. The packages
// postgres and sqlite implement them, and storetest checks an implementation.
package persistence

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/errorstate"
)

// Store keeps the errors. It stores and finds; the rules are the caller's.
//
// Methods are called from several goroutines and instances at once. Each is
// atomic, and durable when it returns. Times are kept to the microsecond.
// Callers retry after any error except those named below.
//
// Store gains roles over time, so an implementation must embed a bundled Store
// or Unimplemented. A role never gains a method, and today's features never
// come to need a later role. An error's content passes only through Add, Update,
// Find and Lease, so a wrapper that encrypts it there stays complete.
type Store interface {
	Adder
	Finder
	Updater
	Leaser
	Purger
	Operations
	Documents
	Erasures
	Migrator
	// LockProvider is used unless the service is given another.
	LockProvider

	// Close releases the connections.
	Close() error

	mustEmbedAStoreOrUnimplemented()
}

var (
	// ErrRejected is wrapped when a batch holds an error that can never be
	// stored. Intake then finds that one and sends it to the dead letter topic.
	ErrRejected = errors.New("the store rejects this record")
	// ErrIncompatible is wrapped when the schema does not suit this release. The service then stops.
	ErrIncompatible = errors.New("the database schema does not suit this release")
)

// Batch is a set of changes that are stored together or not at all. Each of
// its parts needs its ID, a group also its CreatedAt, and an audit entry its At.
type Batch struct {
	Errors []errorstate.Error
	Groups []errorstate.Group
	// Audit entries are added, or get their new Detail, except those whose
	// error or group is in the batch and was left out.
	Audit []errorstate.AuditEntry
	// FailedAgain are stored errors whose Resend.Outcome Add sets to failed again.
	// It neither checks nor changes their Version and lease.
	FailedAgain []uuid.UUID
	// Replace makes Update store the errors whole, with their content, and
	// delete what only their earlier form used.
	Replace bool
	// Erasures are added by Update, except those whose error was left out.
	// Of those with one Digest and ErrorID, the first counts.
	Erasures []Erasure
}

// Adder stores new errors.
type Adder interface {
	// Add stores the errors and returns their ids. It leaves out an error whose
	// ID or Keys.Report is taken, or whose Keys.Original is taken by an error
	// that is unresolved or erased, in the store or earlier in the batch.
	// It adds the groups that are missing.
	Add(ctx context.Context, batch Batch) ([]uuid.UUID, error)
	// FindResent returns, for each key, the latest error, by CreatedAt and then ID,
	// with that key that was ever leased. The errors come in any order and without content, and may be Brief.
	FindResent(ctx context.Context, keys ResentKeys) ([]errorstate.Error, error)
}

// ResentKeys lists the ids and the errorstate.Keys to look up.
type ResentKeys struct {
	IDs, Messages, Landings, Contents []uuid.UUID
}

// Finder reads. Each method fails with errors.ErrUnsupported for a field or a comparison that it does not know.
type Finder interface {
	Find(ctx context.Context, query Query) ([]errorstate.Error, error)
	Count(ctx context.Context, query CountQuery) ([]Tally, error)
	FindGroups(ctx context.Context, query Query) ([]errorstate.Group, error)
	FindAudit(ctx context.Context, query Query) ([]errorstate.AuditEntry, error)
}

// Updater changes stored errors.
type Updater interface {
	// Update stores what can change about each error: State, GroupID, MergedFrom, Escalation, OvertakenBy,
	// ClosingReason, DueAt, ResolvedAt, Resend, Setback, TaskID and
	// Keys.Landing. It adds one to Version, ends the lease, and returns the ids.
	// It leaves out an error that is gone, whose Version differs from the stored
	// one, or that was leased again since it got its Lease. Without a Lease, it
	// leaves out one that is under a running lease.
	// A stored outcome of failed again stays, also if the error is replaced.
	// Groups are stored whole, on the same terms, and their ids returned too.
	Update(ctx context.Context, batch Batch) ([]uuid.UUID, error)
}

// Leaser hands each error to one sender at a time.
type Leaser interface {
	// Lease finds errors like Find, but skips those under a running lease.
	// It sets their Lease to a new token, and keeps them from others for the
	// duration, by the database's clock.
	Lease(ctx context.Context, query Query, duration time.Duration) ([]errorstate.Error, error)
}

// Purger deletes.
type Purger interface {
	// Purge deletes the errors that Find would return, with their content, audit
	// entries and erasures, and whatever only they used, except a group that
	// has a ticket or notes, is pinned, or has another merged into it. It returns their number.
	// Like the other two, it may leave out what another transaction holds.
	Purge(ctx context.Context, query Query) (int, error)
	// PurgeAudit deletes the entries that FindAudit would return.
	PurgeAudit(ctx context.Context, query Query) (int, error)
	// PurgeOperations deletes the operations that FindOperations would return, with their items.
	PurgeOperations(ctx context.Context, query Query) (int, error)
}

// Operations keeps bulk actions and their progress.
type Operations interface {
	// SaveOperation stores the change and adds one to the operation's Version,
	// which is 0 for a new one. It reports false instead if the stored Version differs.
	SaveOperation(ctx context.Context, change OperationChange) (bool, error)
	FindOperations(ctx context.Context, query Query) ([]errorstate.Operation, error)
	FindItems(ctx context.Context, query Query) ([]errorstate.Item, error)
}

// OperationChange is an operation, with its items that are new or have a new State.
type OperationChange struct {
	Operation errorstate.Operation
	Items     []errorstate.Item
	Audit     []errorstate.AuditEntry
}

// Documents keeps small named values that all instances share.
type Documents interface {
	// Document returns the named document. One that was never saved has version 0.
	Document(ctx context.Context, name string) (Document, error)
	// SaveDocument stores the value and adds one to the version, and reports
	// false instead if the stored version differs.
	SaveDocument(ctx context.Context, document Document) (bool, error)
}

// Document is a named value.
type Document struct {
	Name    string
	Value   []byte
	Version int64
}

// Erasures lets intake recognise later reports of an erased message.
type Erasures interface {
	// FindErasures returns those with one of the digests, in any order.
	FindErasures(ctx context.Context, digests []uuid.UUID) ([]Erasure, error)
}

// Erasure is one way to recognise the message of an erased error. It holds none of its content.
type Erasure struct {
	Digest, ErrorID uuid.UUID
	// Evidence is opaque to the Store.
	Evidence []byte
}

// Migrator prepares and checks the database.
type Migrator interface {
	// Migrate brings the schema up to date. Several instances may call it at once.
	Migrate(ctx context.Context) error
	// Check returns nil if the database answers and its schema suits this release.
	Check(ctx context.Context) error
}
