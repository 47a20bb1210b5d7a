package database

import "errors"

// ErrNotMigrated is wrapped beside persistence.ErrIncompatible if a migration would make the schema suit.
var ErrNotMigrated = errors.New(`run "ehs migrate", or turn migration at start on`)
