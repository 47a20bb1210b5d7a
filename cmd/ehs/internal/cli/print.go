package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// escape writes each character that could steer a terminal, or reorder a line, as JSON's \uXXXX. So JSON keeps its meaning.
func escape(s string) string {
	var safe strings.Builder
	for _, r := range s {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(interface{ Stat() (fs.FileInfo, error) })
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice != 0
}

// note tells the user something that is no result.
func (s *session) note(format string, args ...any) {
	_ = s.out.Flush()
	_, _ = fmt.Fprintln(s.Stderr, escape(fmt.Sprintf(format, args...)))
}

func (s *session) printJSON(raw json.RawMessage) {
	var line bytes.Buffer
	_ = json.Compact(&line, raw) // it was decoded before
	_, _ = fmt.Fprintln(s.out, escape(line.String()))
}

// withMember adds a member to a JSON object of the API.
func withMember(object json.RawMessage, name string, value json.RawMessage) json.RawMessage {
	return fmt.Appendf(nil, "%s,%q:%s}", bytes.TrimSuffix(object, []byte("}")), name, value)
}

func (s *session) printTable(rows [][]any) {
	table := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = cmp.Or(cell(value), "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
}

// field is a line of a detailed view.
type field struct {
	name  string
	value any
}

// printFields leaves out those that are empty.
func (s *session) printFields(fields []field) {
	var rows [][]any
	for _, f := range fields {
		if cell(f.value) != "" {
			rows = append(rows, []any{f.name + ":", f.value})
		}
	}
	s.printTable(rows)
}

// printBlock indents a text of several lines, so that none can pass for one of ours.
func (s *session) printBlock(title, content string) {
	if content != "" {
		_, _ = fmt.Fprintf(s.out, "\n%s:\n", escape(title))
	}
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(content)) {
		_, _ = fmt.Fprintln(s.out, " ", escape(strings.TrimSuffix(line, "\n")))
	}
}

func cell(value any) string {
	if t, isTime := value.(time.Time); isTime {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.RFC3339)
	}
	return escape(fmt.Sprint(value))
}

// counted joins the counts that are not zero, as in "3 done, 1 skipped".
func counted(counts []field) string {
	var parts []string
	for _, c := range counts {
		if c.value != 0 {
			parts = append(parts, fmt.Sprint(c.value, " ", c.name))
		}
	}
	return strings.Join(parts, ", ")
}
