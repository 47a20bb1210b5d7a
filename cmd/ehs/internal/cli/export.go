package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

func (s *session) export(ctx context.Context) error {
	toFile := s.output != "" && s.output != "-"
	if !toFile && isTerminal(s.Stdout) {
		// An export keeps the exact bytes, so it cannot be made safe for a terminal.
		return exitf(exitUsage, "give --output FILE, or send the export through a pipe")
	}
	// The size of an export does not tell whether it is empty.
	found, _, err := walk(ctx, s, "/errors", 1, func(answer[struct{}]) {})
	switch {
	case err != nil:
		return err
	case toFile:
		err = writeWhole(s.output, func(file io.Writer) error { return s.download(ctx, file) })
	default:
		err = s.download(ctx, s.Stdout)
	}
	if err == nil && found == 0 {
		return exitf(exitNoMatch, "nothing matches, so the export is empty")
	}
	return err
}

func (s *session) download(ctx context.Context, to io.Writer) error {
	query := s.query()
	if extension := strings.ToLower(filepath.Ext(s.output)); s.format != "" {
		query.Set("format", s.format)
	} else if extension == ".csv" || extension == ".xlsx" {
		query.Set("format", extension[1:])
	}
	content, err := s.api.open(ctx, http.MethodGet, "/export", query, nil)
	if err != nil {
		return cmp.Or(whyEnded(ctx), err)
	}
	defer func() { _ = content.Close() }()
	if _, err := io.Copy(to, content); err != nil {
		return fmt.Errorf("the export was cut short: %w", cmp.Or(whyEnded(ctx), err))
	}
	return nil
}

// writeWhole replaces the file only if write succeeds. Only its owner can read it, since messages hold personal data.
func writeWhole(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return exitf(exitUsage, "%s is no regular file; name one, or redirect the output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".ehs-export-*")
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, err)
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err := cmp.Or(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
