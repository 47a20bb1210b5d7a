package app

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ehs/ehs/consumer/pollerror"
	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/grouping"
	"github.com/ehs/ehs/internal/payload"
	"github.com/ehs/ehs/internal/resending"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/resend"
)

type intakeConfig struct {
	Decoders                []failure.Decoder
	Sources                 []failure.Source
	StartTime, BacklogUntil time.Time
	ObserveOnly             bool
	PollErrors              pollerror.Strategy
	StallTime               time.Duration
	Classifier              resend.Classifier
	Classify                func(errorstate.Error) errorstate.Temporality
	Fingerprint             func(errorstate.Error) string
	GroupingRules           []grouping.Rule
}

func (c *Config) intakeSettings() []setting {
	return section{name: "intake"}.of([]setting{
		{name: "SOURCES", value: parsed(&c.Sources, sources), check: c.checkSources, option: "WithSources",
			help: "[Rules](#rules) that say where an error topic's records come from, " +
				"with `error-topic`, `topic`, `service`, `group` and `targeted`. " +
				"For [a format of your own](formats.md#any-header-format): `topic-header`, `partition-header`, `offset-header`, " +
				"`group-header`, `service-header`, `code-header`, `message-header`, `stack-header` and `drop-headers`"},
		{name: "CLASSIFY_RULES", value: parsed(&c.Classifier, classifier), option: "WithClassifier",
			help: "Rules that make a failure temporary or permanent, " +
				"with `service`, `topic`, `code`, `exception`, `text` and `temporality`"},
		{name: "GROUPING_RULES", value: parsed(&c.GroupingRules, groupingRules), check: c.checkGroupingRules, option: "WithGroupingRules",
			help: "Rules that put errors into [one problem](problems.md#set-the-grouping-yourself), " +
				"with `service`, `topic`, `code`, `exception`, `text` and `problem`"},
		{name: "START_TIME", value: parsed(&c.StartTime, instant), option: "WithStartTime",
			help: "Skips the older records that were already on a topic when the service first read it"},
		{name: "BACKLOG_UNTIL", value: parsed(&c.BacklogUntil, instant), defText: "the first start", option: "WithBacklogUntil",
			help: "Of the records that were already there, older ones are stored but get no automatic resend and no task"},
		{name: "POLL_ERROR_STRATEGY", value: parsed(&c.PollErrors, pollErrorStrategy), def: "retry", option: "WithPollErrorStrategy",
			help: "What to do [when fetching fails](poll-errors.md): `retry`, `reconnect` or `stop`. " +
				"`discard` and `bridge` skip unreadable data."},
		{name: "STALL_TIME", value: duration(&c.StallTime), def: "2m", option: "WithStallTime",
			help: "How long a partition with unread records may stand still before it counts as stalled"},
		{name: "OBSERVE_ONLY", value: boolean(&c.ObserveOnly), def: "false", option: "WithObserveOnly",
			help: "Stores and shows errors, but sends nothing"},
		{name: "Decoders", value: field(&c.Decoders), goOnly: true,
			check: func(k checker) { k.under("", "WithDecoders").require(!slices.Contains(c.Decoders, nil), "one is nil") }},
	})
}

// sources reads "error-topic=orders.dead topic=orders service=billing; …".
func sources(s string) ([]failure.Source, error) {
	return rules(s, func(source *failure.Source) map[string]value {
		h := &source.Headers
		return map[string]value{
			"error-topic": single(&source.ErrorTopic), "topic": single(&source.Topic), "service": single(&source.Service),
			"group": single(&source.ConsumerGroup), "targeted": boolean(&source.Targeted),
			"topic-header": single(&h.Topic), "partition-header": single(&h.Partition), "offset-header": single(&h.Offset),
			"group-header": single(&h.ConsumerGroup), "service-header": single(&h.Service),
			"code-header": single(&h.Code), "message-header": single(&h.Message), "stack-header": single(&h.StackTrace),
			"drop-headers": parsed(&source.DropHeaders, headerPatterns),
		}
	})
}

// headerPatterns reads a list in which the whole, or any item, may stand in quotes.
func headerPatterns(s string) ([]string, error) {
	return text.List(strings.NewReplacer(`"`, "", "'", "").Replace(s)), nil
}

// classifier reads "exception=*TimeoutException; text='card declined' temporality=permanent".
func classifier(s string) (resend.Classifier, error) {
	return rules(s, func(rule *resend.Classification) map[string]value {
		return map[string]value{
			"service": single(&rule.Service), "topic": single(&rule.Topic), "code": single(&rule.Code),
			"exception": single(&rule.Exception), "text": single(&rule.Text), "temporality": parsed(&rule.Temporality, temporality),
		}
	})
}

// groupingRules reads "exception=*TimeoutException problem='The bank is slow'; …".
func groupingRules(s string) ([]grouping.Rule, error) {
	return rules(s, func(rule *grouping.Rule) map[string]value {
		return map[string]value{
			"service": single(&rule.Service), "topic": single(&rule.Topic), "code": single(&rule.Code),
			"exception": single(&rule.Exception), "text": single(&rule.Text), "problem": single(&rule.Problem),
		}
	})
}

func (c *Config) checkGroupingRules(k checker) {
	for i, rule := range c.GroupingRules {
		k.require(strings.TrimSpace(rule.Problem) != "" && len(rule.Problem) <= 200,
			"rule %d: give its problem a title of up to 200 bytes, as in problem='The bank is slow'", i+1)
		k.require(rule != grouping.Rule{Problem: rule.Problem}, "rule %d would take every error: give it a condition, such as code", i+1)
	}
}

// Grouper returns what groups the errors of the Store.
func (c *Config) Grouper(store persistence.Store) grouping.Grouper {
	g := grouping.Grouper{
		Store: store, Hook: c.Fingerprint, Rules: c.GroupingRules, Holds: resending.MergedHolds{Store: store},
		Name: c.ServiceName, Now: c.Now, Log: c.Logger,
	}
	if c.Redactor != nil {
		masker := payload.Masker{Redactor: c.Redactor, Log: c.Logger}
		g.Mask = func(service string, texts ...*string) { masker.Record(service, errorstate.Record{}, texts...) }
	}
	return g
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
	t, known := text.Time(s)
	_, notNumber := text.Count(s)
	epochSeconds := notNumber == nil && t.Year() < 2000 // seconds that are read as milliseconds give a time in 1970
	if !known || epochSeconds {
		return t, fmt.Errorf("%q is not a time: write 2026-03-01, or 2026-03-01T14:30:00Z with a zone", s)
	}
	return t, nil
}

func pollErrorStrategy(s string) (pollerror.Strategy, error) {
	strategy, known := map[string]pollerror.Strategy{
		"retry": pollerror.Retry{}, "reconnect": pollerror.Reconnect{}, "stop": pollerror.Stop{}, "discard": pollerror.Discard{},
		"bridge": pollerror.Bridge{}, "errorhandler": pollerror.Bridge{}, // Camel's name for it
	}[strings.ToLower(text.Keyword(s))]
	if !known {
		return nil, fmt.Errorf("%q is no strategy: write retry, reconnect, stop, discard or bridge", s)
	}
	return strategy, nil
}

func (c *Config) checkSources(k checker) {
	for i, s := range c.Sources {
		reads := func(cluster *Cluster) bool { return broker.MatchAnyTopic(cluster.ErrorTopics, s.ErrorTopic) }
		isQueue := broker.MatchAnyQueue(c.errorQueues(), s.ErrorTopic)
		if err := broker.CheckTopicPattern(s.ErrorTopic); err != nil && !isQueue {
			k.add(fmt.Errorf("rule %d: error-topic: %w", i+1, err))
		} else if !strings.Contains(s.ErrorTopic, "*") && !isQueue {
			k.require(slices.ContainsFunc(c.Clusters(), reads), "rule %d: add %s to the error topics, or it is not read", i+1, s.ErrorTopic)
			k.require(!strings.Contains(s.Topic+s.Service+s.ConsumerGroup, "*"), "rule %d: a * needs one in error-topic, to stand for", i+1)
		}
		k.require(s.Topic == "" || broker.CheckTopicPattern(s.Topic) == nil, "rule %d: %q is not a topic name", i+1, s.Topic)
		k.require(!s.Targeted || s.Service+s.Headers.Service != "", "rule %d: targeted needs the service's name, or service-header", i+1)
		k.require(s.Headers.Offset == "" || s.Headers.Partition != "", "rule %d: offset-header needs partition-header", i+1)
		for _, name := range s.Headers.All() {
			k.require(!strings.Contains(name, "*"), "rule %d: write the whole name of %q: only drop-headers takes a *", i+1, name)
		}
	}
}
