package app

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/resend"
)

type resendConfig struct {
	Strategy                           resend.ResendingStrategy
	Services                           []resend.Service
	Destination                        func(errorstate.Error) string
	SettleTime, OverdueTime, HoldLimit time.Duration
	NoHolds                            bool

	// backoff is used unless an option has given a Strategy.
	backoff resend.Backoff
}

func (c *Config) resendSettings() []setting {
	backoff := append(policySettings(&c.backoff.Policy), setting{
		name: "RESEND_RULES", value: parsed(&c.backoff.Rules, resendRules), check: c.checkStrategy,
		help: "[Rules](#rules) with other values for some errors",
	})
	return slices.Concat(section{name: "backoff", option: "WithResendingStrategy"}.of(backoff), section{name: "outcomes"}.of([]setting{
		{name: "SETTLE_TIME", value: parsed(&c.SettleTime, settleTime), def: "30s", option: "WithSettleTime",
			check: func(k checker) { k.require(c.SettleTime > 0, "%s is negative", c.SettleTime) },
			help:  "A resend counts as consumed if no new failure is reported for this long after its consumer group commits it"},
		{name: "OVERDUE_TIME", value: duration(&c.OverdueTime), def: "15m", option: "WithOverdueTime",
			help: "Flags a resend that has waited this long for its outcome"},
		{name: "SERVICES", value: parsed(&c.Services, serviceRules), check: c.checkServices, option: "WithServices",
			help: "Rules for single services, with `service`, `group`, `settle-time`, `retry-topic`, [`ordered`](order.md), " +
				"[`shared-topics`](formats.md#resends-reach-every-group), and [`team`, `webhook` and `jira-project`](tasks.md#teams)"},
		{name: "HOLD", value: negated(&c.NoHolds), def: "true", option: "WithoutHolds",
			help: "Puts a problem on hold while its automatic resends keep failing"},
		{name: "HOLD_LIMIT", value: duration(&c.HoldLimit), def: "1d", option: "WithHoldLimit",
			help: "Hands a problem to the operators after this long on hold"},
	}))
}

// policySettings are variables, and also keys of a rule in EHS_RESEND_RULES.
func policySettings(p *resend.Policy) []setting {
	return []setting{
		{name: "RESEND_DELAY", value: duration(&p.Delay), defText: "`30s`", help: "The wait before the first resend"},
		{name: "RESEND_FACTOR", value: parsed(&p.Factor, zeroIsNone(text.Number)), defText: "`2`",
			help: "Multiplies the wait after each retry"},
		{name: "RESEND_MAX_DELAY", value: duration(&p.MaxDelay), defText: "`1d`", help: "The longest wait"},
		{name: "RESEND_MAX_RETRIES", value: parsed(&p.MaxRetries, zeroIsNone(text.Count)), defText: "`15`",
			help: "How many resends are tried before an operator is asked. `0` turns automatic resends off."},
		{name: "RESEND_JITTER", value: parsed(&p.Jitter, zeroIsNone(text.Number)), defText: "`0.2`",
			help: "The largest share by which a wait is shortened at random"},
	}
}

// zeroIsNone keeps a written 0 from meaning the default.
func zeroIsNone[T int | float64](parse func(string) (T, error)) func(string) (T, error) {
	return func(s string) (T, error) {
		n, err := parse(s)
		if n == 0 {
			n = resend.None
		}
		return n, err
	}
}

// resendRules reads "service=billing delay=5s; topic=audit.* max-retries=0".
func resendRules(s string) ([]resend.Rule, error) {
	return rules(s, func(rule *resend.Rule) map[string]value {
		keys := map[string]value{"service": single(&rule.Service), "topic": single(&rule.Topic), "code": single(&rule.Code)}
		for _, policy := range policySettings(&rule.Policy) {
			keys[ruleKey(strings.TrimPrefix(policy.name, "RESEND_"))] = policy.value
		}
		return keys
	})
}

// settleTime keeps a written 0 from meaning the default.
func settleTime(s string) (time.Duration, error) {
	if s == "0" {
		s = "0s"
	}
	d, err := text.Duration(s)
	return max(d, 1), err
}

// serviceRules reads "service=billing group=billing-app settle-time=2m; service=* group=*".
func serviceRules(s string) ([]resend.Service, error) {
	all, err := rules(s, func(service *resend.Service) map[string]value {
		return map[string]value{
			"service": single(&service.Name), "group": single(&service.ConsumerGroup), "retry-topic": single(&service.RetryTopic),
			"settle-time": parsed(&service.SettleTime, settleTime), "shared-topics": boolean(&service.SharedTopics),
			"ordered": boolean(&service.Ordered), "team": single(&service.Team), "jira-project": single(&service.JiraProject),
			"webhook": single(&service.Webhook), "webhook-file": single(&service.WebhookFile),
			"webhook-secret": single(&service.WebhookSecret), "webhook-secret-file": single(&service.WebhookSecretFile),
			"webhook-format": single(&service.WebhookFormat),
		}
	})
	// Where a rule cannot be read, any part of it may belong to a webhook's URL or secret.
	if err != nil && (strings.Contains(strings.ToLower(s), "hook") || strings.Contains(s, "://")) {
		return nil, errors.New(hideTyped(err.Error()))
	}
	return all, err
}

// checkStrategy checks all RESEND_ settings together, or the user's strategy if it has a Validate method.
func (c *Config) checkStrategy(k checker) {
	if strategy, ok := c.Strategy.(interface{ Validate() error }); ok {
		k.under("RESEND_*", k.option).add(strategy.Validate())
	}
}

func (c *Config) checkServices(k checker) {
	for i, s := range c.Services {
		k.require(s.Name != "", "rule %d: name a service, or write * for all", i+1)
		k.require(s.SettleTime >= 0, "rule %d: the settle time is negative", i+1)
		if s.RetryTopic == "" {
			continue
		}
		err := broker.CheckTopicPattern(s.RetryTopic)
		if err == nil && !strings.Contains(s.RetryTopic, "*") {
			err = c.TopicPolicy().Check(s.RetryTopic)
		}
		k.require(err == nil, "rule %d: retry-topic: %v", i+1, err)
	}
}
