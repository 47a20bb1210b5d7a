package app

import (
	"cmp"
	"fmt"
	"net/url"
)

//go:generate go test -run TestTheManualIsUpToDate -update

// setting declares one setting. Reading the environment, adding up options,
// defaults, checks and the tables in docs/settings.md all follow from it.
type setting struct {
	// name is the variable's, without EHS_. For a goOnly setting it is the field's.
	name string
	// value is the field and its parser.
	value
	// def is the default as a user would write it. <system> stands for the system's name in lower case.
	def string
	// defText describes a default that is not def: one that depends on other settings, or that another package applies.
	defText string
	// check runs after the defaults are applied, whether or not the setting is set.
	check func(checker)
	// help is the description in the manual, in Markdown.
	help string

	// sentTo names, for a credential, the settings that say which server receives it. A later one overrules an earlier one.
	sentTo []string
	// replacedBy names an alternative to this setting. If a later option gives that one, this one is dropped.
	replacedBy string
	// perCluster gives each further cluster a variable EHS_CLUSTER_<NAME>_<name> of its own.
	perCluster bool
	// goOnly marks a field of an option's struct that has no variable.
	goOnly bool

	// option is the function in package ehs that sets the same thing. Default: the section's.
	option string
	// section is the manual's table.
	section string
}

// section is one table of the manual, and what its settings have in common.
type section struct {
	name, option string
	perCluster   bool
}

func (sec section) of(settings []setting) []setting {
	for i := range settings {
		s := &settings[i]
		s.section, s.option, s.perCluster = sec.name, cmp.Or(s.option, sec.option), s.perCluster || sec.perCluster
	}
	return settings
}

// forCluster returns the variant for a further cluster, which has no default of its own.
func (s setting) forCluster(prefix string) setting {
	s.name, s.option, s.def = prefix+s.name, "WithCluster", ""
	if s.replacedBy != "" {
		s.replacedBy = prefix + s.replacedBy
	}
	for i, server := range s.sentTo {
		s.sentTo[i] = prefix + server
	}
	return s
}

// checker collects mistakes under the variable and the option that correct them.
type checker struct {
	name, option string
	errs         *[]error
}

// add reports each error that err joins. It ignores nil.
func (k checker) add(err error) {
	for _, err := range split(err) {
		switch {
		case k.name == "":
			err = fmt.Errorf("%s: %w", k.option, err)
		case k.option == "":
			err = fmt.Errorf("EHS_%s: %w", k.name, err)
		default:
			err = fmt.Errorf("EHS_%s (%s): %w", k.name, k.option, err)
		}
		*k.errs = append(*k.errs, err)
	}
}

func (k checker) require(ok bool, format string, args ...any) {
	if !ok {
		k.add(fmt.Errorf(format, args...))
	}
}

// under returns a checker that reports under another variable, or under the option alone if name is empty.
func (k checker) under(name, option string) checker {
	k.name, k.option = name, option
	return k
}

// split undoes errors.Join.
func split(err error) (all []error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			all = append(all, split(err)...)
		}
	} else if err != nil {
		all = append(all, err)
	}
	return all
}

func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
