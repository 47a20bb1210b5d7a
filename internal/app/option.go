package app

import (
	"fmt"
	"slices"
)

// Option changes a Config. The zero Option changes nothing.
type Option struct{ apply func(*Config) }

// Set returns an option that assigns to the Config as it stands, for a single value.
func Set(assign func(*Config)) Option { return Option{assign} }

// Merge returns an option for a struct or a list. It lets fill assign to an empty Config,
// and takes over only the settings that are not zero or empty there.
func Merge(fill func(*Config)) Option {
	return Option{func(c *Config) {
		later := c.emptyCopy()
		fill(later)
		c.merge(later, setting.isSet)
	}}
}

func (c *Config) apply(options []Option) {
	for _, option := range options {
		if option.apply != nil {
			option.apply(c)
		}
	}
}

// emptyCopy returns a Config with the same clusters, and so the same settings, but no values.
func (c *Config) emptyCopy() *Config {
	empty := &Config{}
	empty.addClustersOf(c)
	return empty
}

// merge takes over the settings that were given in later, an emptyCopy that has been filled.
// If later replaces a server's address, the credentials that were given for the earlier one are dropped.
func (c *Config) merge(later *Config, given func(setting) bool) {
	c.addClustersOf(later)
	ours, theirs := c.settings(), later.settings()
	isGiven, wasSet, differs := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, s := range ours {
		isGiven[s.name], wasSet[s.name] = given(theirs[i]), s.isSet()
		differs[s.name] = isGiven[s.name] && !s.equal(theirs[i].value)
	}
	for i, s := range ours {
		hadServer := false
		server := slices.IndexFunc(s.sentTo, func(name string) bool {
			hadServer = hadServer || wasSet[name]
			return hadServer && differs[name]
		})
		switch {
		case given(theirs[i]):
			s.copyFrom(theirs[i].value)
		case isGiven[s.replacedBy]:
			s.clear()
		case server >= 0 && s.isSet():
			s.clear()
			const warning = "the earlier %s is ignored, because a later option names another server in EHS_%s: give the two together"
			c.Warnings = append(c.Warnings, fmt.Sprintf(warning, s.label(), s.sentTo[server]))
		}
	}
}

func (s setting) label() string {
	if s.goOnly {
		return s.name
	}
	return "EHS_" + s.name
}
