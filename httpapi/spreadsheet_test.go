package httpapi_test

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

// workbook returns the texts of an export as xlsx, by their columns' headings. A number has none.
func (w world) workbook(query string) map[string][]string {
	w.t.Helper()
	file := w.want(200, "GET /export?format=xlsx&"+query, "").body
	var sheet struct {
		Rows []struct {
			Cells []struct {
				Text string `xml:"is>t"`
			} `xml:"c"`
		} `xml:"sheetData>row"`
	}
	content := must(fs.ReadFile(must(zip.NewReader(bytes.NewReader(file), int64(len(file)))), "xl/worksheets/sheet1.xml"))
	if err := xml.Unmarshal(content, &sheet); err != nil {
		w.t.Fatal(err)
	}
	columns := map[string][]string{}
	for _, row := range sheet.Rows[1:] {
		for i, heading := range sheet.Rows[0].Cells {
			columns[heading.Text] = append(columns[heading.Text], row.Cells[i].Text)
		}
	}
	return columns
}

func TestExportsOpenRightInASpreadsheet(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.report("b", []byte("000123"), "ehs-message", "failed;=6*7", "note", "a;=1;")
	w.report("c", []byte("1E5"), "ehs-message", "Zürich\t+1\n@x")
	w.report("a", []byte("x;=1;"), "ehs-message", "=1")
	errs := w.Errors()
	w.want(204, "POST /errors/"+errs[2].ID.String()+"/close", `{"reason": "r"}`)

	got := w.workbook("")
	for column, want := range map[string][]string{
		"value": {"000123", "1E5", "x;=1;"}, "message": {"failed;=6*7", "Zürich\t+1\n@x", "=1"}, "state": {"Open", "Open", "Closed"},
	} {
		if !slices.Equal(got[column], want) {
			t.Errorf("%s: got %q, want %q", column, got[column], want)
		}
	}

	selection := "&id=" + errs[0].ID.String() + "&id=" + errs[2].ID.String()
	for query, want := range map[string]string{"sort=": "bca", "sort=-service": "cba", "sort=service" + selection: "ab", "code=none": ""} {
		if got := strings.Join(w.workbook(query)["service"], ""); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	w.want(400, "GET /export?format=xlsx&sort=size", "")

	for _, separator := range ";\t" {
		table := csv.NewReader(bytes.NewReader(w.want(200, "GET /export?format=csv", "").body))
		table.Comma, table.LazyQuotes, table.FieldsPerRecord = separator, true, -1
		for _, cell := range slices.Concat(must(table.ReadAll())...) {
			if strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
				t.Errorf("split at %q, there is the formula %q", separator, cell)
			}
		}
	}
}
