package app

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/resend"
)

// Intake is the set-up of reading and judging reports.
type Intake struct {
	Decoders                []failure.Decoder
	Sources                 []failure.Source
	StartTime, BacklogUntil time.Time
	ObserveOnly             bool
	Classifier              resend.Classifier
	Classify                func(errorstate.Error) errorstate.Temporality
	Fingerprint             func(errorstate.Error) string
}

func (c *Intake) intakeSettings() map[string]setting {
	return map[string]setting{
		"SOURCES":        parsed(&c.Sources, sources),
		"START_TIME":     parsed(&c.StartTime, instant),
		"BACKLOG_UNTIL":  parsed(&c.BacklogUntil, instant),
		"OBSERVE_ONLY":   parsed(&c.ObserveOnly, input.Bool),
		"CLASSIFY_RULES": parsed(&c.Classifier, classifier),
	}
}

// sources reads "error-topic=orders.dead topic=orders service=billing; …".
func sources(s string) ([]failure.Source, error) {
	return rules(s, func(source *failure.Source) map[string]setting {
		return map[string]setting{
			"ERROR_TOPIC": single(&source.ErrorTopic), "TOPIC": single(&source.Topic), "SERVICE": single(&source.Service),
			"GROUP": single(&source.ConsumerGroup), "TARGETED": parsed(&source.Targeted, input.Bool),
		}
	})
}

// classifier reads "exception=*TimeoutException; text='card declined' temporality=permanent".
func classifier(s string) (resend.Classifier, error) {
	return rules(s, func(rule *resend.Classification) map[string]setting {
		return map[string]setting{
			"SERVICE": single(&rule.Service), "TOPIC": single(&rule.Topic), "CODE": single(&rule.Code),
			"EXCEPTION": single(&rule.Exception), "TEXT": single(&rule.Text), "TEMPORALITY": parsed(&rule.Temporality, temporality),
		}
	})
}

func temporality(s string) (errorstate.Temporality, error) {
	t := errorstate.Temporality(strings.ToUpper(s))
	if t != errorstate.TemporalityTemporary && t != errorstate.TemporalityPermanent {
		return "", fmt.Errorf("%q is neither temporary nor permanent", s)
	}
	return t, nil
}

// instant reads a time with its zone, or a day as its start in UTC.
func instant(s string) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, s); err == nil {
		return day, nil
	}
	t, known := input.Time(s)
	if _, bareNumber := input.Count(s); !known || bareNumber == nil && t.Year() < 2000 {
		return t, fmt.Errorf("%q is not a time: write 2026-03-01, or 2026-03-01T14:30:00Z with a zone", s)
	}
	return t, nil
}

func (c *Config) validateIntake(p *problems) {
	const where = "EHS_SOURCES (WithSources)"
	for i, s := range c.Sources {
		read := func(cluster *Cluster) bool { return broker.MatchAnyTopic(cluster.ErrorTopics, s.ErrorTopic) }
		if err := broker.CheckTopicPattern(s.ErrorTopic); err != nil {
			p.unless(false, where, "rule %d: error-topic: %v", i+1, err)
		} else if !strings.Contains(s.ErrorTopic, "*") {
			p.unless(slices.ContainsFunc(c.Clusters(), read), where, "rule %d: add %s to the error topics, or it is not read", i+1, s.ErrorTopic)
			p.unless(!strings.Contains(s.Topic+s.Service+s.ConsumerGroup, "*"), where, "rule %d: a * needs one in error-topic, to stand for", i+1)
		}
		p.unless(s.Topic == "" || broker.CheckTopicPattern(s.Topic) == nil, where, "rule %d: %q is not a topic name", i+1, s.Topic)
		p.unless(!s.Targeted || s.Service != "", where, "rule %d: targeted needs the service's name", i+1)
	}
	p.unless(!slices.Contains(c.Decoders, nil), "WithDecoders", "one is nil")
}
