package app

import (
	"cmp"
	"strings"
	"time"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/input"
	"github.com/ehs/ehs/resend"
)

// Resends is the set-up of routing and watching resends.
type Resends struct {
	Services                           []resend.Service
	Destination                        func(errorstate.Error) string
	SettleTime, OverdueTime, HoldLimit time.Duration
	NoHolds                            bool
}

func (c *Resends) resendSettings() map[string]setting {
	return map[string]setting{
		"SERVICES":     parsed(&c.Services, serviceRules),
		"SETTLE_TIME":  parsed(&c.SettleTime, settleTime),
		"OVERDUE_TIME": parsed(&c.OverdueTime, positive),
		"HOLD":         parsed(&c.NoHolds, not),
		"HOLD_LIMIT":   parsed(&c.HoldLimit, positive),
	}
}

// settleTime keeps a written 0 from meaning the default.
func settleTime(s string) (time.Duration, error) {
	if s == "0" {
		s = "0s"
	}
	d, err := input.Duration(s)
	return max(d, 1), err
}

// serviceRules reads "service=billing group=billing-app settle-time=2m; service=* group=*".
func serviceRules(s string) ([]resend.Service, error) {
	return rules(s, func(service *resend.Service) map[string]setting {
		return map[string]setting{
			"SERVICE": single(&service.Name), "GROUP": single(&service.ConsumerGroup), "SETTLE_TIME": parsed(&service.SettleTime, settleTime),
			"RETRY_TOPIC": single(&service.RetryTopic), "SHARED_TOPICS": parsed(&service.SharedTopics, input.Bool),
		}
	})
}

func (c *Resends) fillResendDefaults() {
	c.SettleTime, c.OverdueTime, c.HoldLimit = cmp.Or(c.SettleTime, 30*time.Second), cmp.Or(c.OverdueTime, 15*time.Minute), cmp.Or(c.HoldLimit, 24*time.Hour)
}

func (c *Config) validateResends(p *problems) {
	p.unless(c.SettleTime > 0, "EHS_SETTLE_TIME (WithSettleTime)", "%s is negative", c.SettleTime)
	p.unless(c.OverdueTime > 0, "EHS_OVERDUE_TIME (WithOverdueTime)", "%s is not positive", c.OverdueTime)
	p.unless(c.HoldLimit > 0, "EHS_HOLD_LIMIT (WithHoldLimit)", "%s is not positive", c.HoldLimit)
	const where = "EHS_SERVICES (WithServices)"
	for i, s := range c.Services {
		p.unless(s.Name != "", where, "rule %d: name a service, or write * for all", i+1)
		p.unless(s.SettleTime >= 0, where, "rule %d: the settle time is negative", i+1)
		if err := broker.CheckTopicPattern(s.RetryTopic); s.RetryTopic != "" {
			if err == nil && !strings.Contains(s.RetryTopic, "*") {
				err = c.TopicPolicy().Check(s.RetryTopic)
			}
			p.unless(err == nil, where, "rule %d: retry-topic: %v", i+1, err)
		}
	}
}
