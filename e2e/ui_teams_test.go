package e2e

import (
	"github.com/chromedp/chromedp/kb"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/resend"
)

func withTeams() ehs.Option {
	return ehs.WithServices(
		resend.Service{Name: "billing", Team: "Payments"}, resend.Service{Name: "tax*", Team: "payments"},
		resend.Service{Name: "mail", Team: "R&D <b>"}, resend.Service{Name: "search", Team: "quiet"},
	)
}

func aTeamSeesItsProblems(s shift) {
	s.fail("", "1", "card declined")
	s.fail("", "2", "card declined")
	s.fail("", "3", "no rate", "ehs-service=tax&duty")
	s.fail("", "4", "the disk is full", "ehs-service=mail")
	s.fail("", "5", "out of stock", "ehs-service=stock")
	s.in.Settle()
	s.visit("/")
	s.see("4 problems 5 need an operator")
	s.expectCount("main b", 0)

	s.click("#teams a[href$=Payments]")
	s.see("Overview of Payments")
	s.see("2 problems 3 need an operator")
	s.see("Failures 3 failures")
	s.inspect("team")
	s.click("[aria-label='Time shown'] a")
	s.see("Last 1h")
	s.fill("input[name=service]", "mail"+kb.Enter)
	s.see("No problem matches")
	s.click(".empty a")
	s.see("2 problems 3 need an operator")
	s.click("#problems .bar .muted a")
	s.see("3 errors")
	s.expect(`[...document.querySelectorAll("label input[name=service]")].map(e => e.value)`, "billing,tax&duty")
	s.inspect("team-errors")

	s.visit("/?team=r%26d+%3CB%3E")
	s.see("1 problem 1 need an operator")
	s.expect(`document.querySelector("#teams [aria-current]").textContent`, "R&D <b>")
	s.click("a.row")
	s.see("mail · Team R&D <b>")
	s.inspect("team-problem")
	s.click("#summary a[href*=team]")
	s.see("Overview of R&D <b>")

	s.click("#teams a[href$=quiet]")
	s.see("Nothing is failing for this team")
	s.expectCount("#overview a[href*='/errors']", 0)
	s.inspect("quiet-team")
	s.visit("/?team=paymants")
	s.see(`"paymants" is no team. There are: Payments, quiet, R&D <b>.`)
}
