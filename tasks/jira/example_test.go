package jira_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/google/uuid"

	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/jira"
)

// Given to ehs.WithTracker, the tracker does this when an operator asks for a ticket.
func Example() {
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var posted struct{ Fields struct{ Summary string } }
		if json.NewDecoder(r.Body).Decode(&posted) != nil {
			_, _ = io.WriteString(w, `{"issues": []}`) // the search for an earlier try's ticket
			return
		}
		fmt.Println(posted.Fields.Summary)
		_, _ = io.WriteString(w, `{"key": "SHOP-17"}`)
	}))
	defer standIn.Close()

	tracker, err := jira.New(jira.Config{
		URL: standIn.URL, Project: "SHOP", Token: "example", Summary: "{source}: {error-code} ({error-count} times)",
	})
	if err != nil {
		panic(err)
	}
	ticket := tasks.Ticket{ID: uuid.New(), Service: "billing", Code: "CARD_EXPIRED", Errors: 12}
	number, err := tracker.CreateTicket(context.Background(), ticket)
	if err != nil {
		panic(err)
	}
	fmt.Println(number)
	// Output:
	// billing: CARD_EXPIRED (12 times)
	// SHOP-17
}

// Jira Cloud is known by its URL, and takes an account's address with its API token.
func ExampleTracker_TicketURL() {
	tracker, err := jira.New(jira.Config{
		URL: "https://example.atlassian.net", Project: "SHOP", Username: "ehs@example.org", Token: "example",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tracker.TicketURL())
	// Output: https://example.atlassian.net/browse/{ticket}
}
