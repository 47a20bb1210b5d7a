package app

import (
	"slices"
	"strings"

	"github.com/ehs/ehs/internal/broker"
)

type systemConfig struct {
	System, PreviousSystem, ServiceName string
	DeadLetterTopic                     string
	AllowedTopics                       []string
}

// The default names are the system's, in lower case, followed by these.
const (
	serviceNameSuffix = "-error-handling-service"
	errorTopicSuffix  = "-messageprocessing-failed"
)

func (c *Config) systemSettings(cluster *Cluster) []setting {
	return section{name: "system"}.of([]setting{
		{name: "SYSTEM", value: verbatim(&c.System), defText: "required", check: c.checkSystem, option: "WithSystem",
			help: "The business system's name. The default names use it in lower case."},
		{name: "PREVIOUS_SYSTEM", value: verbatim(&c.PreviousSystem), option: "WithPreviousSystem",
			help: "The system's former name, to [take over its database](#one-system-to-a-database)"},
		{name: "SERVICE_NAME", value: verbatim(&c.ServiceName), def: "<system>" + serviceNameSuffix, option: "WithServiceName",
			help: "This service's name, which is also its consumer group"},
		{name: "ERROR_TOPICS", value: topicPatterns(&cluster.ErrorTopics), def: "<system>" + errorTopicSuffix, perCluster: true,
			check: cluster.checkErrorTopics, option: "WithErrorTopics",
			help: "The topics that services report to. `*` stands for any characters."},
		{name: "DEAD_LETTER_TOPIC", value: verbatim(&c.DeadLetterTopic), def: "<system>-messageprocessing-deadletter",
			check: c.checkDeadLetterTopic, option: "WithDeadLetterTopic",
			help: "Where a record goes that cannot be read as a report"},
		{name: "ALLOWED_TOPICS", value: list(&c.AllowedTopics), defText: "all", check: c.checkAllowedTopics,
			option: "WithAllowedTopics",
			help: "The topics and queues to resend to, and to read originals from. `*` stands for any characters. " +
				"The service's own topics are never allowed, and one that starts with `_` only if it is listed by name."},
	})
}

func topicPatterns(target *[]string) value {
	v := list(target)
	v.checkKind = func(k checker) {
		for _, pattern := range *target {
			k.add(broker.CheckTopicPattern(pattern))
		}
	}
	return v
}

func (c *Config) checkSystem(k checker) {
	k.require(c.System != "", "name the business system, such as shop")
	k.require(c.System == "" || broker.CheckTopicName(c.System) == nil, "%q may hold only letters, digits, dots, _ and -", c.System)
}

func (c *Cluster) checkErrorTopics(k checker) {
	for _, pattern := range c.ErrorTopics {
		k.require(strings.Trim(pattern, "*") != "", "%q would take in every business topic: narrow it, as in *-dlt", pattern)
	}
}

func (c *Config) checkDeadLetterTopic(k checker) {
	isErrorTopic := func(cluster *Cluster) bool { return slices.Contains(cluster.ErrorTopics, c.DeadLetterTopic) }
	k.require(!slices.ContainsFunc(c.Clusters(), isErrorTopic), "%s is an error topic too: name another", c.DeadLetterTopic)
	k.add(broker.CheckTopicName(c.DeadLetterTopic))
}

// checkAllowedTopics takes any name where it may be a queue's.
func (c *Config) checkAllowedTopics(k checker) {
	if !c.hasJMS() {
		topicPatterns(&c.AllowedTopics).checkKind(k)
	}
}
