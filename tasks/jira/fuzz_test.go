package jira

import (
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/ehs/ehs/tasks"
)

func FuzzTicketText(f *testing.F) {
	for _, seed := range []string{"", "{NoFormat}*a*", "{{code}", "a\r\nb\x00", "{source}", strings.Repeat("😀", 200)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, words string) {
		ticket := tasks.Ticket{Service: words, Code: words, Message: words}
		line := summary("{source} {error-code}", ticket)
		if len(utf16.Encode([]rune(line))) > maxSummary || strings.ContainsAny(line, "\r\n\x00") {
			t.Errorf("%q gives the summary %q", words, line)
		}
		if markup := wiki(ticket); len(blockTag.FindAllString(markup, -1)) != 2 || len(markup) > 32_767 {
			t.Errorf("%q breaks out of its block: %q", words, markup)
		}
	})
}
