package payload

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ehs/ehs/failure/registry"
)

func jsonSchema(text string) registry.Schema { return registry.Schema{Type: registry.JSON, Text: text} }

func TestAValueThatBrokeItsJSONSchemaMustFitAfterAnEdit(t *testing.T) {
	stored := "{ \"town\": \"Z\xfcrich\",\n \"n\": \"1\" }"
	d := open(t, jsonSchema(`{"properties":{"n":{"type":"integer"}}}`), []byte(stored))
	wantBytes(t, d, d.Text, byGUID.Frame([]byte(stored)))
	wantRefusal(t, d, replaced(t, d.Text, "Zürich", "Bern"), "/n must be of the type integer.")
	var edits sync.WaitGroup
	for range 4 { // they share the validator
		edits.Go(func() {
			wantBytes(t, d, strings.Replace(d.Text, `"1"`, "1", 1), byGUID.Frame([]byte(strings.Replace(stored, `"1"`, "1", 1))))
		})
	}
	edits.Wait()
}

func TestJSONSchemaRefusalsQuoteNoValue(t *testing.T) {
	for _, c := range []struct{ schema, edited, want string }{
		{`{"required":["b"]}`, `{}`, "/a/b is missing"},
		{`{"additionalProperties":false}`, `{"z":"secret","y":1}`, "/a/y is not a field"},
		{`true`, `{"b":1,"b":2}`, "/a/b is given twice"},
		{`false`, `1`, "/a is not allowed"},
		{`{"items":{"enum":["A",1]}}`, `["A","secret"]`, "/a/1 must be one of the enum's symbols (A, 1)"},
		{`{"const":"A"}`, `"secret"`, `/a must meet the schema's "const"`},
		{`{"maximum":9007199254740992}`, `9007199254740993`, "at most 9007199254740992"},
		{`{"multipleOf":0.01}`, `0.4711`, "a multiple of 0.01"},
		{`{"pattern":"^[A-Z]{3}$"}`, `"secret"`, "matches ^[A-Z]{3}$"},
		{`{"format":"date"}`, `"secret"`, "in the format date"},
		{`{"maxLength":3}`, `"secret"`, "at most 3 characters"},
		{`{"not":{}}`, `"secret"`, "/a must meet the schema"},
		{`{"propertyNames":{"maxLength":1}}`, `{"secret":1}`, `"propertyNames"`},
		{`{"oneOf":[{"type":"null"},{"properties":{"b":{"minimum":5000}}}]}`, `{"b":4711}`, "/a/b must be at least 5000"},
		{`{"oneOf":[{"type":"null"},{"type":"integer"}]}`, `"secret"`, "/a must be of the type integer, or of the type null."},
		{`{"type":"nonsense"}`, `1`, "its schema is not understood"},
		{`true`, `secret`, "The original is JSON, but"},
	} {
		wantRefusal(t, open(t, jsonSchema(`{"properties":{"a":`+c.schema+`}}`), []byte("{}")), `{"a":`+c.edited+`}`, c.want)
	}
}

func TestJSONSchemaFollowsRegisteredReferences(t *testing.T) {
	for _, id := range []string{"", `"$id":"https://example.org/shop/order.json",`} {
		for _, name := range []string{"money.json", "./money.json", "../common/money.json", "https://example.org/m", "urn:shop:money"} {
			money := jsonSchema(`{"definitions":{"sum":{"$ref":"https://example.org/cents"}}}`)
			money.References = map[string]registry.Schema{"https://example.org/cents": jsonSchema(`{"type":"integer"}`)}
			schema := jsonSchema(`{` + id + `"items":{"$ref":"` + name + `#/definitions/sum"}}`)
			schema.References = map[string]registry.Schema{name: money, "y.json": jsonSchema("false")}
			d := open(t, schema, []byte("[]"))
			wantBytes(t, d, "[1]", byGUID.Frame([]byte("[1]")))
			wantRefusal(t, d, "[1.5]", "/0 must be of the type integer")
		}
	}
}

func TestJSONSchemaLoadsNoURLAndNoFile(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server was asked") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	must(0, os.WriteFile(file, []byte("{}"), 0o600))
	for _, address := range []string{server.URL, "file://" + file, file} {
		for _, keyword := range []string{"$ref", "$schema"} {
			wantRefusal(t, open(t, jsonSchema(`{"`+keyword+`":"`+address+`"}`), []byte("1")), "2", "its schema is not understood")
		}
	}
}

func TestAJSONSchemaThatTakesExponentialTimeIsStopped(t *testing.T) {
	for _, draft := range []string{"http://json-schema.org/draft-04/schema#", "https://json-schema.org/draft/2020-12/schema"} {
		schema := jsonSchema(`{"$schema":"` + draft + `","type":"array","anyOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`)
		d := open(t, schema, []byte("[]"))
		wantRefusal(t, d, strings.Repeat("[", 60)+"1"+strings.Repeat("]", 60), "more steps than the limit")
		wantBytes(t, d, "[[]]", byGUID.Frame([]byte("[[]]")))
	}
}
