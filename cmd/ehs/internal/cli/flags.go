package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
)

// flags is a command's arguments, and what they say.
type flags struct {
	set  *flag.FlagSet
	args []string

	// filter holds the ids among the arguments too, as the filter id.
	filter                    url.Values
	url, sort, format, output string
	json, dryRun, wait, all   bool
	limit                     int
	timeout                   time.Duration
	terms                     operator.Terms
}

func newFlags(args []string) *flags {
	f := &flags{set: flag.NewFlagSet("", flag.ContinueOnError), args: args, filter: url.Values{}, limit: operator.DefaultPage}
	f.set.SetOutput(io.Discard)
	f.text(&f.url, "url", "The service's address. Default: EHS_URL.")
	f.value("timeout", "Gives up after this time, such as 10m.", func(v string) (err error) {
		f.timeout, err = text.Duration(v)
		return err
	})
	return f
}

func (f *flags) forProblems() {
	f.forList("priority, unresolved, service, firstSeen or lastSeen")
	f.filterBy("state", "state", "Problems with an error in these states. Default: unresolved.")
	f.filterBy("service", "service", "The failing service.")
	f.filterBy("team", "team", "The team that owns the service.")
	f.filterBy("mark", "mark", "new, regressed or growing.")
}

func (f *flags) forErrors() {
	f.forList("failedAt, createdAt, service, code, type, topic or state")
	f.errorFilters()
}

func (f *flags) forList(orders string) {
	f.set.BoolVar(&f.json, "json", false, "Prints a line of JSON for each.")
	f.text(&f.sort, "sort", orders+"; a minus before it reverses.")
	f.value("limit", fmt.Sprintf("The most to list, or 0 for all. Default: %d.", f.limit), func(v string) (err error) {
		f.limit, err = text.Count(v)
		return err
	})
}

func (f *flags) forShow() {
	f.set.BoolVar(&f.json, "json", false, "Prints JSON.")
	f.set.BoolVar(&f.wait, "wait", false, "Follows the operation to its end, and exits with its result.")
}

func (f *flags) forAction() {
	f.forShow()
	f.set.BoolVar(&f.dryRun, "dry-run", false, "Says what would be done, and changes no error.")
	f.set.BoolVar(&f.all, "all", false, "Allows acting on every error, without a filter.")
	f.text(&f.terms.Reason, "reason", "Why, for the audit trail.")
	f.number(&f.terms.Rate, "rate", "The most errors a second, or 0 for no limit.")
	f.errorFilters()
}

func (f *flags) forResend() {
	f.forAction()
	f.terms.Guarded = f.set.Bool("guarded", true, "Sends in waves, and halts if one fails. --guarded=false turns that off.")
	f.terms.IncludeOvertaken = f.set.Bool("include-overtaken", false, "Also sends what may undo a newer message.")
	f.number(&f.terms.Tolerance, "tolerance", "The percentage of a wave that may fail again.")
}

func (f *flags) forExport() {
	f.text(&f.output, "output", "The file to write. It appears only if the export is complete. Default: standard output.")
	f.text(&f.format, "format", "ndjson, csv or xlsx. Default: the extension of --output, or ndjson.")
	f.text(&f.sort, "sort", "As for ehs errors. Default: the oldest first.")
	f.errorFilters()
}

func (f *flags) errorFilters() {
	for _, p := range operator.Parameters() {
		// An action's --reason comes first. The filter of that name finds only closed errors, which no action here applies to.
		if f.set.Lookup(p.Name) == nil {
			f.filterBy(p.Name, p.Name, p.Description)
		}
	}
	f.filterBy("problem", "group", "The same as --group.")
}

func (f *flags) filterBy(name, parameter, usage string) {
	f.value(name, usage, func(v string) error { f.filter.Add(parameter, v); return nil })
}

func (f *flags) text(into *string, name, usage string) {
	f.value(name, usage, func(v string) error { *into = v; return nil })
}

func (f *flags) number(into **int, name, usage string) {
	f.value(name, usage, func(v string) error {
		n, err := text.Count(v)
		*into = &n
		return err
	})
}

// value declares a flag that refuses what an unset shell variable leaves behind: nothing or, without quotes, the next flag.
func (f *flags) value(name, usage string, set func(string) error) {
	f.set.Func(name, usage, func(v string) error {
		isFlag := strings.HasPrefix(v, "--") || strings.HasPrefix(v, "-") && (v == "-h" || f.isBool(v[1:]))
		switch {
		case strings.TrimSpace(v) == "":
			return errors.New("it is empty, perhaps from an unset variable")
		case isFlag && slices.Contains(f.args, v):
			return fmt.Errorf("its value is missing; if this is the value, write --%s=%s", name, v)
		}
		return set(v)
	})
}

func (f *flags) isBool(name string) bool {
	declared := f.set.Lookup(name)
	return declared != nil && declared.DefValue != ""
}

// parse takes flags before, between and after the ids.
func (f *flags) parse() error {
	for rest := f.args; len(rest) > 0; rest = f.set.Args()[1:] {
		if err := f.set.Parse(rest); err != nil || f.set.NArg() == 0 {
			return text.HideSecretsIn(err)
		}
		ids := text.List(f.set.Arg(0))
		if len(ids) == 0 {
			return errors.New("an id is empty, perhaps from an unset variable")
		}
		for _, id := range ids {
			if uuid.Validate(id) != nil {
				return text.HideSecretsIn(fmt.Errorf("%q is neither a flag nor a whole id", text.Name(id)))
			}
		}
		f.filter["id"] = append(f.filter["id"], ids...)
	}
	return nil
}

// ids returns the distinct ids among the arguments.
func (f *flags) ids() (ids []uuid.UUID) {
	for _, typed := range f.filter["id"] {
		if id, err := uuid.Parse(strings.TrimSpace(typed)); err == nil && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (f *flags) help() string {
	var lines strings.Builder
	f.set.VisitAll(func(declared *flag.Flag) { fmt.Fprintf(&lines, "  --%-18s %s\n", declared.Name, declared.Usage) })
	return lines.String()
}
