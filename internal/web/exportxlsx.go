package web

import (
	"io"
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/payload"
)

type xlsxWriter struct{ *workbook }

func openXLSX(w io.Writer) exportWriter {
	headings := slices.Clone(exportColumns)
	headings[slices.Index(headings, "failedAt")] += " (UTC)" // a spreadsheet's times have no zone
	return xlsxWriter{newWorkbook(w, headings)}
}

func (w xlsxWriter) write(e operator.Exported) error {
	row := exportRow(e, func(string) bool { return true })
	for i, cell := range row {
		row[i] = xlsxCell(cell)
	}
	return w.add(row)
}

func xlsxCell(cell any) any {
	switch cell := cell.(type) {
	case errorstate.State:
		kind := operator.StateKind(cell)
		return strings.ToUpper(kind[:1]) + kind[1:]
	case *payload.Decoded:
		if cell == nil {
			return ""
		}
		if cell.Charset != "" {
			return string(cell.Plain)
		}
		return cell.JSON + cell.Problem
	}
	return cell
}
