package text

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"strings"
)

// ReadSecret returns the present content of file, without its final line break, or value if no file is named.
func ReadSecret(value, file string) (string, error) {
	if file == "" {
		return value, nil
	}
	content, err := os.ReadFile(file) //nolint:gosec // the operator names the file
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		// If there is no such file, the path may be the secret itself, so the error must not quote it.
		if _, missing := os.Lstat(file); missing != nil {
			err = fmt.Errorf("its file cannot be read (%w): give the path of a file that holds the value", failed.Err)
		}
	}
	return strings.TrimRight(string(content), "\r\n"), err
}

const (
	hidden = "***"
	// minSecretLength keeps a secret of a few letters from being found inside words.
	minSecretLength = 4
)

var (
	quotation = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"`)
	// credential finds user:password@, a URL's query, and assignments such as password=.
	credential = regexp.MustCompile(`(?i):.*@|://.*\?|(password|pwd|secret|token)\w*\s*=`)
)

// HideSecrets returns the text without the secrets, and without any quotation that seems to hold a credential.
func HideSecrets(text string, secrets ...string) string {
	for _, secret := range secrets {
		if len(secret) >= minSecretLength {
			text = strings.NewReplacer(secret, hidden, url.QueryEscape(secret), hidden).Replace(text)
		}
	}
	return quotation.ReplaceAllStringFunc(text, func(quoted string) string {
		if credential.MatchString(quoted) {
			return `"` + hidden + `"`
		}
		return quoted
	})
}

// HideSecretsIn is HideSecrets for an error, which may be nil. errors.Is and errors.As still find its causes.
func HideSecretsIn(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	return &hiddenError{HideSecrets(err.Error(), secrets...), err}
}

type hiddenError struct {
	text  string
	cause error
}

func (e *hiddenError) Error() string { return e.text }
func (e *hiddenError) Unwrap() error { return e.cause }
