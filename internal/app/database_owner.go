package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/database"
	"github.com/ehs/ehs/persistence"
)

const ownerDocument = "system"

var errOtherSystem = errors.New("the database belongs to another system")

// owner is the system whose errors a database holds.
type owner struct {
	System string `json:"system"`
	// Presumed means that the database was in use before, and nothing in it showed that it is this system's.
	// A system whose consumer group has used it takes it back.
	Presumed bool `json:"presumed,omitempty"`
}

// recordOwner saves the owner. Of two systems that start at once, the second to save finds the first one's record.
// It saves at every start, which shows that the database can be written.
func recordOwner(ctx context.Context, store persistence.Store, c *Config) error {
	_, err := database.ChangeDocument(ctx, store, ownerDocument, func(o *owner) (bool, error) {
		return c.System != "", o.admit(ctx, store, c)
	})
	return err
}

func checkOwner(ctx context.Context, store persistence.Store, c *Config) error {
	o, err := database.LoadDocument[owner](ctx, store, ownerDocument)
	if err == nil {
		err = o.admit(ctx, store, c)
	}
	return err
}

// admit makes the configured system the owner, or refuses it. A migration or an import need not name a system.
func (o *owner) admit(ctx context.Context, store persistence.Store, c *Config) (err error) {
	if c.System == "" || strings.EqualFold(o.System, c.System) {
		return nil
	}
	var past usage
	if o.System == "" || o.Presumed {
		past, err = pastUse(ctx, store, c)
		if err != nil {
			return err
		}
	}
	other := o.System
	if other == "" && !past.ourTopic {
		other = past.otherSystem
	}
	renamed := other != "" && strings.EqualFold(other, c.PreviousSystem)
	if other != "" && !renamed && !past.ourGroup {
		return fmt.Errorf("%w: it holds the errors of %[2]s, and EHS_SYSTEM is %[3]s. "+
			"Give %[3]s its own EHS_DATABASE_URL or EHS_DATABASE_SCHEMA. "+
			"If %[2]s has been renamed to %[3]s, set EHS_PREVIOUS_SYSTEM=%[2]s (WithPreviousSystem)", errOtherSystem, other, c.System)
	}
	*o = owner{System: c.System, Presumed: past.any && !past.ourGroup && !renamed}
	return nil
}

// usage is what intake's bookmarks say about who has used a database. Release v0.1.0 recorded no owner.
type usage struct {
	any, ourGroup, ourTopic bool
	// otherSystem is the system in the default name of a consumer group or topic that has bookmarks.
	otherSystem string
}

var bookmarkName = regexp.MustCompile(`^bookmark (\S+) .+ (\S+) \d+$`)

func pastUse(ctx context.Context, store persistence.Store, c *Config) (past usage, _ error) {
	lister, ok := store.(interface {
		DocumentNames(ctx context.Context, prefix string) ([]string, error)
	})
	if !ok {
		return past, nil
	}
	names, err := lister.DocumentNames(ctx, "bookmark ")
	for _, name := range names {
		match := bookmarkName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		group, topic := match[1], match[2]
		byGroup, byTopic := systemIn(group, serviceNameSuffix), systemIn(topic, errorTopicSuffix)
		past.any, past.otherSystem = true, cmp.Or(past.otherSystem, byGroup, byTopic)
		past.ourGroup = past.ourGroup || group == c.ServiceName || strings.EqualFold(byGroup, c.System)
		past.ourTopic = past.ourTopic || strings.EqualFold(byTopic, c.System)
		for _, cluster := range c.Clusters() {
			past.ourTopic = past.ourTopic || broker.MatchAnyTopic(cluster.ErrorTopics, topic)
		}
	}
	return past, err
}

// systemIn returns the system's part of a default name, or "" if the name lacks the suffix.
func systemIn(name, suffix string) string {
	if system, found := strings.CutSuffix(name, suffix); found {
		return system
	}
	return ""
}
