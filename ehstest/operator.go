package ehstest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"

	"github.com/ehs/ehs/errorstate"
)

// Resend sends the error's message again as an operator, and calls Settle.
func (in *Instance) Resend(e errorstate.Error) {
	in.t.Helper()
	in.act(e, errorstate.ActionResend, "")
}

// Close closes the error as an operator, and calls Settle.
func (in *Instance) Close(e errorstate.Error, reason string) {
	in.t.Helper()
	in.act(e, errorstate.ActionClose, reason)
}

// act goes through the API, so that the action is checked and audited like an operator's.
func (in *Instance) act(e errorstate.Error, action errorstate.Action, reason string) {
	in.t.Helper()
	body, err := json.Marshal(map[string]string{"reason": reason})
	in.check(err)
	url := in.URL() + "/api/v1/errors/" + e.ID.String() + "/" + string(action)
	request := httptest.NewRequestWithContext(in.t.Context(), http.MethodPost, url, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	response := httptest.NewRecorder()
	in.server.Config.Handler.ServeHTTP(response, request)
	if response.Code != http.StatusNoContent {
		in.t.Fatalf("ehstest: cannot %s error %s: status %d: %s", action, e.ID, response.Code, response.Body)
	}
	in.Settle()
}
