package httpapi

import (
	"cmp"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/internal/web"
)

const (
	ndjsonType = "application/x-ndjson"
	csvType    = "text/csv"
)

var csvColumns = strings.Fields("id state failedAt service code message topic partition offset messageType messageId traceId " +
	"attempt closingReason key keyEncoding value valueEncoding headers stackTrace decodedKey decodedValue")

func export(c call) error {
	format := strings.ToLower(cmp.Or(strings.TrimSpace(web.Take(c.query, "format")), "ndjson"))
	media, known := map[string]string{"ndjson": ndjsonType, "csv": csvType + "; charset=utf-8"}[format]
	if !known {
		return operator.Refuse(operator.Invalid, "%q is no format. Use ndjson or csv.", text.Name(format))
	}
	lines, table := json.NewEncoder(c.Response()), csv.NewWriter(c.Response())
	// The response starts only with the first row, so that a bad filter can still be answered with an error status.
	begin := func() {
		if c.Response().Committed {
			return
		}
		c.Response().Header().Set("Content-Type", media)
		c.Response().Header().Set("Content-Disposition", `attachment; filename="errors.`+format+`"`)
		c.Response().WriteHeader(http.StatusOK)
		if format == "csv" {
			_ = table.Write(csvColumns) // the writer keeps its error
		}
	}
	err := c.operator.Export(c.ctx(), c.query, func(e operator.Exported) error {
		begin()
		if format == "csv" {
			return table.Write(csvRow(e))
		}
		return lines.Encode(e)
	})
	if err != nil {
		return err
	}
	begin()
	table.Flush()
	return table.Error()
}

func csvRow(e operator.Exported) []string {
	key, keyEncoding := csvBytes(e.Content.Key)
	value, valueEncoding := csvBytes(e.Content.Value)
	headers, _ := json.Marshal(e.Content.Headers)
	return []string{
		e.ID.String(), string(e.State), e.FailedAt.Format(time.RFC3339Nano), escapeFormula(e.Service), escapeFormula(e.Code),
		escapeFormula(e.Message), escapeFormula(e.Topic), fmt.Sprint(e.Partition), fmt.Sprint(e.Offset),
		escapeFormula(e.MessageType), escapeFormula(e.MessageID), escapeFormula(e.TraceID), fmt.Sprint(e.Attempt),
		escapeFormula(e.ClosingReason), escapeFormula(key), keyEncoding, escapeFormula(value), valueEncoding, string(headers),
		escapeFormula(e.StackTrace), csvDecoded(e.DecodedKey), csvDecoded(e.DecodedValue),
	}
}

func csvDecoded(d *payload.Decoded) string {
	if d == nil {
		return ""
	}
	return escapeFormula(d.JSON)
}

func csvBytes(b operator.Bytes) (cell, encoding string) {
	switch {
	case b == nil:
		return "", "null"
	case b.IsText() && escapeFormula(string(b)) == string(b): // an added apostrophe would be taken for part of the value
		return string(b), "text"
	}
	return base64.StdEncoding.EncodeToString(b), "base64"
}

// escapeFormula keeps a spreadsheet from running a cell as a formula.
func escapeFormula(cell string) string {
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠") == 0 {
		return "'" + cell
	}
	return cell
}
