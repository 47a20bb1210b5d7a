package httpapi_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/httpapi/access"
	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/operator"
)

// outage is a registry that can be switched off.
type outage struct {
	registry.Registry
	down atomic.Bool
}

func (o *outage) Schema(ctx context.Context, id registry.ID) (registry.Schema, error) {
	if o.down.Load() {
		return registry.Schema{}, errors.New("connection refused")
	}
	return o.Registry.Schema(ctx, id)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// failPayment starts a service with one error, whose value is Avro.
func failPayment(t *testing.T) (w world, schemas *outage, path string) {
	const schema = `{"type":"record","name":"shop.Payment","fields":[
		{"name":"city","type":"string"},{"name":"iban","type":["null","string"]},
		{"name":"amount","type":"long"},{"name":"blob","type":"bytes"}]}`
	fake := srfake.New()
	t.Cleanup(fake.Close)
	schemas = &outage{Registry: must(registry.NewConfluent(registry.ConfluentConfig{URL: fake.URL()}))}
	id := must(schemas.Register(t.Context(), "payments-value", registry.Schema{Text: schema}))
	w = start(t, ehs.WithSchemaRegistry(schemas), ehs.WithRedactor(must(redact.New(redact.Rules{Fields: []string{"iban"}}))))
	payment := map[string]any{"city": "<Bern>", "iban": "CH9300", "amount": 987654321, "blob": []byte{0xca, 0xfe}}
	w.report("billing", id.Frame(must(avro.MustParse(schema).Encode(payment))))
	return w, schemas, "/errors/" + w.Errors()[0].ID.String()
}

func (w world) page(path string) string {
	request := must(http.NewRequestWithContext(w.t.Context(), http.MethodGet, w.URL()+path, nil))
	request.Header = w.header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		w.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	var body bytes.Buffer
	must(body.ReadFrom(response.Body))
	return body.String()
}

func TestDecodedPayloadsAreShownSearchedAndExportedAsMasked(t *testing.T) {
	admin, _, path := failPayment(t)
	viewer := admin.as("viewer", access.Grant{Permissions: []access.Permission{access.View}})
	for _, c := range []struct {
		world
		masked bool
		json   string
	}{
		{admin, false, `{"city":"<Bern>","iban":"CH9300","amount":987654321,"blob":"0xcafe"}`},
		{viewer, true, `{"city":"<Bern>","iban":"•••","amount":987654321,"blob":"[hidden]"}`},
	} {
		m := read[operator.Message](c.world, "GET "+path+"/message", "")
		if m.DecodedValue.JSON != c.json || m.DecodedKey != nil || m.Masked != c.masked {
			t.Errorf("got %+v, want %s", m.DecodedValue, c.json)
		}
		searches := map[string]bool{
			"987654321": true, "987654321&stack=other": false, "ch9300": !c.masked, "cafe": !c.masked, "Basel": false,
		}
		for search, found := range searches {
			if page := read[operator.ErrorPage](c.world, "GET /errors?payload="+search, ""); (page.Total == 1) != found {
				t.Errorf("masked: %v; %s found %d", c.masked, search, page.Total)
			}
		}
		page := c.page(path)
		outputs := []string{page, string(c.want(200, "GET /export", "").body), string(c.want(200, "GET /export?format=csv", "").body)}
		for _, shown := range outputs {
			if !strings.Contains(shown, "987654321") || strings.Contains(shown, "CH9300") == c.masked {
				t.Errorf("masked: %v; got %s", c.masked, shown)
			}
		}
		if !strings.Contains(page, `id="pane-Decoded" checked`) || !strings.Contains(page, "shop.Payment · Avro schema 1") ||
			strings.Contains(page, "<Bern>") {
			t.Errorf("the page: %s", page)
		}
	}
}

func TestAFailingRegistryHidesNothingSilently(t *testing.T) {
	w, schemas, path := failPayment(t)
	schemas.down.Store(true)
	if page := w.page(path); !strings.Contains(page, `id="pane-Hex" checked`) || !strings.Contains(page, "connection refused") {
		t.Errorf("the page: %s", page)
	}
	if page := read[operator.ErrorPage](w, "GET /errors?payload=987654321", ""); page.Total != 0 || page.Unsearched != 1 {
		t.Errorf("got %+v", page)
	}
	if page := w.page("/errors?payload=987654321"); !strings.Contains(page, "1 message could not be decoded") {
		t.Errorf("the list: %s", page)
	}
	w.want(200, "GET /export", "")
	w.want(503, "GET /export?payload=987654321", "")
	w.want(503, "POST /operations?payload=987654321", `{"action": "close", "reason": "r", "draft": true}`)

	schemas.down.Store(false)
	if page := read[operator.ErrorPage](w, "GET /errors?payload=987654321", ""); page.Total != 1 || page.Unsearched != 0 {
		t.Errorf("afterwards: %+v", page)
	}
}

func TestEachTopicIsDecodedInItsOwnContext(t *testing.T) {
	t.Parallel()
	fake := srfake.New()
	t.Cleanup(fake.Close)
	names := map[string]string{"refunds-value": "Refund", ":.shop:orders-value": "Order", ":.keys:orders-key": "OrderKey"}
	for subject, name := range names {
		fake.SeedSchema(subject, 1, 1, sr.Schema{Schema: `{"type":"record","name":"` + name + `","fields":[{"name":"n","type":"int"}]}`})
	}
	// The subject passes through a registry of the user's that knows nothing of it.
	w := start(t, ehs.WithSchemaRegistry(&outage{Registry: must(registry.NewConfluent(registry.ConfluentConfig{URL: fake.URL()}))}))
	framed := registry.ID{Number: 1}.Frame([]byte{2})
	for topic, want := range map[string]string{"refunds": "Refund", "orders": "Order OrderKey", "other": "several contexts"} {
		w.Produce(errorstate.Record{
			Topic: ehstest.ErrorTopic, Key: framed, Value: framed, Headers: []errorstate.Header{{Key: "ehs-topic", Value: []byte(topic)}},
		})
		errs := w.Errors()
		m := read[operator.Message](w, "GET /errors/"+errs[len(errs)-1].ID.String()+"/message", "")
		if got := m.DecodedValue.SchemaName + " " + m.DecodedKey.SchemaName + m.DecodedValue.Problem; !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", topic, got, want)
		}
	}
}

func TestAMessageThatFitsSeveralContextsIsNotDecoded(t *testing.T) {
	t.Parallel()
	fake := srfake.New()
	t.Cleanup(fake.Close)
	for subject, field := range map[string]string{"shop.Refund": "refunded", ":.dc1:orders-value": "ordered"} {
		fake.SeedSchema(subject, 1, 1, sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"` + field + `","type":"int"}]}`})
	}
	w := start(t, ehs.WithSchemaRegistry(must(registry.NewConfluent(registry.ConfluentConfig{URL: fake.URL()}))))
	for topic, want := range map[string]string{"orders": `{"ordered":10}`, "dc1.orders": "", "orders-retry": ""} {
		headers := []errorstate.Header{{Key: "ehs-topic", Value: []byte(topic)}}
		w.Produce(errorstate.Record{Topic: ehstest.ErrorTopic, Value: registry.ID{Number: 1}.Frame([]byte{20}), Headers: headers})
		errs := w.Errors()
		got := read[operator.Message](w, "GET /errors/"+errs[len(errs)-1].ID.String()+"/message", "").DecodedValue
		if ambiguous := strings.Contains(got.Problem, "several contexts"); got.JSON != want || ambiguous != (want == "") {
			t.Errorf("%s: got %+v, want %q", topic, got, want)
		}
	}
}
