package registry_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/ehs/ehs/failure/registry"
)

func TestANumberIsLookedUpInTheMessagesContext(t *testing.T) {
	fake := srfake.New()
	defer fake.Close()
	seed := func(subject string, id int, name string, references ...sr.SchemaReference) {
		fake.SeedSchema(subject, 1, id, sr.Schema{Schema: `{"type":"record","name":"` + name + `","fields":[]}`, References: references})
	}
	money := sr.SchemaReference{Name: "Money", Subject: "money", Version: 1}
	seed("money", 2, "Cents")
	seed(":.shop:money", 2, "Francs")
	seed("refunds-value", 1, "Refund", money)
	seed(":.shop:orders-value", 1, "Order", money)
	seed(":.keys:orders-key", 1, "OrderKey")
	seed(":.events:order-events-shop.Placed", 1, "Placed")
	seed("payments-value", 3, "Payment")
	seed(":.shop:shop.Cart", 3, "Cart")
	seed(":.shop:stock-value", 4, "Stock")
	seed("shop.Refund", 6, "Refund")
	seed(":.dc1:deliveries-value", 6, "Delivery")
	seed("invoices-value", 7, "Invoice")
	seed(":.dc1:invoices-value", 7, "Invoice")
	seed("prices-value", 8, "Price", money)
	seed(":.shop:prices-value", 8, "Price", money)
	seed("errors-shop.Other", 9, "Other")
	seed(":.dc1:failures-shop.Failed", 9, "Failed")
	seed("shop.Failed", 10, "Failed")
	seed(":.dc1:errors-value", 10, "Other")
	seed("shop.Other", 11, "Other")
	seed(":.dc2:errors-value", 11, "Failed")

	look := func(r registry.Registry, subject string, id uint32, want string) {
		t.Helper()
		schema, err := r.Schema(registry.WithSubject(t.Context(), subject), registry.ID{Number: id})
		onlyNames := strings.NewReplacer(`{"type":"record","name":"`, "", `","fields":[]}`, "")
		got := onlyNames.Replace(schema.Text + schema.References["Money"].Text)
		if errors.Is(err, registry.ErrAmbiguous) {
			got = "ambiguous"
		} else if errors.Is(err, registry.ErrNotFound) {
			got = "missing"
		}
		if got != want {
			t.Errorf("schema %d of %s is %q, want %q: %v", id, subject, got, want, err)
		}
	}
	r := connect(t, registry.ConfluentConfig{URL: fake.URL()})
	for range 2 { // the second time from the cache
		look(r, "elsewhere-value", 1, "ambiguous")
		look(r, "refunds-value", 1, "RefundCents")
		look(r, "orders-value", 1, "OrderFrancs")
		look(r, "orders-key", 1, "OrderKey")
		look(r, "order-events-value", 1, "Placed")
		look(r, "carts-value", 3, "ambiguous")
		look(r, "mirror.stock-value", 4, "Stock")
		look(r, "orders-value", 5, "missing")
		// A subject that is named after no topic says nothing about the message.
		look(r, "deliveries-value", 6, "Delivery")
		look(r, "dc1.deliveries-value", 6, "ambiguous")
		look(r, "deliveries-retry-value", 6, "ambiguous")
		look(r, "deliveries-key", 6, "ambiguous")
		// Contexts that agree leave no doubt, but they must agree on the references too.
		look(r, "dc1.invoices-value", 7, "Invoice")
		look(r, "dc1.prices-value", 8, "ambiguous")
		// The caller knows the record's name.
		look(r, "errors-shop.Failed", 9, "Failed")
		look(r, "errors-shop.Failed", 10, "Failed")
		look(r, "errors-shop.Failed", 11, "Failed")
	}
	look(connect(t, registry.ConfluentConfig{URL: fake.URL() + "/contexts/.shop"}), "elsewhere-value", 1, "OrderFrancs")
	look(connect(t, registry.ConfluentConfig{URL: fake.URL() + "/contexts/:.:"}), "elsewhere-value", 1, "RefundCents")
}

func TestARegistryWithoutContextsThatWantsTheSubjectToMatch(t *testing.T) {
	r := connect(t, registry.ConfluentConfig{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.String() != "/schemas/ids/1" {
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
			return
		}
		_, _ = fmt.Fprint(w, `{"schema": "found"}`)
	})})
	if schema, err := r.Schema(registry.WithSubject(t.Context(), "orders-value"), registry.ID{Number: 1}); schema.Text != "found" {
		t.Errorf("got %+v, %v", schema, err)
	}
}
