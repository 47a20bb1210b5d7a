package jeapimport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// source is one read-only snapshot of jEAP's database.
type source struct {
	conn   *pgx.Conn
	schema string
	// columns holds what exists, as table.column.
	columns []string
}

// newerColumns are the columns that a database may be too old to have, with their types.
var newerColumns = map[string]map[string]string{
	"error": {
		"closing_reason": "text", "error_group_id": "uuid", "error_event_data_stack_trace_hash": "text",
		"original_trace_context_trace_id": "bigint", "original_trace_context_trace_id_high": "bigint",
		"original_trace_context_span_id": "bigint", "original_trace_context_trace_id_string": "text",
		"original_trace_context_sampled": "boolean",
	},
	"causing_event":  {"message_cluster_name": "text"},
	"message_header": {"id": "bigint", "causing_event_id": "uuid", "header_name": "text", "header_value": "bytea"},
	"audit_log": {
		"id": "uuid", "error_id": "uuid", "action": "text", "created": "timestamptz",
		"user_auth_context": "text", "user_subject": "text", "user_ext_id": "text", "user_given_name": "text", "user_family_name": "text",
	},
	"error_group": {
		"id": "uuid", "error_publisher": "text", "event_name": "text", "error_code": "text", "error_stack_trace_hash": "text",
		"error_message": "text", "ticket_number": "text", "free_text": "text", "created": "timestamptz",
	},
}

func open(ctx context.Context, database Database) (*source, error) {
	config, schema, err := database.parse()
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect to jEAP's database: %w", err)
	}
	s := &source{conn: conn}
	if err := s.begin(ctx, schema); err != nil {
		_ = conn.Close(ctx)
		return nil, fmt.Errorf("jEAP's database: %w", err)
	}
	return s, nil
}

func (s *source) begin(ctx context.Context, wanted string) error {
	// The timeouts are off, because a query stays open while its rows are stored.
	_, err := s.conn.Exec(ctx, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
		SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL row_security = off`)
	if err != nil {
		return err
	}
	found, err := s.texts(ctx, `SELECT schemaname::text FROM pg_tables WHERE tablename IN ('error', 'causing_event')
		GROUP BY 1 HAVING count(*) = 2 ORDER BY 1`)
	if err != nil {
		return err
	}
	s.schema, err = chooseSchema(found, wanted)
	if err != nil {
		return err
	}
	// Unlike information_schema, the catalog also lists columns that the user may not read.
	// Reading those must fail, and not look like an old version that lacks them.
	s.columns, err = s.texts(ctx, `SELECT relname || '.' || attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND NOT attisdropped`, s.schema)
	return err
}

func chooseSchema(found []string, wanted string) (string, error) {
	i := slices.IndexFunc(found, func(name string) bool { return name == wanted || name == strings.ToLower(wanted) })
	switch {
	case i >= 0:
		return found[i], nil
	case len(found) == 0:
		return "", errors.New("no schema has the tables error and causing_event: check the database's name")
	case len(found) == 1 && wanted == "":
		return found[0], nil
	}
	return "", fmt.Errorf("name the schema with jEAP's tables, which is one of: %s", strings.Join(found, ", "))
}

var tableNames = regexp.MustCompile(`\{\w+\}`)

func (s *source) table(name string) string {
	var missing []string
	for _, column := range slices.Sorted(maps.Keys(newerColumns[name])) {
		if !slices.Contains(s.columns, name+"."+column) {
			missing = append(missing, fmt.Sprintf("NULL::%s AS %s", newerColumns[name][column], column))
		}
	}
	if slices.Contains(s.columns, name+".id") || len(missing) == 0 {
		return fmt.Sprintf("(SELECT %s FROM %s)", strings.Join(append(missing, "*"), ", "), pgx.Identifier{s.schema, name}.Sanitize())
	}
	return fmt.Sprintf("(SELECT %s WHERE false)", strings.Join(missing, ", "))
}

func (s *source) texts(ctx context.Context, sql string, args ...any) ([]string, error) {
	rows, _ := s.conn.Query(ctx, sql, args...) // CollectRows returns its error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// A batch ends at whichever limit it reaches first.
const (
	batchRows  = 500
	batchBytes = 8 << 20
)

// stream hands the rows to take in batches. Row's fields are the columns, by name.
// In the SQL, {table} stands for that table as the newest version has it.
func stream[Row any](ctx context.Context, s *source, sql string, take func(context.Context, []Row) error) error {
	sql = tableNames.ReplaceAllStringFunc(sql, func(name string) string { return s.table(strings.Trim(name, "{}")) })
	ctx, cancel := context.WithCancel(ctx)
	rows, _ := s.conn.Query(ctx, sql) // rows.Err returns its error
	defer rows.Close()
	defer cancel() // first, or Close would read all that is left
	var batch []Row
	for size := 0; rows.Next(); {
		row, err := pgx.RowToStructByName[Row](rows)
		if err != nil {
			return fmt.Errorf("read jEAP's database: %w", err)
		}
		for _, value := range rows.RawValues() {
			size += len(value)
		}
		batch = append(batch, row)
		if len(batch) == batchRows || size >= batchBytes {
			if err := take(ctx, batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	if err := rows.Err(); err != nil {
		return fmt.Errorf("read jEAP's database: %w", err)
	}
	if len(batch) == 0 {
		return nil
	}
	return take(ctx, batch)
}
