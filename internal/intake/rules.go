package intake

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/database"
	p "github.com/ehs/ehs/persistence"
)

const rulesDocument = "rules"

// Rule is what an operator has decided for a problem's future errors.
type Rule struct {
	ID      uuid.UUID  `json:"id"`
	GroupID uuid.UUID  `json:"groupId"`
	Service string     `json:"service"`
	Action  RuleAction `json:"action"`
	Reason  string     `json:"reason"`
	// Limit is the most errors that it takes within an hour.
	Limit     int       `json:"limit"`
	User      string    `json:"user"`
	CreatedAt time.Time `json:"createdAt"`
	Until     time.Time `json:"until"`
	// EndedBy is the user who ended it before its time, and Stopped means that its limit did.
	EndedBy string `json:"endedBy,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`
}

// RunsAt reports whether the rule has neither expired, nor been ended or stopped.
func (r Rule) RunsAt(now time.Time) bool { return now.Before(r.Until) }

// RuleAction is what a Rule does.
type RuleAction string

// The actions. Muting leaves an error open, without a task.
const (
	Close RuleAction = "close"
	Mute  RuleAction = "mute"
	Retry RuleAction = "retry"
)

// LoadRules returns the rules, oldest first, with those that have ended.
func LoadRules(ctx context.Context, store p.Documents) ([]Rule, error) {
	return database.LoadDocument[[]Rule](ctx, store, rulesDocument)
}

// ChangeRules saves them unless change fails, and may call it again.
func ChangeRules(ctx context.Context, store p.Documents, change func(*[]Rule) error) error {
	_, err := database.ChangeDocument(ctx, store, rulesDocument, func(rules *[]Rule) (bool, error) { return true, change(rules) })
	return err
}
