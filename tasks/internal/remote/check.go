package remote

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/ehs/ehs/internal/text"
)

// Check collects what is wrong with a Config.
type Check struct{ problems []error }

// That records the advice as a problem of the named field, unless ok is true.
func (c *Check) That(ok bool, name, advice string, args ...any) {
	if !ok {
		c.problems = append(c.problems, &text.FieldError{Name: name, Advice: fmt.Sprintf(advice, args...)})
	}
}

// Secret returns the current value of a field that can also be given as a file, and whether it could be read.
func (c *Check) Secret(name, value, file string) (string, bool) {
	value, err := text.ReadSecret(value, file)
	c.That(err == nil, name+"File", "%v", err)
	return value, err == nil
}

// BaseURL returns a URL that paths can be added to. It is empty if the field is wrong.
func (c *Check) BaseURL(name, value string) *url.URL {
	base, ok := WebURL(value)
	ok = ok && base.User == nil
	if !ok {
		base = &url.URL{}
	}
	c.That(ok, name, "write it as https://host/path, without a user")
	base.RawQuery, base.Fragment, base.Path = "", "", strings.TrimRight(base.Path, "/")
	return base
}

// Err returns every problem, or nil.
func (c *Check) Err() error { return errors.Join(c.problems...) }

// WebURL reads an http or https URL.
func WebURL(s string) (*url.URL, bool) {
	u, err := url.Parse(strings.TrimSpace(s))
	// A password that starts with /, ? or # leaves its user as a host without a port.
	return u, err == nil && u.Hostname() != "" && !strings.HasSuffix(u.Host, ":") && (u.Scheme == "http" || u.Scheme == "https")
}
