package identity

import (
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// onlyStar escapes what else is special to text.Matches, since a header's name can have any character.
var onlyStar = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `?`, `\?`)

// IsDropped reports whether a header's name fits one of the patterns, whatever its letter case and outer spaces.
func IsDropped(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = strings.TrimSpace(pattern)
		return pattern != "" && text.Matches(onlyStar.Replace(pattern), strings.TrimSpace(name))
	})
}

// DropHeaders returns the record without the headers that fit one of the patterns.
func DropHeaders(record errorstate.Record, patterns []string) errorstate.Record {
	dropped := func(h errorstate.Header) bool { return IsDropped(h.Key, patterns) }
	if slices.ContainsFunc(record.Headers, dropped) {
		record.Headers = slices.DeleteFunc(slices.Clone(record.Headers), dropped)
	}
	return record
}
