package database

import "strings"

// SQLitePath returns what follows a URL's scheme, and whether that scheme is sqlite.
func SQLitePath(location string) (path string, isSQLite bool) {
	scheme, path, _ := strings.Cut(strings.TrimSpace(location), ":")
	return strings.TrimPrefix(path, "//"), strings.EqualFold(scheme, "sqlite")
}
