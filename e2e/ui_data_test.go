package e2e

import (
	"strings"
	"testing"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/testkit/compressed"
)

func TestDataLooksAsItIsInTheBrowser(t *testing.T) {
	t.Parallel()
	s, b := newSystem(t), openBrowser(t)
	in := s.serve()
	long := strings.Repeat("token ", 700) + "end"
	headers := headersOf("tenant=acme ", "trace id\t=a  b", "city=Z\xfcrich", "long="+long)
	value := compressed.Gzip("{\"city\":\"Z\xfcrich\",\"sum\":\"1\u00a0200\"}")
	letter := errorstate.Record{Key: []byte("order-7 "), Value: value, Headers: headers}
	report := letter
	report.Headers = append(headers, headersOf("ehs-topic="+s.orders, "ehs-service=billing")...)
	produce(t, s.errorTopic, letter, report)
	id := in.awaitErrors(t, s.orders, 1)[0].ID.String()
	download := func(link string) string {
		return `fetch(document.querySelector('` + link + `').href).then(r => r.text())`
	}

	for _, path := range []string{"/dead-letters/0-0", "/errors/" + id} {
		b.open(in.url + path)
		b.see(`gzip · Latin-1 Copy { "city": "Zürich"`)
		b.see(`Key "order-7 " tenant "acme " "trace id\t" "a \x20b" city Zürich Latin-1 · "Z\xfcrich"`)
		b.expect(`getComputedStyle(document.querySelector("#value-JSON [data-code]"), "::before").content`, `"U+00A0"`)
		b.expect(`document.getElementById("value-Text").textContent`, "{\"city\":\"Zürich\",\"sum\":\"1\u00a0200\"}")
		b.expect(download("dd a"), long)
	}
	b.inspect("message")

	b.click("a[href$=edit]")
	b.see("Value, JSON")
	b.expect(`document.querySelector("[name=value]").value.includes("Zürich")`, "true")
	b.expect(`document.querySelector("[name=header-value]").value`, `"acme "`)
	b.eval(`document.querySelector("[name=header-value]").value = '"acme"'`)
	b.click("button[value=review]")
	b.see(`- tenant (quoted): "acme " + tenant: acme`)
	b.inspect("review")
	b.click("button[value=send]")
	b.see("Changed before the resend")
	sent := download(`a[href$="form=edited&part=headers"]`)
	b.expect(sent+`.then(JSON.parse).then(h => h[0].value.text + "|" + h[1].value.text)`, "acme|a  b")
}
