package app

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// FromEnv returns an option that reads the EHS_ variables among the NAME=value entries. A blank one counts as unset.
func FromEnv(environment func() []string) Option {
	return Option{func(c *Config) { c.readEnv(environment()) }}
}

func (c *Config) readEnv(environment []string) {
	later := c.emptyCopy()
	variables, given := later.variables(), map[string]bool{}
	for _, entry := range slices.Sorted(slices.Values(environment)) {
		variable, typed, _ := strings.Cut(entry, "=")
		name, ours := strings.CutPrefix(strings.ToUpper(strings.TrimSpace(variable)), "EHS_")
		ofCommandLine := slices.Contains([]string{"URL", "USER", "TOKEN", "PASSWORD", "CA"}, strings.TrimSuffix(name, "_FILE"))
		if !ours || ofCommandLine || strings.TrimSpace(typed) == "" {
			continue
		}
		v, known := variables[name]
		if !known {
			// This is no error, because Kubernetes injects names such as EHS_PORT.
			warning := fmt.Sprintf("%s is no setting and is ignored; the nearest is EHS_%s", variable, nearest(name, variables))
			c.Warnings = append(c.Warnings, warning)
		} else if err := v.parse(typed); err != nil {
			c.errs = append(c.errs, fmt.Errorf("%s: %w", variable, err))
		} else {
			given[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if given[name+"_FILE"] {
			c.errs = append(c.errs, fmt.Errorf("EHS_%[1]s and EHS_%[1]s_FILE: set only one of them", name))
		}
	}
	for _, name := range later.listedClusters {
		later.OtherCluster(name)
	}
	// Unlike an option's field, a variable can be given as false or 0.
	c.merge(later, func(s setting) bool { return given[s.name] || given[s.name+"_FILE"] })
}

// variables returns the value behind each variable's name, without EHS_.
func (c *Config) variables() map[string]value {
	all := map[string]value{}
	for _, s := range c.settings() {
		if !s.goOnly {
			all[s.name] = s.value
		}
		if s.file != nil {
			all[s.name+"_FILE"] = verbatim(s.file)
		}
	}
	return all
}

func nearest(name string, variables map[string]value) string {
	return slices.MinFunc(slices.Sorted(maps.Keys(variables)), func(a, b string) int { return distance(name, a) - distance(name, b) })
}

// distance counts the letters to insert and delete to turn a into b, so that a left-out word is near too.
// Deleting counts twice, since people shorten a name more often than they add to it.
func distance(a, b string) int {
	common := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			above := common[j+1]
			common[j+1] = max(above, common[j])
			if a[i] == b[j] {
				common[j+1] = diagonal + 1
			}
			diagonal = above
		}
	}
	return 2*len(a) + len(b) - 3*common[len(b)]
}
