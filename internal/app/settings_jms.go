package app

import (
	"slices"
	"strings"

	"github.com/ehs/ehs/internal/broker"
)

type jmsConfig struct {
	JMS broker.JMSConfig
	// NewQueues is set by package failure/jms, so that no other main links an AMQP client.
	NewQueues func(broker.JMSConfig) broker.Queues
}

func (c *Config) jmsSettings() []setting {
	jms := &c.JMS
	return section{name: "jms", option: "WithJMS"}.of([]setting{
		{name: "JMS_URL", value: verbatim(&jms.URL), check: c.checkJMS, help: "`amqp://host:5672`, or `amqps://host:5671` for TLS"},
		{name: "JMS_ERROR_QUEUES", value: list(&jms.ErrorQueues), def: "DLQ",
			help: "The queues that dead letters and reports land on. `*` stands for any characters."},
		{name: "JMS_USER", value: verbatim(&jms.User), help: "The user to sign in as"},
		{name: "JMS_PASSWORD", value: secret(&jms.Password, &jms.PasswordFile), sentTo: []string{"JMS_URL"}, help: "That user's password"},
		{name: "JMS_CA_FILE", value: verbatim(&jms.CAFile), defText: "the machine's",
			help: "PEM certificates to trust. Naming a CA or a certificate turns TLS on."},
		{name: "JMS_CERT_FILE", value: verbatim(&jms.CertFile), help: "A PEM client certificate, for mutual TLS"},
		{name: "JMS_KEY_FILE", value: verbatim(&jms.KeyFile), help: "That certificate's unencrypted key"},
	})
}

func (c *Config) hasJMS() bool { return c.JMS.URL != "" }

// errorQueues is empty without a JMS broker.
func (c *Config) errorQueues() []string {
	if !c.hasJMS() {
		return nil
	}
	return c.JMS.ErrorQueues
}

func (c *Config) checkJMS(k checker) {
	if !c.hasJMS() {
		k.require(c.JMS.User == "" && slices.Equal(c.JMS.ErrorQueues, []string{"DLQ"}),
			"name the broker that the other EHS_JMS_ settings are for")
		return
	}
	k.require(c.NewQueues != nil, "add jms.WithArtemis() of package failure/jms to the options")
	k.require(!c.ObserveOnly, "reading a queue empties it, which an observer must not do: take out EHS_OBSERVE_ONLY or the broker")
	k.require(!slices.Contains(c.ClusterNames(), broker.JMS), "a Kafka cluster is named %s, as this broker is: rename it", broker.JMS)
	_, err := c.JMS.Endpoint()
	k.under("JMS_*", k.option).add(err)
	for _, pattern := range c.JMS.ErrorQueues {
		k := k.under("JMS_ERROR_QUEUES", k.option)
		k.require(strings.Trim(pattern, "*") != "", "%q would empty every business queue: narrow it, as in DLQ.*", pattern)
		k.require(!strings.Contains(pattern, "::"), "write %q without its address", pattern)
	}
}
