// Package secret reads credentials that may be rotated on disk.
package secret

import (
	"os"
	"strings"
)

// Read returns the present content of file, without its final line break, or value if no file is named.
func Read(value, file string) (string, error) {
	if file == "" {
		return value, nil
	}
	content, err := os.ReadFile(file) //nolint:gosec // the operator names the file
	return strings.TrimRight(string(content), "\r\n"), err
}
