package resend

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// Classifier tells temporary failures from permanent ones. The first rule that matches decides.
type Classifier []Classification

// Classification is a rule. All its conditions must be met, in any letter case; an empty one always is.
type Classification struct {
	// Service, Topic and Code are names, with * for any characters.
	Service, Topic, Code string
	// Exception is such a name for any Java exception in the chain of causes, with or without its package.
	Exception string
	// Text occurs in the message, in the description, or in the message of a cause.
	Text string
	// Temporality is the result. Default: temporary.
	Temporality errorstate.Temporality
}

// Classify can be passed to ehs.WithClassifier. It returns "" if no rule matches.
func (c Classifier) Classify(e errorstate.Error) errorstate.Temporality {
	if len(c) == 0 {
		return ""
	}
	f := e.Failure
	reported := text.Cause{Class: f.Code, Message: f.Message + "\n" + f.Description}
	causes := append(text.Causes(f.StackTrace), text.Thrown(f.Message), reported)
	for _, rule := range c {
		hasClass := func(c text.Cause) bool {
			return text.Matches(rule.Exception, c.Class) || text.Matches(rule.Exception, c.SimpleName())
		}
		hasText := func(c text.Cause) bool {
			return strings.Contains(strings.ToLower(c.Message), strings.ToLower(rule.Text))
		}
		if text.Matches(rule.Service, f.Service) && text.Matches(rule.Topic, e.Event.Topic) && text.Matches(rule.Code, f.Code) &&
			slices.ContainsFunc(causes, hasClass) && slices.ContainsFunc(causes, hasText) {
			return cmp.Or(rule.Temporality, errorstate.TemporalityTemporary)
		}
	}
	return ""
}
