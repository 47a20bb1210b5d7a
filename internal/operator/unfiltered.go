package operator

import (
	"cmp"
	"net/url"
	"strings"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/internal/text"
)

// RequireFilter refuses an operation on every error, which a script's unset variable can cause, unless all says true.
func (o Operator) RequireFilter(name es.Action, values url.Values, all string) error {
	wanted, err := input.Bool(cmp.Or(strings.TrimSpace(all), "false"))
	if err != nil {
		return invalid("The parameter all: %s.", text.Name(err.Error()))
	}
	for parameter, given := range values {
		if strings.TrimSpace(strings.Join(given, "")) == "" {
			return invalid("The filter %s is empty. Give it a value, or leave it out.", text.Name(parameter))
		}
	}
	f, err := o.parseFilter(values, o.Now())
	switch {
	case err != nil || len(f.words) > 0:
		return err
	case strings.EqualFold(strings.TrimSpace(string(name)), string(es.ActionErase)):
		return invalid("Erasing needs a filter, even with all=true.")
	case !wanted:
		return invalid("No filter narrows this operation, so it would apply to every error. Give a filter in the URL, or all=true.")
	}
	return nil
}
