package check

import (
	"context"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ehs/ehs/e2e/chaos/journal"
)

// findPrivate counts the rows of each table that hold journal.Private, as text or as bytes.
func (e *evidence) findPrivate(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, "SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema()")
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	for _, table := range tables {
		var n int
		query := "SELECT count(*) FROM " + table + " t WHERE t::text ~ $1"
		if err := conn.QueryRow(ctx, query, journal.Private+"|"+hex.EncodeToString([]byte(journal.Private))).Scan(&n); err != nil {
			return fmt.Errorf("search %s: %w", table, err)
		}
		if n > 0 {
			e.private[table] = n
		}
	}
	return nil
}

// checkErasures looks for what is left of the erased messages. An error that was erased by mistake is also reported as lost.
func (c checker) checkErasures() {
	c.Erased = len(c.erased)
	for table, n := range c.private {
		c.report(NotErased, "%d rows of %s hold erased content", n, table)
	}
	spare := 0 // failures of erased messages, less the erased errors
	for at, r := range c.records {
		erasedAt, erased := c.erased[r.Number]
		if !erased {
			continue
		}
		spare += len(c.calls[at])
		if r.At.After(erasedAt) {
			c.report(NotErased, "message %d was resent to %s, %s after its erasure", r.Number, at,
				r.At.Sub(erasedAt).Round(time.Millisecond))
		}
	}
	for _, r := range c.rows {
		if r.erased {
			spare--
		}
	}
	if spare < 0 {
		c.report(Lost, "%d more errors are erased than the erased messages can have had", -spare)
	}
}
