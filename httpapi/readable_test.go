package httpapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/testkit/compressed"
	"github.com/ehs/ehs/internal/text"
)

// readableForms returns one order in each form that needs no schema.
func readableForms() map[string][]byte {
	const order = `{"city": "Zürich", "name": "Müller"}`
	latin1 := strings.ReplaceAll(order, "ü", "\xfc")
	forms := compressed.All(order)
	forms["Latin-1"], forms["Latin-1 in gzip"], forms["BOM"] = []byte(latin1), compressed.Gzip(latin1), []byte(text.BOM+order)
	forms["UTF-16"] = []byte{0xff, 0xfe}
	for _, b := range []byte(latin1) {
		forms["UTF-16"] = append(forms["UTF-16"], b, 0)
	}
	return forms
}

func TestEachReadableFormIsShownFoundAndMasked(t *testing.T) {
	t.Parallel()
	// This one knows nothing of compression or charsets, and passes what it cannot read.
	own := redact.RedactorFunc(func(c redact.Content) redact.Content {
		mask := func(b []byte) []byte {
			if !text.Is(b) {
				return b
			}
			return bytes.ReplaceAll(b, []byte("Müller"), []byte(redact.Mask))
		}
		c.Key, c.Value = mask(c.Key), mask(c.Value)
		for i, h := range c.Headers {
			c.Headers[i].Value = mask(h.Value)
		}
		return c
	})
	for name, redactor := range map[string]redact.Redactor{
		"field":   must(redact.New(redact.Rules{Fields: []string{"name"}})),
		"pattern": must(redact.New(redact.Rules{Patterns: []string{"Müller"}})),
		"own":     own,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			admin, forms := start(t, ehs.WithRedactor(redactor)), readableForms()
			headers := []consumer.Header{{Key: "note", Value: forms["Latin-1"]}}
			for _, form := range slices.Sorted(maps.Keys(forms)) {
				admin.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Key: forms[form], Value: forms[form], Headers: append(headers,
					consumer.Header{Key: "ehs-topic", Value: []byte("orders")}, consumer.Header{Key: "ehs-code", Value: []byte(form)})})
			}
			admin.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Key: forms["gzip"], Value: forms["gzip"], Headers: headers})
			paths := map[string]string{"dead letter": "/dead-letters/0-0"}
			for _, e := range admin.Errors() {
				paths[e.Failure.Code] = "/errors/" + e.ID.String()
			}
			admin.wantOrders(paths, false)
			admin.as("anna", grant("", access.View)).wantOrders(paths, true)
		})
	}
}

// wantOrders checks that each way to see the orders shows their city, and their name unless that is masked.
func (w world) wantOrders(paths map[string]string, masked bool) {
	check := func(what, shown string) {
		w.t.Helper()
		if !strings.Contains(shown, "Zürich") || strings.Contains(shown, "ller") == masked {
			w.t.Errorf("%s, masked: %v: %.2000q", what, masked, shown)
		}
	}
	for form, path := range paths {
		_, card, _ := strings.Cut(w.page(path), `class="panes"`)
		card, _, _ = strings.Cut(card, "</section>")
		check("the page of "+form, card)
		for _, part := range []string{"value", "key", "header-1"} {
			check("the "+part+" of "+form, string(text.Read(w.want(200, "GET "+path+"/payload?part="+part, "").body).Content))
		}
		if decoded := w.do("GET "+path+"/payload?form=decoded", ""); decoded.status == 200 || !masked {
			check("the decoded value of "+form, string(decoded.body))
		}
	}
	errs := len(paths) - 1
	for words, found := range map[string]bool{"zürich": true, "müller": !masked, "ller": !masked} {
		want := map[bool]int{true: errs}[found]
		if got := read[operator.ErrorPage](w, "GET /errors?payload="+url.QueryEscape(words), "").Total; got != want {
			w.t.Errorf("masked: %v; %s is found in %d errors, want %d", masked, words, got, want)
		}
	}
	book := w.workbook("")
	for i, line := range slices.Collect(bytes.Lines(w.want(200, "GET /export", "").body)) {
		var e operator.Exported
		if err := json.Unmarshal(line, &e); err != nil {
			w.t.Fatal(err)
		}
		check("the exported bytes of "+e.Code, string(text.Read(e.Content.Value).Content))
		if e.DecodedValue != nil || !masked {
			check("the exported JSON of "+e.Code, e.DecodedValue.JSON)
			check("the cell of "+e.Code, book["decodedValue"][i])
		}
	}
}

func TestEscapedAndDecomposedLettersAreFoundUnlessMasked(t *testing.T) {
	t.Parallel()
	admin := start(t, ehs.WithRedactor(must(redact.New(redact.Rules{Patterns: []string{"Müller"}}))))
	values := []string{
		`{"city": "Z\u00fcrich", "name": "M\u00fcller"}`, `{"cut": "Z\u00fcrich M\u00fcller`, "Zu\u0308rich Mu\u0308ller",
		`{"inner": "{\"city\": \"Z\\u00fcrich\", \"name\": \"M\\u00fcller\"}"}`,
	}
	for _, value := range values {
		admin.report("billing", []byte(value))
	}
	admin.Settle()
	anna := admin.as("anna", grant("", access.View))
	found := func(w world, words string) int {
		return read[operator.ErrorPage](w, "GET /errors?payload="+url.QueryEscape(words), "").Total
	}
	got := []int{found(admin, "Zürich"), found(admin, "Müller"), found(anna, "Zürich"), found(anna, "Müller"), found(anna, "ller")}
	if want := []int{len(values), len(values), len(values), 0, 0}; !slices.Equal(got, want) {
		t.Errorf("found %d, want %d", got, want)
	}
}

func TestWhatCannotBeDecompressedSaysWhyAndIsHiddenUnderMasks(t *testing.T) {
	t.Parallel()
	admin := start(t, ehs.WithRedactor(redact.RedactorFunc(func(c redact.Content) redact.Content { return c })))
	bomb := compressed.Gzip(strings.Repeat("a", text.MaxContent+1))
	admin.report("billing", bomb)
	path := "/errors/" + admin.Errors()[0].ID.String()
	const reason = "It is compressed with gzip, but it needs more than the limit of 8 MiB."
	if page := admin.page(path); !strings.Contains(page, reason) || !strings.Contains(page, `id="pane-Hex" checked`) {
		t.Errorf("the page: %.3000s", page)
	}
	if got := admin.want(404, "GET "+path+"/payload?form=decoded", "").body; !bytes.Contains(got, []byte(reason)) {
		t.Errorf("the decoded value: %s", got)
	}
	masked := admin.as("anna", grant("", access.View)).want(200, "GET "+path+"/payload", "").body
	if string(masked) != redact.Hidden || !bytes.Equal(admin.want(200, "GET "+path+"/payload", "").body, bomb) {
		t.Errorf("the masked download: %.40q", masked)
	}
}

func TestWhatIsCutOrEditedHasItsDownload(t *testing.T) {
	t.Parallel()
	admin := start(t, ehs.WithRedactor(must(redact.New(redact.Rules{Patterns: []string{`CH\d+`}}))))
	admin.CreateTopic("orders", 1)
	key, header, value := strings.Repeat("k", 5000), strings.Repeat("h", 5000), strings.Repeat("v", 300_000)
	headers := []consumer.Header{{Key: "long", Value: []byte(header)}}
	record := consumer.Record{Topic: ehstest.ErrorTopic, Key: compressed.Gzip(key), Value: compressed.Gzip(value), Headers: headers}
	admin.Produce(record)
	record.Headers = append(headers, consumer.Header{Key: "ehs-topic", Value: []byte("orders")})
	admin.Produce(record)
	admin.report("billing", []byte("old"))
	errs := admin.Errors()
	long, edited := "/errors/"+errs[0].ID.String(), "/errors/"+errs[1].ID.String()
	admin.want(204, "POST "+edited+"/edit-and-resend", `{"value": "new CH1", "headers": [{"key": "k", "value": {"text": "CH2"}}]}`)

	cut := map[string]string{"form=decoded": value, "form=decoded&part=key": key, "form=original&part=header-1": header}
	anna, looks := admin.as("anna", grant("", access.View)), 0
	for path, downloads := range map[string]map[string]string{
		long: cut, "/dead-letters/0-0": cut,
		edited: {"form=edited": "new CH1", "form=edited&part=headers": `[{"key":"k","value":{"text":"CH2"}}]`},
	} {
		page := admin.page(path)
		for query, want := range downloads {
			if !strings.Contains(page, prefix+path+"/payload?"+strings.ReplaceAll(query, "&", "&amp;")+`"`) {
				t.Errorf("%s has no link with %s", path, query)
			}
			if got := admin.want(200, "GET "+path+"/payload?"+query, "").body; string(got) != want {
				t.Errorf("%s with %s: %.80q", path, query, got)
			}
			if got := anna.do("GET "+path+"/payload?"+query, "").body; bytes.Contains(got, []byte("CH")) {
				t.Errorf("%s with %s, masked: %.80q", path, query, got)
			}
			looks++
		}
	}
	entries := read[operator.AuditPage](admin, "GET /audit", "").Entries
	if got := len(slices.DeleteFunc(entries, func(e operator.AuditEntry) bool { return e.User != "anna" })); got != looks {
		t.Errorf("%d of %d downloads are audited", got, looks)
	}

	want := fmt.Sprintf(`attachment; filename="%s-edited-headers.json"`, errs[1].ID)
	if got := admin.want(200, "GET "+edited+"/payload?form=edited&part=headers", "").header.Get("Content-Disposition"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for query, status := range map[string]int{
		"part=body": 400, "part=header-0": 400, "part=header-x": 400, "form=hex": 400,
		"part=header-99": 404, "form=edited": 404, "part=headers&form=decoded": 404,
	} {
		admin.want(status, "GET "+long+"/payload?"+query, "")
	}
	admin.as("other", grant("payroll", access.View)).want(404, "GET "+edited+"/payload?form=edited", "")
	admin.as("other", grant("payroll", access.View)).want(403, "GET /dead-letters/0-0/payload", "")
}

func TestASearchCountsWhatItCouldNotRead(t *testing.T) {
	t.Parallel()
	admin := start(t, ehs.WithRedactor(must(redact.New(redact.Rules{Patterns: []string{`CH\d+`}}))))
	whole := compressed.Gzip(strings.Repeat("Bern ", 100))
	unreadable := [][]byte{
		compressed.Gzip("Bern" + strings.Repeat(" ", text.MaxContent)), whole[:len(whole)/2], []byte("\x00\x00\x00\x00\x07no schema"),
	}
	for _, value := range append(unreadable, whole, []byte("Basel")) {
		admin.report("billing", value)
	}
	admin.Settle()
	for _, w := range []world{admin, admin.as("anna", grant("", access.View))} {
		if page := read[operator.ErrorPage](w, "GET /errors?payload=Bern", ""); page.Total != 1 || page.Unsearched != len(unreadable) {
			t.Errorf("found %d, with %d unsearched", page.Total, page.Unsearched)
		}
		if page := read[operator.ErrorPage](w, "GET /errors?payload=billing-key", ""); page.Unsearched != 0 {
			t.Errorf("%d matches count as unsearched", page.Unsearched)
		}
		if got := bytes.Count(w.want(200, "GET /export?payload=Bern", "").body, []byte("\n")); got != 1 {
			t.Errorf("%d errors are exported", got)
		}
	}
}
