package postgres

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/stdlib"
)

// copyFrom runs a COPY in the connection's transaction. Unlike pgx, it sends the rows as one message, which the server
// reads whole before it takes their keys: none of its timeouts would end a COPY whose client stalls between two messages.
func copyFrom(ctx context.Context, pooled *sql.Conn, statement string, rows []byte) error {
	return pooled.Raw(func(driver any) error {
		conn := driver.(*stdlib.Conn).Conn().PgConn()
		if conn.TxStatus() != 'T' { // database/sql rolls back by itself when ctx ends
			return errors.Join(ctx.Err(), sql.ErrTxDone)
		}
		head, err := (&pgproto3.Query{String: statement}).Encode(nil)
		if err != nil {
			return err
		}
		head = binary.BigEndian.AppendUint32(append(head, 'd'), uint32(4+len(rows))) //nolint:gosec // a batch is far smaller
		done, _ := (&pgproto3.CopyDone{}).Encode(nil)
		stop := context.AfterFunc(ctx, func() { _ = conn.Conn().Close() })
		_, err = (&net.Buffers{head, rows, done}).WriteTo(conn.Conn())
		stop()
		var refusal error
		for err == nil {
			var message pgproto3.BackendMessage
			switch message, err = conn.ReceiveMessage(ctx); message := message.(type) {
			case *pgproto3.ErrorResponse:
				refusal = pgconn.ErrorResponseToPgError(message)
			case *pgproto3.ReadyForQuery:
				return refusal
			}
		}
		_ = conn.Conn().Close() // first, so that saying goodbye cannot block
		_ = conn.Close(ctx)
		return err
	})
}
