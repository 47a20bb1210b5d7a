package web

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

type readCell struct {
	Type   string `xml:"t,attr"`
	Text   string `xml:"is>t"`
	Number string `xml:"v"`
}

type readSheet struct {
	Rows []struct {
		Cells []readCell `xml:"c"`
	} `xml:"sheetData>row"`
}

// readPart also checks that each part of the workbook is XML.
func readPart[T any](t *testing.T, book *bytes.Buffer, name string) (part T) {
	t.Helper()
	archive, err := zip.NewReader(bytes.NewReader(book.Bytes()), int64(book.Len()))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.File {
		var into any = new(struct{})
		if file.Name == name {
			into = &part
		}
		content, err := fs.ReadFile(archive, file.Name)
		if err := errors.Join(err, xml.Unmarshal(content, into)); err != nil {
			t.Fatalf("%s: %v", file.Name, err)
		}
	}
	return part
}

var escaped = regexp.MustCompile(`_x[[:xdigit:]]{4}_`)

// readBack returns what a spreadsheet makes of the value.
func readBack(t *testing.T, value any) readCell {
	t.Helper()
	var c readCell
	if err := xml.Unmarshal([]byte(sheetCell(value)), &c); err != nil {
		t.Fatal(err)
	}
	c.Text = escaped.ReplaceAllStringFunc(c.Text, func(escape string) string {
		code, _ := strconv.ParseInt(escape[2:6], 16, 32)
		return string(rune(code))
	})
	return c
}

func FuzzTextStaysTextInAWorkbook(f *testing.F) {
	for _, seed := range []string{
		"000123", "1E5", "=6*7", " Zürich 😀 ", "<a>&amp;]]>", "a\r\nb\tc", "\x00\x1b\uffff", "_x0041_", "_x0041\x00", "\xff",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if s == "" || len(s) > maxCell {
			return
		}
		if got := readBack(t, s); got != (readCell{Type: "inlineStr", Text: string([]rune(s))}) {
			t.Errorf("%q is read as %q", s, got)
		}
	})
}

func TestNumbersAndTimesInAWorkbook(t *testing.T) {
	zurich := time.FixedZone("", 3600)
	for value, want := range map[any]readCell{
		int64(-1):       {Number: "-1"},
		int64(1e15 + 1): {Type: "inlineStr", Text: "1000000000000001"},
		time.Date(2026, 3, 1, 13, 0, 0, 0, zurich):  {Number: "46082.5000000000"},
		time.Date(1800, 1, 1, 0, 0, 0, 0, time.UTC): {Type: "inlineStr", Text: "1800-01-01T00:00:00Z"},
		time.Time{}: {},
	} {
		if got := readBack(t, value); got != want {
			t.Errorf("%v is read as %q", value, got)
		}
	}
}

func TestATextTooLongForACellIsCutAndSaysSo(t *testing.T) {
	for s, whole := range map[string]bool{
		strings.Repeat("ü", maxCell): true, strings.Repeat("a", maxCell+1): false, strings.Repeat("😀", maxCell/2+1): false,
	} {
		got := readBack(t, s).Text
		start, isCut := strings.CutSuffix(got, "… [cut: too long for a cell]")
		units := len(utf16.Encode([]rune(got)))
		if isCut == whole || !strings.HasPrefix(s, start) || units > maxCell || units < maxCell-10 {
			t.Errorf("%.3q: %d units, cut: %v", s, units, isCut)
		}
	}
}

func TestAFullSheetIsFollowedByAnother(t *testing.T) {
	var book bytes.Buffer
	w := newWorkbook(&book, []string{"heading"})
	w.rows = maxSheetRows - 1
	if err := errors.Join(w.add([]any{"last"}), w.add([]any{"next"}), w.close()); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, name := range []string{"sheet1", "sheet2"} {
		for _, row := range readPart[readSheet](t, &book, "xl/worksheets/"+name+".xml").Rows {
			got = append(got, row.Cells[0].Text)
		}
	}
	type sheet struct {
		Name string `xml:"name,attr"`
	}
	sheets := readPart[struct {
		Sheets []sheet `xml:"sheets>sheet"`
	}](t, &book, "xl/workbook.xml").Sheets
	if strings.Join(got, " ") != "heading last heading next" || !slices.Equal(sheets, []sheet{{"Errors"}, {"Errors 2"}}) {
		t.Errorf("%q in %q", got, sheets)
	}
}

func TestRowsAreStreamedUntilTheReaderLeaves(t *testing.T) {
	reader, writer := io.Pipe()
	_ = reader.Close()
	w := newWorkbook(writer, []string{"heading"})
	var err error
	for n := int64(0); n < 100_000 && err == nil; n++ {
		err = w.add([]any{n})
	}
	if !errors.Is(err, io.ErrClosedPipe) || w.close() == nil {
		t.Errorf("got %v", err)
	}
}
