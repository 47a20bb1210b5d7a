package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/failure/registry"
)

const paymentSchema = `{"type": "record", "name": "Payment",
	"fields": [{"name": "id", "type": "long"}, {"name": "currency", "type": "string"}]}`

// paymentRegistry returns the option for a registry, and what encodes a payment.
func paymentRegistry(t *testing.T) (ehs.Option, func(id int, currency string) string) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	schemas, err := registry.NewConfluent(registry.ConfluentConfig{URL: fake.URL()})
	ok(t, err)
	schema, err := schemas.Register(t.Context(), "orders-value", registry.Schema{Text: paymentSchema})
	ok(t, err)
	return ehs.WithSchemaRegistry(schemas), func(id int, currency string) string {
		body, err := avro.MustParse(paymentSchema).Encode(map[string]any{"id": id, "currency": currency})
		ok(t, err)
		return string(schema.Frame(body))
	}
}

// watchOrders returns what compares the values that billing has got so far.
func (s shift) watchOrders() func(want ...string) {
	var mu sync.Mutex
	var sent []string
	s.in.Consume("billing", "orders", func(_ context.Context, m *sarama.ConsumerMessage) error {
		mu.Lock()
		defer mu.Unlock()
		sent = append(sent, string(m.Value))
		return nil
	})
	return func(want ...string) {
		s.Helper()
		s.in.Settle()
		mu.Lock()
		defer mu.Unlock()
		if !slices.Equal(sent, want) {
			s.Errorf("sent %q, want %q", sent, want)
		}
	}
}

func anEditBecomesAnApprovedRepair(t *testing.T, b browser) {
	withRegistry, payment := paymentRegistry(t)
	s := onShift(t, b, withRegistry, ehs.WithApproval(ehs.Approval{Edit: true}))
	for _, value := range []string{payment(1, "SFR"), payment(2, "SFR"), payment(3, "EUR"), "\x00\xff"} {
		s.fail("k", value, "unknown currency")
	}
	wantSent := s.watchOrders()
	first := s.in.Errors()[0].ID.String()
	s.visit("/errors/" + first + "/edit")
	s.expectValue("textarea[name=value]", "{\n  \"id\": 1,\n  \"currency\": \"SFR\"\n}")
	s.fill("textarea[name=value]", `{"id": 1, "currency": 5}`)
	s.click("button[value=review]")
	s.see("/currency")
	s.fill("textarea[name=value]", `{"id": 1, "currency": "CHF"}`)
	s.click("button[value=review]")
	s.see(`+ "currency": "CHF"`)
	s.inspect("edit-avro")
	s.click("button[value=repair]")
	s.see("Would change 2 Stay the same, and are sent 1 Do not fit, and are never sent 1")

	s.click("#repair summary")
	s.eval(`document.querySelectorAll("select[name=kind]")[2].value = "set-header"`)
	s.fill(".step:nth-of-type(3) input[name=what]", "repaired"+kb.Tab+"yes")
	s.inspect("repair")
	s.click("#try-repair")
	s.see("Set a header: repaired → yes Would change 2 ")
	s.click("#confirm")
	s.see("Nothing is done until a second user approves.")
	s.expectCount("#approve, #repair", 0)
	wantSent()

	s.become("bob")
	s.visit("/")
	s.see("waits for approval")
	s.click(".banner a[href*='/operations/']")
	s.see("+ repaired: yes")
	s.inspect("proposal")
	s.click("#approve")
	s.see("approved by bob")
	wantSent(payment(1, "CHF"), payment(2, "CHF"), payment(3, "EUR"))
	s.become("anna")
	s.visit("/errors/" + first)
	s.see(`+ "currency": "CHF"`)
	s.see("(approved by bob)")
}

func bytesAreUploaded(s shift) {
	const content = "\x00\r\n\xff\n"
	file := filepath.Join(s.TempDir(), "value.bin")
	ok(s, os.WriteFile(file, []byte(content), 0o600))
	wantSent := s.watchOrders()
	s.fail("k", "\x00\xfe", "unreadable")
	s.visit("/errors/" + s.in.Errors()[0].ID.String() + "/edit")
	s.do(chromedp.SetUploadFiles("input[name=value-file]", []string{file}, chromedp.ByQuery))
	s.fill("textarea[name=key]", "other")
	s.click("button[value=review]")
	s.see("+ (key) other")
	s.see("00 0d 0a ff 0a")
	s.click("button[value=send]")
	s.see("Changed before the resend")
	wantSent(content)
}

func aRuleIsMadeAndUndone(s shift) {
	s.fail("", "first", "duplicate order 1")
	s.visit("/groups/" + s.in.Errors()[0].GroupID.String())
	s.click("[popovertarget=rule]")
	s.click("#rule input[value=close]")
	s.fill("#rule input[name=reason]", "sent <b>twice</b>")
	s.inspect("rule-form")
	s.click("#create-rule")
	s.see("anna's rule closes the new errors of this problem")
	s.fail("", "second", "duplicate order 2")
	s.fail("", "third", "duplicate order 3")
	closed := s.in.Errors()[2]
	s.visit("/errors/" + closed.ID.String())
	s.see("anna's rule closes such errors: sent <b>twice</b>")
	s.click("#rule a")
	s.see("Close duplicate order <*> of billing")
	s.inspect("rules")
	s.click("#end-rule-" + closed.RuleID.String())
	s.see("Ended by anna")
	s.click("#reopen-" + closed.RuleID.String())
	s.see("Reopen 2 errors?")
}
