package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/identity"
	"github.com/ehs/ehs/internal/testkit/issuertest"
)

// behindIngress starts two instances that take requests in turn. The ingress strips its prefix for one of them.
func (s *system) behindIngress(settings ...string) (public string) {
	ingress := httptest.NewUnstartedServer(nil)
	public = "http://" + ingress.Listener.Addr().String() + "/ops/ehs"
	var backends []http.Handler
	for range 2 {
		target, err := url.Parse(s.serve(append(settings, "EHS_PUBLIC_URL="+public)...).url)
		ok(s, err)
		backends = append(backends, httputil.NewSingleHostReverseProxy(target))
	}
	backends[0] = http.StripPrefix("/ops/ehs", backends[0])
	var turn atomic.Int32
	ingress.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { backends[turn.Add(1)%2].ServeHTTP(w, r) })
	ingress.Start()
	s.Cleanup(ingress.Close)
	return public
}

func TestSignInSearchEditEraseAndBulkActionsInTheBrowser(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="document.title='run'">`
	s, issuer := newSystem(t), issuertest.Start(t)
	issuer.Identity, issuer.Access = issuertest.Claims{"preferred_username": "on-call"}, issuertest.Claims{
		"realm_access": map[string]any{"roles": []string{"ops"}},
	}
	public := s.behindIngress("EHS_AUTH=oidc", "EHS_OIDC_ISSUER="+issuer.URL, "EHS_OIDC_CLIENT_ID="+issuertest.ClientID,
		"EHS_ACCESS_RULES=claim=realm_access.roles value=ops permissions=all")
	report := func(from, to int) {
		var lines strings.Builder
		for i := from; i < to; i++ {
			fmt.Fprintf(&lines, "k%d\t{\"customer\":9007199254740993,\"n\":%d}\n", i, i)
		}
		s.kcat(lines.String(), "-P", "-p", "0", "-K\t", "-t", s.errorTopic, "-H", "ehs-topic="+s.orders, "-H", "ehs-service=billing",
			"-H", "ehs-message="+markup, "-H", "ehs-failed-at=2026-03-01T14:30:00Z")
		s.awaitState(to, errorstate.Permanent)
	}
	report(0, 60)
	b := openBrowser(t)

	// Signing in leads back to the link that was opened.
	b.open(public + "/errors?service=billing")
	b.click("#sign-in")
	b.see("60 errors")
	b.see(markup)
	b.expect(`location.search + " " + document.querySelector("tbody time").title.includes("11:30:00")`, "?service=billing true")

	// Live refresh brings new errors, but not during a selection.
	report(60, 61)
	b.see("61 errors")
	b.press("jx")
	b.see("Paused")
	var at [2]float64
	const fourthCheckbox = `document.querySelectorAll("tbody input")[3].getBoundingClientRect()`
	ok(t, json.Unmarshal([]byte(b.eval(`(r => JSON.stringify([r.x + 5, r.y + 5]))(`+fourthCheckbox+`)`)), &at))
	b.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ButtonModifiers(input.ModifierShift)))
	b.see("4 selected")
	b.press("c")
	b.see("Close 4 errors?")
	b.do(chromedp.Focus("input[name=reason]", chromedp.ByQuery))
	b.press("obsolete" + kb.Enter)
	b.see("Finished")
	s.awaitState(4, errorstate.Deleted)

	// Search, edit and resend, with every digit.
	b.press("2")
	b.see("57 errors")
	b.do(input.DispatchKeyEvent(input.KeyDown).WithKey("/")) // press would type the slash whatever the page does
	b.press("k7" + kb.Enter)
	b.see("1 error ")
	b.expect("location.search", "?q=k7")
	b.press("j" + kb.Enter)
	b.see(`"customer": 9007199254740993`)
	stale := b.eval("location.href")
	b.eval(`navigator.clipboard.writeText = async (text) => { window.copied = text }`)
	b.click("[data-copy=value-JSON]")
	b.expect("window.copied", "{\n  \"customer\": 9007199254740993,\n  \"n\": 7\n}")
	b.click("a[href$=edit]")
	b.see("Review the changes")
	b.eval(`(v => v.value = v.value.replace(":7", ":70"))(document.querySelector("textarea"))`)
	b.click("button[value=review]")
	b.see(`"n":7} + {"customer":9007199254740993,"n":70}`)
	b.click("button[value=send]")
	b.see("on-call edited and resent")
	if got := s.kcat("", "-C", "-e", "-t", s.orders, "-f", "%k %s"); got != `k7 {"customer":9007199254740993,"n":70}` {
		t.Errorf("sent %s", got)
	}
	b.expect(fmt.Sprintf(`fetch(%q, {method: "POST"}).then(r => r.status)`, stale+"/resend"), "409")

	// Reopen one, erase it, and resend all that match across pages.
	b.open(public + "/errors?state=closed&reason=OBSOLETE")
	b.click("a.row")
	b.see("Reopen")
	b.click("form[action$=reopen] button")
	b.see("An operator reopened it.")
	b.click("[popovertarget=erase]")
	b.press("request 17" + kb.Enter)
	b.see("This error has been erased")
	b.open(public + "/errors")
	b.click("input[name=all]")
	b.press("r")
	b.see("Resend 56 errors?")
	b.click("#confirm")
	b.see("Sent, outcome unknown 56")
	s.awaitState(57, errorstate.PermanentRetried)

	b.open(public + "/?state=all")
	b.click("a.row")
	b.see("Ticket and notes")
	b.click("input[name=ticket]")
	b.press("OPS-7" + kb.Enter)
	b.see("Saved by on-call")
	b.click("form[action$=sign-out] button")
	b.see("Signed out")
	b.open(public)
	b.see("Sign in")
}

// A browser turns each line end in a text area into CRLF, drops a leading one, and drops those in an input field.
func TestAnEditInTheBrowserChangesNoOtherByte(t *testing.T) {
	t.Parallel()
	s, b := newSystem(t), openBrowser(t)
	in := s.serve()
	headers := slices.Concat(awkwardHeaders, headersOf("lines=a\r\nb", "spaces= a  b\t", "=no name", "a\nb=1"))
	for i, value := range []string{
		`{"a": 1, "s": "old"}`, "{\"s\":\"old\"}\n", "\nold\n\n", "\r\nold\r\n", "\ufeff<a>&amp;\u00a0\u0085\u2028\v\f</textarea> old \t",
		"a\r\nb\nold\rc\n\r", "MSH|x\rITM|old\r",
	} {
		original := errorstate.Record{Topic: s.orders, Key: []byte("k"), Value: []byte(value), Headers: headers}
		report := original
		report.Headers = slices.Concat(headers, headersOf("ehs-topic="+s.orders, "ehs-partition=0", "ehs-service=billing"))
		produce(t, s.errorTopic, report)
		b.open(in.url + "/errors/" + in.awaitErrors(t, s.orders, i+1)[0].ID.String())
		b.expect(`document.getElementById("value-Text").textContent`, value)
		b.click("a[href$=edit]")
		b.see("Review the changes")
		b.eval(`((v, at = v.value.indexOf("old")) => (v.focus(), v.setSelectionRange(at, at + 3)))(document.querySelector("textarea"))`)
		b.press("new")
		b.click(".header:last-child input")
		b.press("added\t1")
		b.click("button[value=review]")
		b.see("1 message to " + s.orders)
		b.expect(`[...document.querySelectorAll(".diff mark")].map(m => m.textContent)`, "old,new")
		if i == 0 { // a change that the page's script does not notice is reviewed again
			b.eval(`(v => v.value = v.value.replace("new", "other"))(document.querySelector("textarea"))`)
			b.click("button[value=send]")
			b.see(`+ {"a": 1, "s": "other"}`)
			b.eval(`(v => v.value = v.value.replace("other", "new"))(document.querySelector("textarea"))`)
			b.click("button[value=review]")
			b.see(`+ {"a": 1, "s": "new"}`)
		}
		b.click("button[value=send]")
		b.see("Changed before the resend")

		fetched := franz(t, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.orders: {0: kgo.NewOffset().At(int64(i))}}))
		r := fetched.PollRecords(t.Context(), 1).Records()[0]
		sent := errorstate.Record{Topic: r.Topic, Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			sent.Headers = append(sent.Headers, errorstate.Header(h))
		}
		sent, _ = identity.RemoveResendMark(sent)
		original.Value, original.Headers = []byte(strings.Replace(value, "old", "new", 1)), slices.Concat(headers, headersOf("added=1"))
		if describe(sent) != describe(original) {
			t.Errorf("sent %s\nwant %s", describe(sent), describe(original))
		}
	}
}
