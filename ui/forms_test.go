package ui_test

import (
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/ehs/ehs/consumer"
	"github.com/ehs/ehs/ehstest"
)

// startWithError returns an instance, and the path of its one open error.
func startWithError(t *testing.T) (*ehstest.Instance, string) {
	in := ehstest.Start(t)
	in.CreateTopic("orders", 1)
	in.Produce(consumer.Record{Topic: ehstest.ErrorTopic, Value: []byte("text"), Headers: []consumer.Header{
		{Key: "ehs-topic", Value: []byte("orders")}, {Key: "ehs-temporality", Value: []byte("PERMANENT")},
	}})
	return in, "/errors/" + in.Errors()[0].ID.String()
}

// visit posts the form, or gets the page if there is none, and returns the page that it leads to.
func visit(t *testing.T, address string, form url.Values) string {
	t.Helper()
	method := http.MethodPost
	if form == nil {
		method = http.MethodGet
	}
	request, _ := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %d, %v: %s", address, response.StatusCode, err, page)
	}
	return string(page)
}

func TestAnEditThatChangedSinceItsReviewSaysThatNothingWasSent(t *testing.T) {
	t.Parallel()
	const notice = "Nothing was sent: the form changed since its review."
	in, path := startWithError(t)
	page := visit(t, in.URL()+path+"/edit", url.Values{"value": {"reviewed"}, "step": {"review"}})
	if strings.Contains(page, notice) {
		t.Error("the first review has the notice")
	}
	send := func() {
		digest := regexp.MustCompile(`name="reviewed" value="(\w+)"`).FindStringSubmatch(page)[1]
		page = visit(t, in.URL()+path+"/edit", url.Values{"value": {"changed"}, "step": {"send"}, "reviewed": {digest}})
	}
	send()
	if !strings.Contains(page, notice) || in.Errors()[0].Edited != nil {
		t.Fatalf("the error is %+v, and the page %s", in.Errors()[0], page)
	}
	send()
	if edited := in.Errors()[0].Edited; edited == nil || string(edited.Value) != "changed" {
		t.Errorf("after the second review, %+v was sent", edited)
	}
}

func TestTheFormPausesAllServices(t *testing.T) {
	t.Parallel()
	in := ehstest.Start(t)
	page := visit(t, in.URL()+"/holds", url.Values{"service": {""}, "reason": {"maintenance"}})
	if !strings.Contains(page, "the automatic resends of all services") {
		t.Error(page)
	}
}
