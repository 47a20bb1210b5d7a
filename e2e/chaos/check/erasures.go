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

// followErasures looks for what is left of the erased messages. Another's erased error also shows as a failure that is not stored.
func (j judge) followErasures() {
	j.Erased = len(j.erased)
	for table, n := range j.private {
		j.find(NotErased, "%d rows of %s hold erased content", n, table)
	}
	spare := 0 // failures of erased messages, less the erased errors
	for at, r := range j.records {
		erasedAt, erased := j.erased[r.Number]
		if !erased {
			continue
		}
		spare += len(j.calls[at])
		if r.At.After(erasedAt) {
			j.find(NotErased, "message %d was resent to %s, %s after its erasure", r.Number, at, r.At.Sub(erasedAt).Round(time.Millisecond))
		}
	}
	for _, r := range j.rows {
		if r.erased {
			spare--
		}
	}
	if spare < 0 {
		j.find(Lost, "%d more errors are erased than the erased messages can have had", -spare)
	}
}
