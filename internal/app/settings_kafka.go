package app

import (
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/text"
)

type kafkaConfig struct {
	// Cluster is the main one, which has the dead letter topic.
	Cluster
	SaramaHook func(*sarama.Config)
	Amazon     Amazon

	otherClusters []*Cluster
	// listedClusters are the names in EHS_OTHER_CLUSTERS.
	listedClusters []string
}

// Amazon mirrors ehs.Amazon.
type Amazon struct {
	NewGlue func(registry.GlueConfig) (registry.Registry, error)
	MSK     func(kafkaconfig.Config) (kafkaconfig.Config, error)
}

func (c *Config) kafkaSettings(cluster *Cluster) []setting {
	kafka := &cluster.Kafka
	return slices.Concat(section{name: "kafka", option: "WithKafka", perCluster: true}.of([]setting{
		{name: "KAFKA_BROKERS", value: list(&kafka.Brokers), defText: "required, unless there is a JMS broker",
			check: func(k checker) { c.checkConnection(k, cluster) },
			help:  "A list of `host:port`"},
		{name: "KAFKA_TLS", value: boolean(&kafka.TLS), def: "false",
			help: "Encrypts the connection. Naming a CA or a certificate turns it on too."},
		{name: "KAFKA_CA_FILE", value: verbatim(&kafka.CAFile), defText: "the machine's", help: "PEM certificates to trust"},
		{name: "KAFKA_CERT_FILE", value: verbatim(&kafka.CertFile), help: "A PEM client certificate, for mutual TLS"},
		{name: "KAFKA_KEY_FILE", value: verbatim(&kafka.KeyFile), help: "That certificate's unencrypted key"},
		{name: "KAFKA_SASL_MECHANISM", value: verbatim(&kafka.Mechanism),
			help: "`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512`, `OAUTHBEARER` or [`AWS_MSK_IAM`](payloads.md#aws-glue-and-msk)"},
		{name: "KAFKA_USERNAME", value: verbatim(&kafka.Username), help: "The SASL user. With `OAUTHBEARER`, the client id."},
		{name: "KAFKA_PASSWORD", value: secret(&kafka.Password, &kafka.PasswordFile),
			sentTo: []string{"KAFKA_BROKERS", "KAFKA_OAUTH_TOKEN_URL"},
			help:   "The SASL password. With `OAUTHBEARER`, the client secret."},
		{name: "KAFKA_OAUTH_TOKEN_URL", value: verbatim(&kafka.TokenURL),
			help: "Where `OAUTHBEARER` gets its token, by the client credentials grant"},
		{name: "KAFKA_OAUTH_SCOPES", value: list(&kafka.Scopes), help: "The scopes to ask for there"},
		{name: "KAFKA_OAUTH_EXTENSIONS", value: parsed(&kafka.Extensions, pairs), help: "A list of `key=value` to send with the token"},
		{name: "KAFKA_AWS_REGION", value: verbatim(&kafka.Region), defText: "the brokers', else `AWS_REGION`",
			help: "The region for `AWS_MSK_IAM`"},
		{name: "KAFKA_AWS_ROLE_ARN", value: verbatim(&kafka.RoleARN), help: "A role to assume for `AWS_MSK_IAM`"},
		{name: "KAFKA_COMPRESSION", value: verbatim(&kafka.Compression), defText: "`gzip`; `none` for Event Hubs",
			help: "`gzip` or `none`, for all that is written"},
		{name: "KAFKA_MAX_REQUEST_BYTES", value: parsed(&kafka.MaxRequestBytes, text.Count), defText: "64 MiB; `1046528` for Event Hubs",
			help: "The most bytes to write in one request, for a broker [with such a limit](managed.md#azure-event-hubs)"},
		{name: "Kafka.Tokens", value: field(&kafka.Tokens), goOnly: true, sentTo: []string{"KAFKA_BROKERS"}, replacedBy: "KAFKA_PASSWORD"},
		{name: "Kafka.Configure", value: field(&kafka.Configure), goOnly: true},
	}), section{name: "clusters"}.of([]setting{
		{name: "OTHER_CLUSTERS", value: list(&c.listedClusters), check: c.checkClusterNames, option: "WithCluster",
			help: "The names of further clusters"},
		{name: "KAFKA_CLUSTER_NAME", value: verbatim(&c.ClusterName), def: "default", option: "WithClusterName",
			help: "The main cluster's name, on errors and in metrics"},
		{name: "KAFKA_TOPICS", value: topicPatterns(&cluster.Topics), perCluster: true, option: "WithClusterTopics",
			help: "Topics that are on this cluster even if their failures are reported on another"},
		{name: "Amazon.NewGlue", value: field(&c.Amazon.NewGlue), goOnly: true},
		{name: "Amazon.MSK", value: field(&c.Amazon.MSK), goOnly: true},
	}))
}

// checkConnection checks all of a cluster's KAFKA_ settings together.
func (c *Config) checkConnection(k checker, cluster *Cluster) {
	if len(cluster.Kafka.Brokers) > 0 {
		k.name = strings.TrimSuffix(k.name, "BROKERS") + "*"
	} else if c.onlyJMS() {
		return
	}
	_, err := cluster.Kafka.Sarama()
	k.add(err)
}

func (c *Config) checkClusterNames(k checker) {
	taken := map[string]bool{}
	for _, cluster := range c.Clusters() {
		k.require(cluster.ClusterName != "" && !taken[cluster.prefix()], "give each cluster a name of its own, not %q", cluster.ClusterName)
		taken[cluster.prefix()] = true
	}
}
