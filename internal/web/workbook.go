package web

import (
	"archive/zip"
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

// maxSheetRows is the most rows in a sheet, with its headings.
const maxSheetRows = 1 << 20

// workbook streams a table as an Office Open XML file. When a sheet is full, it starts another.
type workbook struct {
	archive  *zip.Writer
	headings []string
	// part is the archive's current file. It keeps its first error.
	part         *bufio.Writer
	err          error
	sheets, rows int
}

// newWorkbook starts a workbook whose sheets each have the headings.
func newWorkbook(w io.Writer, headings []string) *workbook {
	book := &workbook{archive: zip.NewWriter(w), headings: headings, part: bufio.NewWriter(io.Discard)}
	book.startSheet()
	return book
}

// add writes a row. An int64 becomes a number, a time.Time a date in UTC, and all else a text.
func (w *workbook) add(row []any) error {
	if w.rows == maxSheetRows {
		w.print(sheetEnd)
		w.startSheet()
	}
	w.print("<row>")
	for _, value := range row {
		w.print(sheetCell(value))
	}
	w.print("</row>")
	w.rows++
	return w.err
}

// close ends the workbook. The parts that list the sheets come last, when their number is known.
func (w *workbook) close() error {
	w.print(sheetEnd)
	var types, sheets, links strings.Builder
	for n := 1; n <= w.sheets; n++ {
		name := "Errors"
		if n > 1 {
			name = fmt.Sprint(name, " ", n)
		}
		fmt.Fprintf(&types, sheetType, n)
		fmt.Fprintf(&sheets, sheetEntry, name, n)
		fmt.Fprintf(&links, sheetLink, n)
	}
	w.startPart("[Content_Types].xml", fmt.Sprintf(contentTypes, &types))
	w.startPart("_rels/.rels", packageLinks)
	w.startPart("xl/workbook.xml", fmt.Sprintf(workbookPart, &sheets))
	w.startPart("xl/_rels/workbook.xml.rels", fmt.Sprintf(workbookLinks, &links))
	w.startPart("xl/styles.xml", stylesPart)
	return cmp.Or(w.err, w.part.Flush(), w.archive.Close())
}

func (w *workbook) startSheet() {
	w.sheets++
	w.startPart(fmt.Sprintf("xl/worksheets/sheet%d.xml", w.sheets), fmt.Sprintf(sheetStart, len(w.headings)))
	w.print("<row>")
	for _, heading := range w.headings {
		w.print(textCell(heading, headingStyle))
	}
	w.print("</row>")
	w.rows = 1
}

func (w *workbook) startPart(name, content string) {
	errFlush := w.part.Flush()
	file, errCreate := w.archive.Create(name)
	w.err = cmp.Or(w.err, errFlush, errCreate)
	if w.err == nil {
		w.part.Reset(file)
	}
	w.print(xml.Header + content)
}

func (w *workbook) print(s string) {
	if w.err == nil {
		_, w.err = w.part.WriteString(s)
	}
}
