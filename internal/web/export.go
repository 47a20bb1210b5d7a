package web

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/text"
)

// The media types of exports.
const (
	NDJSONType = "application/x-ndjson"
	CSVType    = "text/csv"
	XLSXType   = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
)

// exportWriter writes one format.
type exportWriter interface {
	write(operator.Exported) error
	close() error
}

var exportFormats = map[string]struct {
	media string
	open  func(io.Writer) exportWriter
}{
	"ndjson": {NDJSONType, openNDJSON},
	"csv":    {CSVType + "; charset=utf-8", openCSV},
	"xlsx":   {XLSXType, openXLSX},
}

// Export streams the matching errors as a download. The query holds the format, the sort and the filters.
func Export(c echo.Context, o operator.Operator, query url.Values) error {
	query = maps.Clone(query)
	name := strings.ToLower(cmp.Or(strings.TrimSpace(Take(query, "format")), "ndjson"))
	format, known := exportFormats[name]
	if !known {
		return operator.Refuse(operator.Invalid, "%q is no format. Use ndjson, csv or xlsx.", text.Name(name))
	}
	// The response starts only with the first row, so that a bad filter can still be answered with an error status.
	var file exportWriter
	begin := func() exportWriter {
		if file == nil {
			attach(c, "errors."+name, format.media)
			file = format.open(c.Response())
		}
		return file
	}
	if err := o.Export(c.Request().Context(), query, func(e operator.Exported) error { return begin().write(e) }); err != nil {
		return err
	}
	return begin().close()
}

type ndjsonWriter struct{ lines *json.Encoder }

func openNDJSON(w io.Writer) exportWriter { return ndjsonWriter{json.NewEncoder(w)} }

func (w ndjsonWriter) write(e operator.Exported) error { return w.lines.Encode(e) }

func (ndjsonWriter) close() error { return nil }
