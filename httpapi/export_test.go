package httpapi_test

import (
	"bytes"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/operator"
)

func TestCSVEscapesFormulas(t *testing.T) {
	t.Parallel()
	w := start(t)
	formulas := []string{"=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1+1", " \n=1+1", "＝1+1"}
	for _, f := range formulas {
		w.report("billing", []byte(f), "ehs-service", f, "ehs-code", f, "ehs-message", f,
			"ehs-message-type", f, "ehs-message-id", f, "ehs-stack-trace", f)
	}
	w.report("billing", []byte{0xf8, 0, 0}) // in base64, it begins with a plus
	w.Settle()
	rows, err := csv.NewReader(bytes.NewReader(w.want(200, "GET /export?format=csv", "").body)).ReadAll()
	if err != nil || len(rows) != len(formulas)+2 {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	for i, row := range rows[1:] {
		for j, cell := range row {
			if name := rows[0][j]; name != "partition" && name != "offset" && bytes.IndexAny(bytes.TrimSpace([]byte(cell)), "=+-@＝") == 0 {
				t.Errorf("%s is a formula: %q", name, cell)
			}
		}
		want := []string{"'+AAA", "base64"}
		if i < len(formulas) {
			want[0] = base64.StdEncoding.EncodeToString([]byte(formulas[i]))
		}
		if got := row[slices.Index(rows[0], "value"):][:2]; !slices.Equal(got, want) {
			t.Errorf("the value and its encoding are %q, want %q", got, want)
		}
	}
}

func TestNDJSONHoldsEachValueExactly(t *testing.T) {
	t.Parallel()
	w := start(t)
	values := []operator.Bytes{[]byte("{\n\"n\": 12345678901234567890}"), {0, 0xff}, {}, nil}
	for _, value := range values {
		w.report("billing", value)
	}
	w.fail("payroll")
	var got []operator.Bytes
	for line := range bytes.Lines(w.want(200, "GET /export?service=billing", "").body) {
		var e operator.Exported
		err := json.Unmarshal(line, &e)
		if err != nil || e.Message != "billing broke" || e.StackTrace != "billing.main()" || string(e.Content.Key) != "billing-key" {
			t.Errorf("%v: %s", err, line)
		}
		got = append(got, e.Content.Value)
	}
	if !reflect.DeepEqual(got, values) {
		t.Errorf("got %#v", got)
	}
}

func TestEachLookAtAPayloadIsAuditedWithItsUser(t *testing.T) {
	t.Parallel()
	w := start(t)
	id := w.fail("billing").ID.String()
	for i, look := range [][2]string{
		{"/errors/" + id + "/message", "view-message"}, {"/errors/" + id + "/payload", "view-message"},
		{"/errors?payload=billing", "search-payloads"},
		{"/export", "export"}, {"/export?format=csv", "export"}, {"/dead-letters/" + w.deadLetter(), "view-dead-letter"},
	} {
		user := fmt.Sprint("user", i)
		w.as(user, grant("", access.View)).want(200, "GET "+look[0], "")
		entries := read[operator.AuditPage](w, "GET /audit", "").Entries
		if len(entries) != i+1 || entries[0].User != user || string(entries[0].Action) != look[1] {
			t.Errorf("%s: %+v", look[0], entries)
		}
	}
}

func TestWhatIsMaskedIsNeitherShownNorFound(t *testing.T) {
	t.Parallel()
	redactor, _ := redact.New(redact.Rules{Patterns: []string{`CH[A-Z]+`}})
	w := start(t, ehs.WithRedactor(redactor))
	w.report("billing", []byte(`{"iban": "CHQUILL"}`),
		"iban", "CHQUILL", "ehs-message", "no CHQUILL", "ehs-stack-trace", "pay(CHQUILL)", "ehs-description", "CHQUILL")
	w.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Value: []byte("CHQUILL")})
	e, anna := w.Errors()[0], w.as("anna", grant("", access.View, access.ViewGroups))
	one := "/errors/" + e.ID.String()
	paths := []string{
		"/errors", one, one + "/message", one + "/payload", "/export", "/export?format=csv",
		"/groups", "/groups/" + e.GroupID.String(), "/dead-letters/0-0",
	}
	for _, path := range paths { // a title is masked for all
		masked, plain := anna.want(200, "GET "+path, "").body, w.want(200, "GET "+path, "").body
		if bytes.Contains(masked, []byte("CHQUILL")) || bytes.Contains(plain, []byte("CHQUILL")) == strings.HasPrefix(path, "/groups") {
			t.Errorf("%s: masked %s\nunmasked %s", path, masked, plain)
		}
	}
	for _, search := range []string{"q", "payload", "stack"} {
		line := "GET /errors?" + search + "=CHQUILL"
		masked, plain := read[operator.ErrorPage](anna, line, ""), read[operator.ErrorPage](w, line, "")
		if masked.Total != 0 || plain.Total != 1 {
			t.Errorf("%s finds %d masked and %d unmasked", search, masked.Total, plain.Total)
		}
	}
}
