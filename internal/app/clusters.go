package app

import (
	"regexp"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/text"
)

// Cluster is the set-up of one Kafka cluster.
type Cluster struct {
	ClusterName string
	Kafka       kafkaconfig.Config
	ErrorTopics []string
	// Topics are on this cluster, wherever their failures are reported.
	Topics   []string
	Registry registry.Registry

	// These are used unless an option has given a Registry.
	confluent registry.ConfluentConfig
	glue      registry.GlueConfig
}

// Clusters returns Kafka's, the main one first.
func (c *Config) Clusters() []*Cluster {
	if c.onlyJMS() {
		return nil
	}
	return append([]*Cluster{&c.Cluster}, c.otherClusters...)
}

func (c *Config) onlyJMS() bool { return c.hasJMS() && len(c.Kafka.Brokers)+len(c.otherClusters) == 0 }

// ClusterNames returns the names of all clusters, the main one first.
func (c *Config) ClusterNames() (names []string) {
	for _, cluster := range c.Clusters() {
		names = append(names, cluster.ClusterName)
	}
	return names
}

// ClusterOf returns the cluster that lists the topic, or "". If several do, it prefers the one that the failure was reported on.
func (c *Config) ClusterOf(topic, reportedOn string) (name string) {
	for _, cluster := range c.Clusters() {
		if broker.MatchAnyTopic(cluster.Topics, topic) && (name == "" || strings.EqualFold(cluster.ClusterName, reportedOn)) {
			name = cluster.ClusterName
		}
	}
	return name
}

// OtherCluster returns the further cluster with this name, and adds it if it is new.
func (c *Config) OtherCluster(name string) *Cluster {
	i := slices.IndexFunc(c.otherClusters, func(other *Cluster) bool { return other.ClusterName == name })
	if i < 0 {
		i, c.otherClusters = len(c.otherClusters), append(c.otherClusters, &Cluster{ClusterName: name})
	}
	return c.otherClusters[i]
}

func (c *Config) addClustersOf(other *Config) {
	for _, cluster := range other.otherClusters {
		c.OtherCluster(cluster.ClusterName)
	}
}

var notInVariables = regexp.MustCompile(`[^A-Z0-9]`)

// prefix stands between EHS_ and the names of a further cluster's settings.
func (c *Cluster) prefix() string {
	return "CLUSTER_" + notInVariables.ReplaceAllString(strings.ToUpper(c.ClusterName), "_") + "_"
}

// TopicPolicy says which topics the service may resend to and read from.
func (c *Config) TopicPolicy() broker.TopicPolicy {
	policy := broker.TopicPolicy{Own: []string{c.DeadLetterTopic}, Allowed: c.AllowedTopics, ErrorQueues: c.errorQueues()}
	for _, cluster := range c.Clusters() {
		policy.Own = append(policy.Own, cluster.ErrorTopics...)
	}
	return policy
}

func (c *Config) completeClusters() {
	for _, cluster := range c.Clusters() {
		cluster.ErrorTopics = distinct(cluster.ErrorTopics)
		if len(cluster.ErrorTopics) == 0 {
			cluster.ErrorTopics = c.ErrorTopics
		}
		c.completeRegistry(cluster)
		c.completeMSK(cluster)
		cluster.Kafka.Configure = c.saramaHook(cluster.Kafka.Configure)
	}
}

func distinct(names []string) (once []string) {
	for _, name := range names {
		if !slices.Contains(once, name) {
			once = append(once, name)
		}
	}
	return once
}

// completeMSK sets up the sign-in to Amazon MSK. Without Amazon.MSK, the Kafka configuration's own check says what to add.
func (c *Config) completeMSK(cluster *Cluster) {
	if text.Keyword(cluster.Kafka.Mechanism) != "AWSMSKIAM" || cluster.Kafka.Tokens != nil || c.Amazon.MSK == nil {
		return
	}
	var err error
	cluster.Kafka, err = c.Amazon.MSK(cluster.Kafka)
	if err != nil {
		cluster.Kafka.Mechanism = "" // otherwise that check would wrongly ask for WithAmazon
		c.checker("KAFKA_AWS_* of the cluster "+cluster.ClusterName, "").add(err)
	}
}

func (c *Config) saramaHook(own func(*sarama.Config)) func(*sarama.Config) {
	hooks, clientID := []func(*sarama.Config){own, c.SaramaHook}, c.ServiceName
	return func(s *sarama.Config) {
		s.ClientID = clientID
		for _, hook := range hooks {
			if hook != nil {
				hook(s)
			}
		}
		// A business service may choose these; here they would lose reports or change bytes.
		s.Consumer.Offsets.Initial = sarama.OffsetOldest
		s.Consumer.Interceptors, s.Producer.Interceptors = nil, nil
	}
}
