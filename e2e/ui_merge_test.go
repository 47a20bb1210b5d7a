package e2e

func problemsAreMerged(s shift) {
	for _, message := range []string{
		"no answer from branch Thun", "no answer from branch Bern", "no answer from branch Bad Ragaz",
		"connection reset by <b>10.0.3.7</b>", "card declined for order-20009",
	} {
		s.fail("", message, message)
		s.in.Settle()
	}
	errs := s.in.Errors()
	stays, goes := errs[0].GroupID.String(), errs[3].GroupID.String()
	s.asBob("PATCH /groups/"+goes, `{"ticket": "SHOP-2", "notes": "Since Monday."}`)
	s.visit("/")
	s.see("3 problems")
	s.see("card declined for <*>")
	s.click("#row-" + stays)
	s.see("no answer from branch <*>")
	s.click("#choose-groups")
	s.see("Choose the problems of billing")
	s.expectCount("tbody tr", 2)
	s.click("#of-" + goes + " input")
	s.see("1 selected")
	s.inspect("merge")
	s.click("#merge")
	s.see("Resend all 4")
	s.expectValue("input[name=ticket]", "SHOP-2")
	s.expectCount("#merged b", 0)
	s.inspect("merged")

	s.visit("/groups/" + goes) // as the link in its task does
	s.see("Resend all 4")
	s.become("vera")
	s.visit("/groups/" + stays)
	s.see("merged into this one")
	s.expectCount("#merged button, #choose-groups", 0)
	s.become("anna")
	s.visit("/groups/" + stays)
	s.click("#unmerge-" + goes)
	s.see("Resend all 1")
	s.expectValue("textarea[name=notes]", "Since Monday.")
	s.visit("/audit")
	s.see("Unmerged problem " + goes)
}
