package e2e

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ehs/ehs/e2e/servers"
)

func startDemo(t *testing.T) (url string) {
	program := filepath.Join(t.TempDir(), "demo")
	ok(t, servers.Build(t.Context(), "..", program, "./examples/demo"))
	addrs, err := servers.FreeAddrs(1)
	ok(t, err)
	demo, err := servers.Start(exec.Command(program, "-addr", addrs[0]), program+".log", func() error {
		if _, body := get("http://" + addrs[0] + "/healthz"); body != "ok\n" {
			return errors.New(body)
		}
		return nil
	})
	ok(t, err)
	t.Cleanup(func() { demo.Stop(syscall.SIGTERM) })
	await(t, "the demo's story", func() bool { return strings.Contains(demo.Output(), "Open http://"+addrs[0]) })
	return "http://" + addrs[0]
}

func TestEveryPageOfTheDemo(t *testing.T) {
	t.Parallel()
	url, b := startDemo(t), openBrowser(t)
	b.open(url)
	b.see("Regressed")
	b.inspect("overview")
	b.click("#teams a[href$=finance]")
	b.see("Overview of finance")
	b.see("1,920 need an operator")
	b.inspect("team-overview")
	b.open(url)

	b.click("th.unresolved a")
	b.click("a.row")
	b.see("Its errors")
	b.inspect("group")
	b.click("#summary button[value=resend]")
	b.see("Resend 1,800 errors?")
	b.see("billing · OrderPlaced · UNSUPPORTED_CURRENCY")
	b.see("Group billing is running.")
	b.see("Also received by inventory.")
	b.inspect("confirm")
	b.click("[formaction$=cancel]")
	b.see("Cancelled")
	b.press("3")
	b.see("Fixed in release 4.2")
	b.inspect("operations")
	b.click("tr:has(.halted) a.row")
	b.see("of the 10 resends of a wave had failed again") // it halts at the fifth, if that comes before the others
	b.see("Worked 0 Still unresolved 10")
	b.inspect("halted")
	b.click("#resume")
	b.see("Running")
	b.click("#pause")
	b.see("Paused")
	b.inspect("operation")
	b.click("#resume")
	b.see("Running")
	b.click("#cancel")
	b.see("Cancelled")

	b.open(url)
	b.see("waits for approval")
	b.click(".banner a[href*='/operations/']")
	b.see("Would change 120 ")
	b.see("Reason: The till wrote SFR for CHF")
	b.inspect("demo-proposal")
	b.click("#approve")
	b.see("approved by visitor")
	b.see("Worked 120 Still unresolved 0")
	b.press("8")
	b.see("each parcel is booked once")
	b.expect(`document.querySelector("[id^=errors-of]").innerText`, "40")
	b.inspect("demo-rules")

	b.open(url + "/errors?state=all&outcome=failed-again&code=BANK_UNAVAILABLE")
	b.click("a.row")
	b.see("It failed again.")
	b.click("#outcome strong a")
	b.see("Attempt 2")
	b.inspect("outcome")
	b.open(url + "/errors?service=invoicing")
	b.click("a.row")
	b.click("[popovertarget=resend]")
	b.see("Group invoicing is down.")
	b.inspect("preflight")
	b.press(kb.Escape)
	b.click("a[href*='/groups/']")
	b.see("Its errors")
	b.click("[popovertarget=pause]")
	b.see("Pause this problem's automatic resends?")
	b.eval(`document.querySelector("#pause input[name=reason]").focus()`)
	b.press("The tax service is moving" + kb.Enter)
	b.see("Reason: The tax service is moving")
	b.inspect("paused-group")
	b.open(url + "/holds")
	b.inspect("holds")
	b.click("[id^=end-pause]")
	b.see("Automatic resends are running")

	b.open(url + "/errors?limit=15&service=inventory")
	b.inspect("errors")
	b.open(url + "/errors?q=ORD-1003")
	b.see("These are all the errors with that key or id.")
	b.expect(`new URL(document.querySelector("#list").getAttribute("action"), location).searchParams.get("identifier")`, "ORD-1003")
	b.inspect("identified")
	b.click("a[href*=texts]")
	b.see("ORD-1003")
	b.click("a.row")
	b.see("It still failed after 3 retries.")
	b.inspect("error")
	b.click("a[href$=edit]")
	b.see("Review the changes")
	b.eval(`(v => v.value = v.value.replace("alpine-express", "post"))(document.querySelector("textarea"))`)
	b.click("button[value=review]")
	b.see(`"carrier":"post"`)
	b.inspect("edit")
	b.click("button[value=send]")
	b.see("Nothing is done until a second user approves.")
	proposal := strings.Replace(b.eval("location.origin + location.pathname"), "/operations/", "/api/v1/operations/", 1)
	await(t, "the colleague's approval", func() bool {
		_, body := get(proposal)
		return strings.Contains(body, `"done":1`)
	})
	b.click("#preview .bar a")
	b.see("Changed before the resend")
	b.see("(approved by day-shift)")

	b.press("4")
	b.see("1 dead letter")
	b.inspect("dead-letters")
	b.click("a.row")
	b.see("sent to the wrong topic")
	b.inspect("dead-letter")
	b.click("[popovertarget=reactivate]")
	b.press("shop.orders" + kb.Enter)
	b.see("It became this error.")
	b.inspect("reactivated")
	b.press("7")
	b.see("Intake is reading")
	b.inspect("intake")
	b.press("5")
	b.see("Reactivated a dead letter")
	b.inspect("audit")
	b.open(url + "/errors?stack=(")
	b.see("no regular expression")
	b.open(url + "/errors/gone")
	b.see("There is no such error")
	b.inspect("not-found")

	b.eval(`Object.assign(document.querySelector("h1").style, {position: "absolute", width: "9000px"})`)
	if faults := b.faults(); !strings.Contains(faults, "sideways") {
		t.Errorf("the inspection missed a page that was spoilt on purpose: %q", faults)
	}
	b.eval(`document.querySelector("main").append(document.createElement("input"))`)
	if faults := b.faults(); !strings.Contains(faults, "label") {
		t.Errorf("the inspection missed a field without a label: %q", faults)
	}
}
