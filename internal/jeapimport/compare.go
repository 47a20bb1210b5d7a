package jeapimport

import (
	"context"
	"errors"

	"github.com/google/uuid"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

// count is how many of something jEAP has, and how many of those are here.
type count struct{ theirs, ours int }

func (c *count) add(there, here bool) {
	if !there {
		return
	}
	c.theirs++
	if here {
		c.ours++
	}
}

type counts struct{ errors, resolved, pending, tasks, groups, audit count }

// compare looks each of jEAP's rows up again, because the Store may hold other rows too.
func (r *run) compare(ctx context.Context) error {
	var c counts
	for _, step := range []func(context.Context, *counts) error{r.countErrors, r.countGroups, r.countAudit} {
		if err := step(ctx, &c); err != nil {
			return err
		}
	}
	var differs error
	r.printf("\n%-16s %10s %10s", "", "in jEAP", "here")
	for _, line := range []struct {
		name string
		count
	}{
		{"errors", c.errors}, {"resolved errors", c.resolved}, {"pending resends", c.pending},
		{"task ids", c.tasks}, {"groups", c.groups}, {"audit entries", c.audit},
	} {
		r.printf("%-16s %10d %10d", line.name, line.theirs, line.ours)
		if line.ours != line.theirs {
			differs = errors.New("the counts differ: stop the instances that use this database, and run the import again")
		}
	}
	return differs
}

func (r *run) countErrors(ctx context.Context, c *counts) error {
	type row struct {
		ID            uuid.UUID
		State         es.State
		Pending, Task bool
	}
	const query = `SELECT id, state, r.error_id IS NOT NULL AS pending, manual_task_id IS NOT NULL AS task FROM {error} e
		LEFT JOIN (SELECT DISTINCT error_id FROM {scheduled_resend} r WHERE ` + pendingResend + `) r ON r.error_id = id`
	return stream(ctx, r.source, query, func(ctx context.Context, rows []row) error {
		stored, err := r.findErrors(ctx, mapped(rows, func(r row) uuid.UUID { return r.ID }))
		for _, theirs := range rows {
			ours, found := stored[theirs.ID]
			c.errors.add(true, found)
			c.resolved.add(!theirs.State.Unresolved(), found && !ours.State.Unresolved())
			// A resend that this service has sent since the import counts too.
			scheduledOrSent := found && (ours.State != theirs.State || !ours.DueAt.IsZero())
			c.pending.add(theirs.Pending && theirs.State == es.TemporaryRetryPending, scheduledOrSent)
			c.tasks.add(theirs.Task, ours.TaskID != uuid.Nil)
		}
		return err
	})
}

// countGroups counts those with an error, a ticket or notes.
func (r *run) countGroups(ctx context.Context, c *counts) error {
	type row struct{ ID, Member uuid.UUID }
	return stream(ctx, r.source, `SELECT g.id, coalesce(e.id, g.id) AS member FROM {error_group} g
		LEFT JOIN (SELECT DISTINCT ON (error_group_id) error_group_id, id FROM {error} e) e ON e.error_group_id = g.id
		WHERE e.id IS NOT NULL OR btrim(ticket_number) <> '' OR free_text <> ''`, func(ctx context.Context, rows []row) error {
		groups, errGroups := r.findGroups(ctx, mapped(rows, func(r row) uuid.UUID { return r.ID }))
		members, err := r.findErrors(ctx, mapped(rows, func(r row) uuid.UUID { return r.Member }))
		for _, theirs := range rows {
			_, found := groups[theirs.ID]
			c.groups.add(found || !members[theirs.Member].Erased, found) // a group is deleted when its errors are erased
		}
		return errors.Join(errGroups, err)
	})
}

func (r *run) countAudit(ctx context.Context, c *counts) error {
	return stream(ctx, r.source, selectAudit, func(ctx context.Context, rows []auditRow) error {
		found, err := r.Store.FindAudit(ctx, p.Query{Filter: p.Filter{p.Is(p.ID, mapped(rows, auditRow.orderedID)...)}})
		c.audit = count{c.audit.theirs + len(rows), c.audit.ours + len(found)}
		return err
	})
}
