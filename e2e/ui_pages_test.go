package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/resend"
)

// The parts share one browser, since starting one costs more than they do.
func TestThePagesDoNotMislead(t *testing.T) {
	t.Parallel()
	b := openBrowser(t)
	t.Run("an incident leads the overview", func(t *testing.T) { anIncidentLeads(onShift(t, b)) })
	t.Run("a search shows a key's history, and reads times as typed", func(t *testing.T) { searches(onShift(t, b)) })
	t.Run("a continued search keeps its matches", func(t *testing.T) { searchingOn(onShift(t, b, ehs.WithSearchTime(time.Nanosecond))) })
	t.Run("a page is true or says that it is not", func(t *testing.T) { pagesAreTrue(onShift(t, b)) })
	t.Run("a replay accounts for every message", func(t *testing.T) { replayInTheBrowser(onShift(t, b)) })
	t.Run("nothing typed is lost", func(t *testing.T) { typedTextStays(onShift(t, b)) })
	t.Run("an overtaken error shows the newer message", func(t *testing.T) {
		overtakenError(onShift(t, b, ehs.WithServices(resend.Service{Name: "billing", Ordered: true})))
	})
	t.Run("problems are merged and parted", func(t *testing.T) { problemsAreMerged(onShift(t, b)) })
	t.Run("an edit becomes an approved repair", func(t *testing.T) { anEditBecomesAnApprovedRepair(t, b) })
	t.Run("bytes are uploaded", func(t *testing.T) { bytesAreUploaded(onShift(t, b)) })
	t.Run("a rule is made and undone", func(t *testing.T) { aRuleIsMadeAndUndone(onShift(t, b)) })
	t.Run("a team sees its own problems", func(t *testing.T) { aTeamSeesItsProblems(onShift(t, b, withTeams())) })
	t.Run("dead letters can be put right", func(t *testing.T) { deadLettersArePutRight(onShift(t, b)) })
}

func anIncidentLeads(s shift) {
	longAgo := "ehs-failed-at=" + s.in.Now().AddDate(0, 0, -14).Format(time.RFC3339)
	for i := range 24 {
		s.fail("", fmt.Sprint(i), "known", fmt.Sprint("ehs-code=OLD_", i/2), longAgo)
	}
	s.fail("", "v", "the disk is full", "ehs-service=mail")
	s.in.Settle()
	s.visit("/")
	s.see("First seen Last seen the disk is full New")
	s.expectCount(".pill.new", 1)
	s.click("th.unresolved a")
	s.see("Last seen known")
	s.fill("input[name=service]", "MAIL"+kb.Enter)
	s.see("1 problem ")
	s.visit("/?mark=regressed")
	s.see("No problem matches")
	s.visit("/?cursor=50")
	s.see("Nothing more on this page")
	s.press("6")
	s.see("Holds and pauses")
	s.press("7")
	s.see("How the reading of the error topics goes")
}

func searches(s shift) {
	s.fail("order-2001", "Dear Ada", "declined for order-2001", "ehs-failed-at=2026-03-01T00:30:30Z")
	s.fail("order-20010", "other", "declined for order-20010")
	s.asBob("POST /errors/"+s.in.Errors()[0].ID.String()+"/close", `{"reason": "refunded"}`)
	s.visit("/errors?state=open")
	s.fill("input[name=q]", "order-2001"+kb.Enter)
	s.see("These are all the errors with that key or id.")
	s.see("refunded order-2001 billing orders Closed")
	s.click(".segments a[href*='state=open']")
	s.see("1 error in all has that key or id; the filters hide some.")
	s.visit("/errors?reason=refund")
	s.see("1 error ")
	s.visit("/errors?q=ada")
	s.click("#in-payloads")
	s.see("declined for order-2001 ")

	s.visit("/errors?state=all&service=Billing")
	s.see("2 errors")
	s.fill("input[name=from]", "2026-03-01 9:30")
	s.fill("input[name=to]", "1.3.2026 9:30"+kb.Enter)
	s.see("9:30:30")
	s.expectValue("input[name=from]", "2026-03-01 9:30")
	s.fill("input[name=from]", "2026-02-30"+kb.Enter)
	s.see(`from="2026-02-30" cannot be used: there is no such day.`)

	s.visit("/errors?state=all&sort=failedAt")
	const export = `(form => fetch(form.querySelector("[value=ndjson]").formAction,
		{method: "POST", body: new URLSearchParams(new FormData(form, form.querySelector("[value=ndjson]")))})
		.then(r => r.text()).then(t => t.trim().split("\n").map(line => JSON.parse(line).content.key.text))
	)(document.querySelector("#list"))`
	s.expect(export, "order-2001,order-20010")
	s.click("tbody tr:last-child input")
	s.expect(export, "order-20010")
}

func searchingOn(s shift) {
	for _, value := range []string{"hay", "hay", "needle"} {
		s.fail(value, value, "declined")
	}
	s.in.Settle()
	s.visit("/errors?payload=needle&sort=-createdAt")
	for range 3 {
		s.see("1+ errors")
		s.click("#search-on")
	}
	s.see("1 error ")
	s.expectCount("#search-on", 0)
	s.expectCount("tbody tr", 1)
}

func pagesAreTrue(s shift) {
	release := make(chan struct{})
	s.in.Consume("billing", "orders", func(ctx context.Context, _ *sarama.ConsumerMessage) error {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return nil
	})
	s.fail("k", "the payload", "declined", "ehs-group=billing")
	s.visit("/errors/" + s.in.Errors()[0].ID.String())
	s.click("[popovertarget=resend]")
	s.see("1 message to orders")
	s.eval(`(button => (button.click(), button.click()))(document.querySelector("#resend button"))`)
	s.see("Attempt 1 Resent Waiting")
	close(release)
	s.see("It was consumed.")
	s.see("Attempt 1 Resent Consumed")
	s.see("the payload")
	s.refresh()
	if views := strings.Count(s.asBob("GET /audit", ""), "view-message"); views != 2 {
		s.Errorf("two visits were audited as %d views", views)
	}

	s.eval(`getSelection().selectAllChildren(document.querySelector("h1"))`)
	s.see("Paused")
	s.eval(`getSelection().removeAllRanges()`)
	s.see("Live")
	s.frozen.Lock()
	thaw := sync.OnceFunc(s.frozen.Unlock)
	defer thaw()
	s.see("Not updating")
	s.see("The service does not answer.")
	thaw()
	s.see("Live")

	s.visit("/holds")
	for _, length := range []string{"2d", "3h"} {
		s.fill("input[name=service]", "payroll")
		s.fill("input[name=reason]", "migration")
		s.fill("input[name=for]", length+kb.Enter)
		s.see("That service has no errors so far. Check its spelling. The pause ends in " + length)
	}
	s.expectCount("[id^=end-pause]", 2)
	s.click("[id^=end-pause]")
	s.see("Holds and pauses Paused by anna: the automatic resends of payroll. That service has no errors so far. Check its spelling. " +
		"The pause ends in 3h")
	s.click("[id^=end-pause]", chromedp.ClickCount(2))
	s.expectCount("[aria-busy]", 0)
	s.refresh()
	s.expectCount("[id^=end-pause]", 1)
}

func replayInTheBrowser(s shift) {
	var mended atomic.Bool
	s.in.Consume("billing", "orders", func(context.Context, *sarama.ConsumerMessage) error {
		if mended.Load() {
			return nil
		}
		return consumer.Permanent(errors.New("the IBAN is wrong"), "IBAN", "")
	})
	for i := range 15 {
		s.fail(fmt.Sprint("order-", i), fmt.Sprint(i), "declined", "ehs-group=billing")
	}
	problem := "/groups/" + s.in.Errors()[0].GroupID.String()
	var op operator.Operation
	ok(s, json.Unmarshal([]byte(s.asBob("POST /operations?service=billing", `{"action": "resend"}`)), &op))
	page := "/operations/" + op.ID.String()
	s.visit(page)
	s.see("Worked 0 Still unresolved 10 Skipped 0 Waiting for an outcome 0 Waiting to be sent 5 In all 15")
	s.see("Halted")
	s.click("#unresolved")
	s.see("10 errors")
	for _, path := range []string{"/", problem} {
		s.visit(path)
		s.see("bob's operation to resend 15 errors has halted")
		s.see("10 with “the IBAN is wrong”")
	}
	s.become("vera")
	s.visit(page)
	s.see("Resuming needs the permission")
	s.expectCount("main button", 0)
	s.become("anna")

	mended.Store(true)
	s.visit(page)
	s.fill("input[name=rate]", "77")
	s.click("input[name=unguarded]")
	s.refresh()
	s.expectValue("input[name=rate]", "77")
	s.click("#resume")
	s.see("Worked 15 Still unresolved 0 Skipped 0 Waiting for an outcome 0 In all 15")
	s.see("anna resumed the operation: resend: service billing (77 a second; guard off)")

	s.visit("/audit")
	s.see("Started the operation to resend 15 errors")
	s.expectCount("tbody tr", 3)
	s.click("a[href*='operation=']")
	s.see("The entries of one operation")
	s.expectCount("tbody tr", 28)
	s.visit("/audit")
	s.fill("input[name=user]", "Anna")
	s.fill("input[name=message]", "order-3"+kb.Enter)
	s.see("Resent …")
	s.expectCount("tbody tr", 1)
}

func typedTextStays(s shift) {
	s.fail("k", "v", "declined")
	e := s.in.Errors()[0]
	problem := "/groups/" + e.GroupID.String()
	s.visit(problem)
	s.fill("textarea", "mine")
	s.click(".segments a[href*='7d']")
	s.click("#summary button[value=close]")
	s.see("Close 1 error?")
	s.visit(problem)
	s.see("Not saved yet")
	s.expectValue("textarea", "mine")

	s.asBob("PATCH "+problem, `{"ticket": "OPS-1", "notes": "his"}`)
	s.refresh()
	s.click("#save")
	s.see("bob edited the problem just now. Their ticket OPS-1 Their notes his")
	s.expectValue("textarea", "mine")
	s.click("#save")
	s.see("Saved by anna")
	s.expectValue("input[name=ticket]", "OPS-1")

	s.visit("/errors/" + e.ID.String())
	s.click("[popovertarget=close]")
	s.press("my reason")
	s.asBob("POST /errors/"+e.ID.String()+"/close", `{"reason": "his reason"}`)
	s.press(kb.Enter)
	s.see("This error is already closed, so nothing was done. bob closed it just now.")
	s.expectValue("#close input", "my reason")
	s.eval(`document.querySelector("#close form").submit()`) // as a browser without the script does
	s.see("Try again")
	s.expectValue("textarea[name=reason]", "my reason")
}

func deadLettersArePutRight(s shift) {
	for _, key := range []string{"first", "second"} {
		s.in.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Key: []byte(key), Value: []byte("not a report")})
	}
	s.in.Settle()
	s.visit("/dead-letters")
	s.see("not a report first 0-0")
	s.click("#page")
	s.click("[popovertarget=reactivate]")
	s.press("ordres" + kb.Enter)
	s.see(`None of the 2 dead letters was reactivated. The topic "ordres" does not exist`)
	s.asBob("POST /dead-letters/dismiss", `{"ids": ["0-1"]}`)
	s.fill("input[name=topic]", "orders"+kb.Enter)
	s.see("Only 1 of the 2 dead letters could be reactivated: 0-0. Dead letter 0-1 is off the list already. bob dismissed it just now.")
	s.see("No dead letters")

	s.visit("/dead-letters/0-0")
	s.see("anna reactivated it")
	s.click("#handled a")
	s.see("Reactivated from dead letter 0-0")
}

func overtakenError(s shift) {
	s.in.Consume("billing", "orders", func(_ context.Context, m *sarama.ConsumerMessage) error {
		if strings.Contains(string(m.Value), "Bern") {
			return nil
		}
		return consumer.Temporary(errors.New("the address book is down"), "DOWN", "")
	})
	for _, city := range []string{"Thun", "Bern", "Chur"} {
		s.in.Produce(consumer.Record{Topic: "orders", Key: []byte("customer-7"), Value: fmt.Appendf(nil, `{"city": %q}`, city)})
	}
	s.in.Advance(time.Minute)
	s.visit("/errors/" + s.in.Errors()[0].ID.String())
	s.see("It was overtaken: a resend would undo the newer message with its key at offset 1.")
	s.see(`"city": "Bern"`)
	s.see("Unresolved with its key Offset 0 Open Overtaken the address book is down Offset 2 Waiting its turn")
	s.inspect("overtaken")
	s.visit("/errors")
	s.click("input[name=all]")
	s.press("r")
	s.see("1 overtaken: a resend would undo a newer message with the same key.")
	s.click("input[name=include-overtaken]")
	s.click("#confirm")
	s.see("with overtaken messages")
}
