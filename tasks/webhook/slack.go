package webhook

import (
	"strings"

	"github.com/ehs/ehs/internal/text"
)

type object = map[string]any

// maxSlackText is the most that Slack takes in a section.
const maxSlackText = 3000

// slackMessage has blocks for Slack, and a text for its notifications and for chats that know no blocks.
func slackMessage(title, detail, team, link string) object {
	if team != "" {
		team = "Team: " + team
	}
	var blocks []object
	for _, words := range []string{title, detail, team} {
		if strings.TrimSpace(words) != "" {
			blocks = append(blocks, object{"type": "section", "text": object{"type": "plain_text", "text": escape(words), "emoji": false}})
		}
	}
	// Other chats take a bare @name in the text for a mention, unless a zero-width space breaks it.
	summary := escape(strings.ReplaceAll(title, "@", "@\u200b"))
	if link != "" {
		link = "<" + escape(strings.ReplaceAll(link, "|", "%7C")) + "|Open>"
		blocks = append(blocks, object{"type": "section", "text": object{"type": "mrkdwn", "text": link}})
		summary += " " + link
	}
	return object{"text": summary, "blocks": blocks, "unfurl_links": false}
}

// escape escapes Slack's three control characters. If it must shorten the text, it does not cut within an entity.
func escape(s string) string {
	s = text.Cut(strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(s), maxSlackText)
	if entity := strings.LastIndex(s, "&"); entity > strings.LastIndex(s, ";") {
		return s[:entity] + "…"
	}
	return s
}
