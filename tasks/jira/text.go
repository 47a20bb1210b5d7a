package jira

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/tasks"
)

type object = map[string]any

const (
	// maxSummary is in UTF-16 units, and one below Jira's 255.
	maxSummary = 254
	// maxFacts keeps a description within Jira's 32,767 characters, even as JSON with every byte escaped.
	maxFacts = 5000
	linkText = "Open this problem in the Error Handling Service"
)

// summary fills the template in one pass, so that a placeholder in reported text stays as it is.
func summary(template string, t tasks.Ticket) string {
	filled := strings.NewReplacer(
		"{message-type}", cmp.Or(t.MessageType, "unknown"),
		"{source}", cmp.Or(t.Service, "unknown"),
		"{error-code}", cmp.Or(t.Code, "unknown"),
		"{group-id}", t.GroupID.String(),
		"{group-created-datetime}", t.CreatedAt.UTC().Format(time.RFC3339),
		"{error-count}", strconv.FormatInt(t.Errors, 10),
	).Replace(template)
	line := strings.Join(strings.FieldsFunc(filled, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	units := utf16.Encode([]rune(line))
	if len(units) <= maxSummary {
		return line
	}
	return strings.TrimSuffix(string(utf16.Decode(units[:maxSummary-1])), "\uFFFD") + "…" // half a pair decodes to U+FFFD
}

// facts holds all text that comes from the service's report. It must be shown where Jira interprets no markup.
func facts(t tasks.Ticket) string {
	team := ""
	if t.Team != "" {
		team = "Team:         " + t.Team + "\n"
	}
	return text.Cut(text.Clean(strings.TrimSpace(fmt.Sprintf(
		"System:       %s\nService:      %s\n%sMessage type: %s\nCode:         %s\n"+
			"Errors:       %d\nSince:        %s\nGroup:        %s\n\n%s",
		t.System, t.Service, team, t.MessageType, t.Code,
		t.Errors, t.CreatedAt.UTC().Format(time.RFC3339), t.GroupID, t.Message))), maxFacts)
}

// Wiki markup has no escape within a block, so a zero-width space breaks what would end it or start another.
var blockTag = regexp.MustCompile(`(?i)\{(noformat|code)`)

func wiki(t tasks.Ticket) string {
	return fmt.Sprintf("[%s|%s]\n\n{noformat}\n%s\n{noformat}", linkText, t.URL, blockTag.ReplaceAllString(facts(t), "{\u200b$1"))
}

// document is the description in the Atlassian Document Format.
func document(t tasks.Ticket) object {
	link := object{"type": "text", "text": linkText, "marks": []object{{"type": "link", "attrs": object{"href": t.URL}}}}
	return object{"type": "doc", "version": 1, "content": []object{
		{"type": "paragraph", "content": []object{link}},
		{"type": "codeBlock", "content": []object{{"type": "text", "text": facts(t)}}},
	}}
}
