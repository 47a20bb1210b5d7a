package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
	"github.com/ehs/ehs/httpapi/access"
)

// shift is an in-process service, and a browser in which anna works. Her colleague bob acts through the API.
type shift struct {
	browser
	in *ehstest.Instance
	// frozen keeps requests from being answered while it is locked.
	frozen *sync.RWMutex
}

// onShift starts a service for a browser that is open already. The user vera may only view.
func onShift(t *testing.T, b browser, options ...ehs.Option) shift {
	s := shift{browser: browser{t, b.tab}, frozen: &sync.RWMutex{}}
	options = append(options, ehs.WithLogger(zap.NewNop()), ehs.WithAuthenticator(access.AuthenticatorFunc(s.authenticate)))
	s.in = ehstest.Start(t, options...)
	s.in.CreateTopic("orders", 1)
	t.Cleanup(func() { s.open("about:blank") })
	return s
}

func (s shift) authenticate(r *http.Request) (access.Principal, error) {
	s.frozen.RLock()
	defer s.frozen.RUnlock()
	name, permissions := "anna", access.Permissions()
	if cookie, err := r.Cookie("user"); err == nil {
		name = cookie.Value
	}
	if name == "vera" {
		permissions = []access.Permission{access.View, access.ViewGroups}
	}
	return access.Principal{Name: name, Grants: []access.Grant{{Permissions: permissions}}}, nil
}

func (s shift) visit(path string) {
	s.Helper()
	s.open(s.in.URL() + path)
}

func (s shift) become(user string) { s.eval(`document.cookie = "user=` + user + `; path=/"`) }

// fail reports a permanent failure of billing, with headers such as ehs-code=X.
func (s shift) fail(key, value, message string, headers ...string) {
	s.in.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Key: []byte(key), Value: []byte(value), Headers: headersOf(append(
		[]string{"ehs-topic=orders", "ehs-service=billing", "ehs-temporality=permanent", "ehs-message=" + message}, headers...)...)})
}

func (s shift) asBob(line, body string) (answer string) {
	s.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.Context(), method, s.in.URL()+"/api/v1"+path, strings.NewReader(body))
	ok(s, err)
	request.Header.Set("Cookie", "user=bob")
	response, err := http.DefaultClient.Do(request)
	ok(s, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		s.Fatalf("%s: %s, %v: %s", line, response.Status, err, content)
	}
	return string(content)
}

func (s shift) expectValue(selector, want string) {
	s.Helper()
	s.expect(fmt.Sprintf("document.querySelector(%q).value", selector), want)
}

func (s shift) expectCount(selector string, want int) {
	s.Helper()
	s.expect(fmt.Sprintf("document.querySelectorAll(%q).length", selector), fmt.Sprint(want))
}

// refresh does at once what the page does every few seconds.
func (s shift) refresh() { s.eval(`import("/assets/live.js").then(live => live.refresh())`) }
