package web

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf16"
)

const (
	// maxCell is the most UTF-16 units in a cell.
	maxCell = 32767
	// maxCellNumber is the largest number of which a spreadsheet keeps every digit.
	maxCellNumber = 1e15 - 1
)

func sheetCell(value any) string {
	switch value := value.(type) {
	case int64:
		if -maxCellNumber <= value && value <= maxCellNumber {
			return fmt.Sprintf("<c><v>%d</v></c>", value)
		}
	case time.Time:
		return timeCell(value.UTC())
	}
	return textCell(fmt.Sprint(value), textStyle)
}

func timeCell(t time.Time) string {
	const millisPerDay, daysTo1970 = 24 * 60 * 60 * 1000, 25569
	switch {
	case t.IsZero():
		return "<c/>"
	case t.Year() <= 1900 || t.Year() > 9999: // spreadsheets have no such dates, or disagree on them
		return textCell(t.Format(time.RFC3339Nano), textStyle)
	}
	return fmt.Sprintf(`<c s="%d"><v>%.10f</v></c>`, timeStyle, daysTo1970+float64(t.UnixMilli())/millisPerDay)
}

// textCell is never taken for a number or a formula, whatever it holds.
func textCell(s string, style int) string {
	if s == "" {
		return "<c/>"
	}
	return fmt.Sprintf(`<c s="%d" t="inlineStr"><is><t xml:space="preserve">%s</t></is></c>`, style, escapeCell(cutToCell(s)))
}

// cutToCell ends a text that is too long for a cell in a note that says so.
func cutToCell(s string) string {
	const note = "… [cut: too long for a cell]"
	units, fits := 0, 0
	for i, r := range s {
		if units <= maxCell-len(note) {
			fits = i
		}
		units += utf16.RuneLen(r)
		if units > maxCell {
			return s[:fits] + note
		}
	}
	return s
}

// escapeCell writes a character that XML cannot hold as _x001B_, which a spreadsheet turns back.
func escapeCell(s string) string {
	var escaped strings.Builder
	for i, r := range s {
		switch {
		case r == '<' || r == '>' || r == '&' || r == '\r':
			fmt.Fprintf(&escaped, "&#%d;", r)
		case r < ' ' && r != '\t' && r != '\n', r == 0xfffe, r == 0xffff, r == '_' && looksEscaped(s[i:]):
			fmt.Fprintf(&escaped, "_x%04X_", r)
		default:
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// looksEscaped reports whether s starts with _x and a hex digit. Some readers take fewer than four digits for an escape.
func looksEscaped(s string) bool {
	return len(s) > 2 && s[1] == 'x' && strings.ContainsAny(s[2:3], "0123456789abcdefABCDEF")
}
