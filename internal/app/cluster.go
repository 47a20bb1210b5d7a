package app

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/input"
)

// Cluster is the set-up of one Kafka cluster.
type Cluster struct {
	ClusterName string
	Kafka       kafkaconfig.Config
	ErrorTopics []string
	// Topics lie on this cluster, wherever their failures are reported.
	Topics   []string
	Registry registry.Registry
	Schemas  SchemaSettings
}

// Clusters returns all, the main one first.
func (c *Config) Clusters() []*Cluster { return append([]*Cluster{&c.Cluster}, c.OtherClusters...) }

// ClusterNames returns those of Clusters.
func (c *Config) ClusterNames() (names []string) {
	for _, cluster := range c.Clusters() {
		names = append(names, cluster.ClusterName)
	}
	return names
}

// Home returns the cluster that lists the topic, or "". If several do, the one that it was reported on comes first.
func (c *Config) Home(topic, reportedOn string) (home string) {
	for _, cluster := range c.Clusters() {
		if broker.MatchAnyTopic(cluster.Topics, topic) && (home == "" || strings.EqualFold(cluster.ClusterName, reportedOn)) {
			home = cluster.ClusterName
		}
	}
	return home
}

// OtherCluster returns the further cluster with this name, and adds it if it is new.
func (c *Config) OtherCluster(name string) *Cluster {
	i := slices.IndexFunc(c.OtherClusters, func(other *Cluster) bool { return other.ClusterName == name })
	if i < 0 {
		i, c.OtherClusters = len(c.OtherClusters), append(c.OtherClusters, &Cluster{ClusterName: name})
	}
	return c.OtherClusters[i]
}

func (c *Cluster) clusterSettings() map[string]setting {
	all := map[string]setting{
		"ERROR_TOPICS": list(&c.ErrorTopics),

		"KAFKA_BROKERS":          list(&c.Kafka.Brokers),
		"KAFKA_TOPICS":           list(&c.Topics),
		"KAFKA_TLS":              parsed(&c.Kafka.TLS, input.Bool),
		"KAFKA_CA_FILE":          word(&c.Kafka.CAFile),
		"KAFKA_CERT_FILE":        word(&c.Kafka.CertFile),
		"KAFKA_KEY_FILE":         word(&c.Kafka.KeyFile),
		"KAFKA_SASL_MECHANISM":   word(&c.Kafka.Mechanism),
		"KAFKA_USERNAME":         word(&c.Kafka.Username),
		"KAFKA_PASSWORD":         verbatim(&c.Kafka.Password),
		"KAFKA_PASSWORD_FILE":    word(&c.Kafka.PasswordFile),
		"KAFKA_OAUTH_TOKEN_URL":  word(&c.Kafka.TokenURL),
		"KAFKA_OAUTH_SCOPES":     list(&c.Kafka.Scopes),
		"KAFKA_OAUTH_EXTENSIONS": parsed(&c.Kafka.Extensions, pairs),
	}
	maps.Copy(all, c.schemaSettings())
	return all
}

var notInVariables = regexp.MustCompile(`[^A-Z0-9]`)

// prefix stands between EHS_ and the names of a further cluster's settings.
func (c *Cluster) prefix() string {
	return "CLUSTER_" + notInVariables.ReplaceAllString(strings.ToUpper(c.ClusterName), "_") + "_"
}

func (c *Config) addClusters(names string) error {
	for _, name := range input.List(bare(names)) {
		c.OtherCluster(name)
	}
	return nil
}

func (c *Config) fillClusterDefaults(prefix string) {
	c.ClusterName = cmp.Or(c.ClusterName, "default")
	if len(c.ErrorTopics) == 0 {
		c.ErrorTopics = []string{prefix + ErrorTopicSuffix}
	}
	for _, cluster := range c.Clusters() {
		if cluster.ErrorTopics = distinct(cluster.ErrorTopics); len(cluster.ErrorTopics) == 0 {
			cluster.ErrorTopics = c.ErrorTopics
		}
		c.connectSchemas(cluster)
		cluster.Kafka.Configure = c.saramaHook(cluster.Kafka.Configure)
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

func (c *Config) validateKafka(p *problems) {
	const deadLetters = "EHS_DEAD_LETTER_TOPIC (WithDeadLetterTopic)"
	taken := map[string]bool{}
	for i, cluster := range c.Clusters() {
		where := func(setting, option string) string {
			if i > 0 {
				setting, option = cluster.prefix()+setting, "WithCluster"
			}
			return fmt.Sprintf("EHS_%s (%s)", setting, option)
		}
		p.unless(cluster.ClusterName != "" && !taken[cluster.prefix()], "EHS_OTHER_CLUSTERS (WithCluster)", "give each cluster a name of its own, not %q", cluster.ClusterName)
		taken[cluster.prefix()] = true
		if _, err := cluster.Kafka.Sarama(); len(cluster.Kafka.Brokers) == 0 {
			p.add(where("KAFKA_BROKERS", "WithKafka"), err)
		} else {
			p.add(where("KAFKA_*", "WithKafka"), err)
		}
		for _, pattern := range cluster.ErrorTopics {
			p.add(where("ERROR_TOPICS", "WithErrorTopics"), broker.CheckTopicPattern(pattern))
			p.unless(strings.Trim(pattern, "*") != "", where("ERROR_TOPICS", "WithErrorTopics"), "%q would take in every business topic: narrow it, as in *-dlt", pattern)
		}
		for _, pattern := range cluster.Topics {
			p.add(where("KAFKA_TOPICS", "WithClusterTopics"), broker.CheckTopicPattern(pattern))
		}
		p.unless(!slices.Contains(cluster.ErrorTopics, c.DeadLetterTopic), deadLetters, "%s is an error topic too: name another", c.DeadLetterTopic)
	}
	p.add(deadLetters, broker.CheckTopicName(c.DeadLetterTopic))
	for _, pattern := range c.AllowedTopics {
		p.add("EHS_ALLOWED_TOPICS (WithAllowedTopics)", broker.CheckTopicPattern(pattern))
	}
}

// TopicPolicy says which topics the service may resend to and read from.
func (c *Config) TopicPolicy() broker.TopicPolicy {
	policy := broker.TopicPolicy{Own: []string{c.DeadLetterTopic}, Allowed: c.AllowedTopics}
	for _, cluster := range c.Clusters() {
		policy.Own = append(policy.Own, cluster.ErrorTopics...)
	}
	return policy
}
