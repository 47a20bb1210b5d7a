package jeap

import (
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/registry"
)

func TestAReportIsReadWhenSeveralContextsHaveItsID(t *testing.T) {
	// A later version can only be read with its registered schema.
	laterSchema, laterBody := withFirstField(`"int"`), wire(1, newSample().body())
	for _, c := range []struct {
		subject, schema string
		body            []byte
	}{
		{eventSubject("errors"), laterSchema, laterBody},
		{eventSubject("before-the-mirror"), laterSchema, laterBody},
		{namespace + "." + eventName, laterSchema, laterBody},
		{"errors-value", laterSchema, laterBody},
		{"unrelated-value", eventSchema(newestVersion), newSample().body()},
	} {
		t.Run(c.subject, func(t *testing.T) {
			fake := srfake.New()
			defer fake.Close()
			fake.SeedSchema("shop.Refund", 1, 7, sr.Schema{Schema: record("shop", "Refund", field("refunded", `"int"`))})
			fake.SeedSchema(":.dc1:"+c.subject, 1, 7, sr.Schema{Schema: c.schema})
			schemas, err := registry.NewConfluent(registry.ConfluentConfig{URL: fake.URL()})
			if err != nil {
				t.Fatal(err)
			}
			if report := decode(t, schemas, errorstate.Record{Topic: "errors", Value: seven.Frame(c.body)}); report.Failure.Code != "BANK" {
				t.Errorf("got %+v", report)
			}
		})
	}
}
