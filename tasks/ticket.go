package tasks

import (
	"context"
	"time"

	"github.com/google/uuid"
)

// Tracker creates a group's ticket when an operator asks for one.
type Tracker interface {
	// CreateTicket returns the ticket's number. If a ticket with this ID exists, it
	// returns that one's. It is called outside any transaction, with a deadline that
	// it must honour. Operators see its error. Unless that is a Refusal, the
	// ticket may exist, and is not asked for again within two minutes.
	CreateTicket(ctx context.Context, ticket Ticket) (number string, err error)
}

// Linker is a Tracker that provides the default URL of its tickets.
type Linker interface {
	// TicketURL returns a URL that holds {ticket}, or "".
	TicketURL() string
}

// Ticket describes a group. Its strings are plain text that comes from the service's report. Escape them for any markup.
type Ticket struct {
	// ID is the same on every try. It is GroupID, unless the group has had a ticket created before.
	ID      uuid.UUID
	GroupID uuid.UUID
	System  string
	// Service is the service that failed.
	Service, MessageType, Code, Message string
	// Team is the service's owner, and Project the key of the project that the ticket belongs in, if a rule names them.
	Team, Project string
	// Errors counts the group's stored errors.
	Errors int64
	// URL is the group's page.
	URL string
	// CreatedAt is when the group was created.
	CreatedAt time.Time
}
