package jeapimport

import (
	"cmp"
	"context"
	"encoding/binary"
	"strings"
	"time"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

const selectAudit = `
SELECT a.id, coalesce(a.error_id, ` + noID + `) AS error_id, coalesce(e.error_event_metadata_publisher_service, '') AS service,
	coalesce(a.action, '') AS action, a.created, a.user_auth_context AS context, a.user_subject AS subject,
	coalesce(a.user_ext_id, '') AS ext_id, coalesce(a.user_given_name, '') AS given_name,
	coalesce(a.user_family_name, '') AS family_name
FROM {audit_log} a LEFT JOIN {error} e ON e.id = a.error_id`

type auditRow struct {
	ID, ErrorID     uuid.UUID
	Service, Action string
	Created         time.Time
	es.Identity
}

var actions = map[string]es.Action{"RESEND_CAUSING_EVENT": es.ActionResend, "DELETE_ERROR": es.ActionClose}

func (r auditRow) toEntry() es.AuditEntry {
	return es.AuditEntry{
		ID: r.orderedID(), ErrorID: r.ErrorID, Service: text.Name(r.Service), At: r.Created, Identity: r.Identity,
		Action: cmp.Or(actions[r.Action], es.Action(text.Name(r.Action))),
		User:   text.Name(cmp.Or(strings.TrimSpace(r.GivenName+" "+r.FamilyName), r.Subject)),
	}
}

// orderedID is a version 7 UUID of the entry's time and the second half of jEAP's random id, because ids order the trail.
func (r auditRow) orderedID() uuid.UUID {
	id, fraction := r.ID, int64(r.Created.Nanosecond()%1e6>>8)
	binary.BigEndian.PutUint64(id[:], uint64(r.Created.UnixMilli()<<16|7<<12|fraction)) //nolint:gosec // a time since 1970
	return id
}

func (r *run) copyAudit(ctx context.Context, rows []auditRow) error {
	_, err := r.Store.Add(ctx, p.Batch{Audit: mapped(rows, auditRow.toEntry)})
	return err
}
