package jira_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/uuid"

	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/jira"
)

type issue struct {
	Project     struct{ Key string }
	IssueType   struct{ Name string }
	Summary     string
	Description json.RawMessage
	Labels      []string
}

// server stands in for Jira, and refuses what the documented contract does not allow.
type server struct {
	cloud, noLabels bool
	// instead answers the next creation, after the issue was stored if its status is 5xx.
	instead func(http.ResponseWriter) (status int, body string)
	issues  []issue
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routes := []string{"GET /jira/rest/api/2/search", "POST /jira/rest/api/2/issue"}
	signedIn := r.Header.Get("Authorization") == "Bearer s3cr3t"
	if user, password, _ := r.BasicAuth(); s.cloud {
		routes = []string{"GET /jira/rest/api/3/search/jql", "POST /jira/rest/api/3/issue"}
		signedIn = user == "ehs@example.org" && password == "s3cr3t"
	}
	status, body := http.StatusNotFound, ""
	switch route := r.Method + " " + r.URL.Path; {
	case !signedIn:
		status = http.StatusUnauthorized
	case route == routes[0]:
		status, body = s.search(r.FormValue("jql"))
	case route == routes[1] && r.Header.Get("Content-Type") == "application/json":
		status, body = s.create(r)
		if s.instead != nil {
			status, body = s.instead(w)
			if status < 500 {
				s.issues = nil
			}
			s.instead = nil
		}
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func (s *server) search(jql string) (int, string) {
	label := regexp.MustCompile(`^labels = "([\w-]+)"( ORDER BY created ASC)?$`).FindStringSubmatch(jql)
	if label == nil {
		return http.StatusBadRequest, `{"errorMessages": ["bad JQL"]}`
	}
	if i := slices.IndexFunc(s.issues, func(i issue) bool { return slices.Contains(i.Labels, label[1]) }); i >= 0 {
		return http.StatusOK, fmt.Sprintf(`{"issues": [{"id": "1", "key": "OPS-%d"}]}`, i+1)
	}
	return http.StatusOK, `{"issues": []}`
}

func (s *server) create(r *http.Request) (int, string) {
	var request struct{ Fields issue }
	err := json.NewDecoder(r.Body).Decode(&request)
	i := request.Fields
	for field, wrong := range map[string]bool{
		"project":     err != nil || i.Project.Key != "OPS",
		"issuetype":   i.IssueType.Name != "Bug",
		"summary":     i.Summary == "" || len(utf16.Encode([]rune(i.Summary))) > 255 || strings.ContainsAny(i.Summary, "\r\n"),
		"description": len(i.Description) > 32767 || s.cloud != isDocument(i.Description),
		"labels":      s.noLabels && i.Labels != nil,
	} {
		if wrong {
			return http.StatusBadRequest, fmt.Sprintf(`{"errorMessages": [], "errors": {%q: "cannot be set"}}`, field)
		}
	}
	s.issues = append(s.issues, i)
	return http.StatusCreated, fmt.Sprintf(`{"id": "1", "key": "OPS-%d", "self": "x"}`, len(s.issues))
}

type node struct {
	Type, Text string
	Version    int
	Content    []node
}

func isDocument(raw []byte) bool {
	var doc node
	parsed := json.Unmarshal(raw, &doc) == nil
	return parsed && doc.Type == "doc" && doc.Version == 1 && !slices.ContainsFunc(doc.Content, func(block node) bool {
		return slices.ContainsFunc(block.Content, func(n node) bool { return n.Type != "text" || n.Text == "" })
	})
}

func (s *server) tracker(t *testing.T, summary string) *jira.Tracker {
	listening := httptest.NewServer(s)
	t.Cleanup(listening.Close)
	config := jira.Config{URL: listening.URL + "/jira/", Project: " ops", Token: "s3cr3t", Username: "ehs@example.org", Summary: summary}
	if s.cloud {
		config.Deployment = "Cloud"
	}
	tracker, err := jira.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return tracker
}

func create(t *testing.T, tracker *jira.Tracker, ticket tasks.Ticket, want string) {
	t.Helper()
	if key, err := tracker.CreateTicket(t.Context(), ticket); key != want || err != nil {
		t.Fatalf("got %q, %v; want %s", key, err, want)
	}
}

func TestALostAnswerLeadsToNoSecondTicket(t *testing.T) {
	for _, cloud := range []bool{false, true} {
		s := &server{cloud: cloud, instead: func(http.ResponseWriter) (int, string) { return http.StatusGatewayTimeout, "<html>" }}
		tracker, ticket := s.tracker(t, ""), tasks.Ticket{ID: uuid.New(), Service: "billing", MessageType: "Order", Code: "BAD"}
		_, err := tracker.CreateTicket(t.Context(), ticket)
		if _, refused := errors.AsType[*tasks.Refusal](err); err == nil || refused {
			t.Errorf("a timeout at a gateway: %v", err)
		}
		create(t, tracker, ticket, "OPS-1")
		create(t, tracker, tasks.Ticket{ID: uuid.New()}, "OPS-2")
		if got := s.issues[0].Summary; got != "Processing of 'Order' from 'billing' fails with 'BAD'" {
			t.Error(got)
		}
	}
}

func TestAServicesWordsStayText(t *testing.T) {
	const words = "${x} {source} {NoFormat}[~admin] !a.png! h1. *b* | \\"
	ticket := tasks.Ticket{
		ID: uuid.New(), Code: "{source}\r\n${x}", Service: "billing", Message: words, Errors: 7, URL: "https://ehs.example.org/groups/1",
	}
	dataCenter, cloud := &server{}, &server{cloud: true}
	create(t, dataCenter.tracker(t, "{error-count} of {error-code}"), ticket, "OPS-1")
	create(t, cloud.tracker(t, ""), ticket, "OPS-1")
	var wiki string
	var doc node
	err := errors.Join(json.Unmarshal(dataCenter.issues[0].Description, &wiki), json.Unmarshal(cloud.issues[0].Description, &doc))
	if err != nil {
		t.Fatal(err)
	}
	parts := regexp.MustCompile(`(?i)\{noformat\}`).Split(wiki, -1)
	if len(parts) != 3 || !strings.HasSuffix(parts[0], "|"+ticket.URL+"]\n\n") ||
		!strings.HasSuffix(strings.ReplaceAll(parts[1], "\u200b", ""), words+"\n") || parts[2] != "" {
		t.Errorf("%q", parts)
	}
	if got := dataCenter.issues[0].Summary; got != "7 of {source} ${x}" || !strings.HasSuffix(doc.Content[1].Content[0].Text, words) {
		t.Errorf("%q, %+v", got, doc)
	}
}

func TestLongTextsAreCutToFit(t *testing.T) {
	for _, cloud := range []bool{false, true} {
		s := &server{cloud: cloud}
		for i, code := range []string{"", "x"} {
			ticket := tasks.Ticket{ID: uuid.New(), Code: code + strings.Repeat("😀", 200), Message: strings.Repeat("<", 100_000)}
			create(t, s.tracker(t, "{error-code}"), ticket, fmt.Sprint("OPS-", i+1))
			if !strings.HasSuffix(s.issues[i].Summary, "😀…") {
				t.Error(s.issues[i].Summary)
			}
		}
	}
}

func TestAProjectWithoutLabelsGetsItsTicket(t *testing.T) {
	create(t, (&server{noLabels: true}).tracker(t, ""), tasks.Ticket{ID: uuid.New()}, "OPS-1")
}

func TestARefusalGivesJirasReason(t *testing.T) {
	for _, test := range []struct {
		status                    int
		header, value, body, want string
	}{
		{400, "A", "", `{"errorMessages": ["No."], "errors": {"priority": "Required."}}`,
			"Jira answered 400 Bad Request: No.; priority: Required."},
		{401, "A", "", `{"message": "Token expired"}`, "Token expired"},
		{403, "X-Authentication-Denied-Reason", "CAPTCHA_CHALLENGE", "<html>", "CAPTCHA_CHALLENGE"},
		{429, "Retry-After", "120", "", "wait 2m0s"},
		{302, "Location", "/login", "", "redirects are not followed"},
	} {
		s := &server{instead: func(w http.ResponseWriter) (int, string) {
			w.Header().Set(test.header, test.value)
			return test.status, test.body
		}}
		_, err := s.tracker(t, "").CreateTicket(t.Context(), tasks.Ticket{})
		if refusal, ok := errors.AsType[*tasks.Refusal](err); !ok || !strings.Contains(refusal.Reason, test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func TestAnExpiredTokenIsNotTakenForAnEmptySearch(t *testing.T) {
	anonymous := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Error("a ticket is created without a search that could have found it")
		}
		w.Header().Set("X-Seraph-LoginReason", "AUTHENTICATED_FAILED")
		_, _ = io.WriteString(w, `{"issues": []}`)
	}))
	defer anonymous.Close()
	config := jira.Config{URL: anonymous.URL, Deployment: jira.Cloud, Project: "OPS", Username: "ehs@example.org", Token: "old"}
	tracker, err := jira.New(config)
	if err == nil {
		_, err = tracker.CreateTicket(t.Context(), tasks.Ticket{ID: uuid.New()})
	}
	if refusal, ok := errors.AsType[*tasks.Refusal](err); !ok || !strings.Contains(refusal.Reason, "token has expired") {
		t.Errorf("got %v", err)
	}
}
