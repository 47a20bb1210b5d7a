package httpapi_test

import (
	"encoding/json"
	"testing"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/httpapi/access"
)

func TestTheUsualRouteAnswersWithItsProposal(t *testing.T) {
	t.Parallel()
	w := start(t, ehs.WithApproval(ehs.Approval{Edit: true, Erase: true}))
	bob := w.as("bob", access.Grant{Permissions: access.Permissions()})
	for action, body := range map[string]string{"edit-and-resend": `{"value": "{}"}`, "erase": `{"reason": "r"}`} {
		path := "/errors/" + w.fail("billing").ID.String()
		var proposal struct{ ID, State string }
		if err := json.Unmarshal(w.want(202, "POST "+path+"/"+action, body).body, &proposal); err != nil || proposal.State != "proposed" {
			t.Fatalf("%s: got %+v and %v", action, proposal, err)
		}
		w.want(403, "POST /operations/"+proposal.ID+"/approve", "")
		w.Settle()
		isOpen := func() bool { return read[struct{ State errorstate.State }](w, "GET "+path, "").State.Open() }
		if !isOpen() {
			t.Errorf("%s was done before its approval", action)
		}
		bob.want(200, "POST /operations/"+proposal.ID+"/approve", "")
		w.Settle()
		if isOpen() {
			t.Errorf("%s was not done after its approval", action)
		}
	}
}
