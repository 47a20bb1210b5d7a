package baseline

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
)

// routeFacts describes /api/v1 by the OpenAPI document that an instance serves.
func routeFacts(t *testing.T, in *ehstest.Instance) (facts []string) {
	address, err := url.Parse(in.URL() + "/api/v1/openapi.json")
	ok(t, err)
	document, err := openapi3.NewLoader().LoadFromURI(address)
	ok(t, err)
	for pattern, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			for _, fact := range describeOperation(operation) {
				facts = append(facts, fmt.Sprintf("route %s %s %s", pattern, method, fact))
			}
		}
	}
	for name, schema := range document.Components.Schemas {
		for member, of := range schema.Value.Properties {
			facts = append(facts, fmt.Sprintf("schema %s.%s %s", name, member, shape(of)))
			for _, value := range of.Value.Enum {
				facts = append(facts, fmt.Sprintf("schema %s.%s can be %s", name, member, value))
			}
			if slices.Contains(schema.Value.Required, member) {
				facts = append(facts, fmt.Sprintf("schema %s.%s is always there", name, member))
			}
		}
	}
	return facts
}

// exportFacts describes the exports, whose form the OpenAPI document does not give.
func exportFacts(t *testing.T, in *ehstest.Instance) (facts []string) {
	in.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Value: []byte("v"), Headers: []consumer.Header{
		{Key: "ehs-topic", Value: []byte("orders")}, {Key: "ehs-stack-trace", Value: []byte("trace")},
	}})
	in.Settle()
	export := func(format string) io.Reader {
		response, err := http.Get(in.URL() + "/api/v1/export?format=" + format)
		ok(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		return response.Body
	}
	columns, err := csv.NewReader(export("csv")).Read()
	ok(t, err)
	for i, column := range columns {
		facts = append(facts, fmt.Sprintf("export csv column %d is %+q", i+1, column))
	}
	var line map[string]any
	ok(t, json.NewDecoder(export("ndjson")).Decode(&line))
	for member := range line {
		facts = append(facts, "export ndjson has "+member)
	}
	return facts
}

func describeOperation(operation *openapi3.Operation) []string {
	facts := []string{fmt.Sprint("is ", operation.OperationID, " and needs ", operation.Extensions["x-permissions"])}
	for _, parameter := range operation.Parameters {
		facts = append(facts, "takes "+parameter.Value.Name)
	}
	if operation.RequestBody != nil {
		body := operation.RequestBody.Value.Content.Get("application/json").Schema
		facts = append(facts, fmt.Sprint("takes a ", shape(body), " that requires ", body.Value.Required))
	}
	for status, response := range operation.Responses.Map() {
		if status == "default" {
			continue
		}
		facts = append(facts, "answers "+status)
		for media, content := range response.Value.Content {
			facts = append(facts, fmt.Sprintf("answers %s %s", media, shape(content.Schema)))
		}
	}
	return facts
}

func shape(schema *openapi3.SchemaRef) string {
	switch {
	case schema == nil:
		return "stream"
	case schema.Ref != "":
		return path.Base(schema.Ref)
	case schema.Value.Type == nil:
		return "any"
	case schema.Value.Items != nil:
		return "[]" + shape(schema.Value.Items)
	case len(schema.Value.Properties) > 0:
		return fmt.Sprint("object of ", slices.Sorted(maps.Keys(schema.Value.Properties)))
	default:
		return path.Join(schema.Value.Type.Slice()[0], schema.Value.Format)
	}
}
