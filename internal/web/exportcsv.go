package web

import (
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/payload"
)

type csvWriter struct{ table *csv.Writer }

func openCSV(w io.Writer) exportWriter {
	table := csv.NewWriter(w)
	_ = table.Write(exportColumns) // the writer keeps its error
	return csvWriter{table}
}

func (w csvWriter) write(e operator.Exported) error {
	var row []string
	for _, cell := range exportRow(e, hasNoFormula) { // an added apostrophe would be taken for part of a key or a value
		row = append(row, csvCell(cell))
	}
	return w.table.Write(row)
}

func (w csvWriter) close() error {
	w.table.Flush()
	return w.table.Error()
}

func csvCell(cell any) string {
	switch cell := cell.(type) {
	case string:
		return escapeFormulas(cell)
	case time.Time:
		return cell.Format(time.RFC3339Nano)
	case jsonCell:
		return escapeJSON(string(cell))
	case *payload.Decoded:
		if cell == nil {
			return ""
		}
		return escapeJSON(cell.JSON)
	}
	return fmt.Sprint(cell)
}

// escapeFormulas puts an apostrophe wherever a spreadsheet could start a formula. One that splits
// at semicolons or tabs does not see the quotes around a cell, so it also starts a row at each line break.
func escapeFormulas(cell string) string {
	var escaped strings.Builder
	copied, atStart := 0, true
	for i, r := range cell {
		if atStart && strings.ContainsRune("=+-@＝＋－＠", r) {
			escaped.WriteString(cell[copied:i] + "'")
			copied = i
		}
		isSeparator := r == ';' || r == '\t' || r == '\r' || r == '\n'
		atStart = isSeparator || atStart && (unicode.IsSpace(r) || r == '"' && i > 0)
	}
	return escaped.String() + cell[copied:]
}

func hasNoFormula(cell string) bool { return escapeFormulas(cell) == cell }

// escapeJSON keeps the strings in compact JSON as they are, by spelling their semicolons in another way.
func escapeJSON(document string) string {
	if hasNoFormula(document) {
		return document
	}
	return escapeFormulas(strings.ReplaceAll(document, ";", `\u003b`))
}
