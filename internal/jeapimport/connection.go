package jeapimport

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/internal/text"
)

// Database says where jEAP's tables are. Each field that is set replaces what the URL says.
type Database struct{ URL, URLFile, User, Password, PasswordFile, Schema string }

func (d Database) parse() (config *pgx.ConnConfig, schema string, err error) {
	const what = "the URL of jEAP's database"
	url, err := text.ReadSecret(d.URL, d.URLFile)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", what, err)
	}
	if !database.IsPostgresURL(url) {
		return nil, "", fmt.Errorf("%s: write postgres://user@host:5432/database or jdbc:postgresql://host:5432/database", what)
	}
	password, err := text.ReadSecret(d.Password, d.PasswordFile)
	if err != nil {
		return nil, "", fmt.Errorf("the password of jEAP's database: %w", err)
	}
	address, err := database.ParsePostgresURL(url, strings.TrimSpace(d.User), password)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", what, err)
	}
	// Queries name their schema, and PgBouncer would refuse a search path.
	onPath, _, _ := strings.Cut(address.RuntimeParams["search_path"], ",")
	delete(address.RuntimeParams, "search_path")
	address.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // no named statements, for PgBouncer
	return address.ConnConfig, strings.Trim(cmp.Or(d.Schema, address.Schema, onPath), ` "`), nil
}
