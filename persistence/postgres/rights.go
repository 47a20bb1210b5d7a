package postgres

import (
	"errors"
	"fmt"

	"gorm.io/gorm"
)

const rightsQuery = `
WITH target AS (SELECT oid FROM pg_namespace WHERE nspname = coalesce(nullif(@schema, ''), current_schema())),
tables AS (
	SELECT oid, relname, relowner FROM pg_class
	WHERE relnamespace IN (SELECT oid FROM target) AND relkind = 'r' AND starts_with(relname, 'ehs_'))
SELECT current_setting('transaction_read_only') = 'on' AS read_only,
	coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM target),
		@schema <> '' AND has_database_privilege(current_database(), 'CREATE')) AS may_create,
	(SELECT coalesce(min(relname::text), '') FROM tables WHERE NOT pg_has_role(relowner, 'USAGE')) AS not_owned,
	(SELECT coalesce(min(relname::text), '') FROM tables, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege
		WHERE relname <> 'ehs_migrations' AND NOT has_table_privilege(oid, privilege)) AS not_writable`

// checkRights asks the catalog, since a trial would lock the tables of running instances.
func checkRights(db *gorm.DB, schema string, toMigrate bool) error {
	var found struct {
		ReadOnly, MayCreate   bool
		NotOwned, NotWritable string
	}
	switch err := db.Raw(rightsQuery, map[string]any{"schema": schema}).Scan(&found).Error; {
	case err != nil:
		return err
	case found.ReadOnly:
		return errors.New("the database is read-only: name the primary in EHS_DATABASE_URL")
	case toMigrate && !found.MayCreate:
		return errors.New("the user may not create the tables: make it the database's owner, " +
			"or name a schema of its own in EHS_DATABASE_SCHEMA")
	case toMigrate && found.NotOwned != "":
		return fmt.Errorf(`the user may not migrate %s: make it the tables' owner, or run "ehs migrate" as their owner`, found.NotOwned)
	case found.NotWritable != "":
		return fmt.Errorf("the user lacks a right to %s: grant it SELECT, INSERT, UPDATE and DELETE on the tables", found.NotWritable)
	}
	return nil
}
