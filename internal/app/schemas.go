package app

import (
	"errors"
	"fmt"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/failure/registry"
	"github.com/ehs/ehs/internal/input"
)

// SchemaSettings are the variables from which a cluster's registry is made.
type SchemaSettings struct {
	Confluent registry.ConfluentConfig
	Glue      registry.GlueConfig
	// NewGlue and MSK are package amazon's, if the program links it. The main cluster's serve all.
	NewGlue func(registry.GlueConfig) (registry.Registry, error)
	MSK     func(kafkaconfig.Config) (kafkaconfig.Config, error)
}

func (c *Cluster) schemaSettings() map[string]setting {
	confluent, glue := &c.Schemas.Confluent, &c.Schemas.Glue
	return map[string]setting{
		"SCHEMA_REGISTRY_URL":           word(&confluent.URL),
		"SCHEMA_REGISTRY_USERNAME":      word(&confluent.Username),
		"SCHEMA_REGISTRY_PASSWORD":      verbatim(&confluent.Password),
		"SCHEMA_REGISTRY_PASSWORD_FILE": word(&confluent.PasswordFile),
		"SCHEMA_REGISTRY_TOKEN":         word(&confluent.Token),
		"SCHEMA_REGISTRY_TOKEN_FILE":    word(&confluent.TokenFile),
		"SCHEMA_REGISTRY_CA_FILE":       word(&confluent.CAFile),
		"SCHEMA_REGISTRY_CERT_FILE":     word(&confluent.CertFile),
		"SCHEMA_REGISTRY_KEY_FILE":      word(&confluent.KeyFile),
		"SCHEMA_REGISTRY_TIMEOUT":       parsed(&confluent.Timeout, positive),

		"GLUE_REGION":   word(&glue.Region),
		"GLUE_REGISTRY": word(&glue.Registry),
		"GLUE_ENDPOINT": word(&glue.Endpoint),
		"GLUE_ROLE_ARN": word(&glue.RoleARN),

		"KAFKA_AWS_REGION":   word(&c.Kafka.Region),
		"KAFKA_AWS_ROLE_ARN": word(&c.Kafka.RoleARN),
	}
}

// connectSchemas makes the cluster's registry, unless an option gave one, and its sign-in to MSK.
func (c *Config) connectSchemas(cluster *Cluster) {
	report := func(settings string, err error) {
		if err != nil {
			c.Problems = append(c.Problems, fmt.Errorf("%s of the cluster %s: %w", settings, cluster.ClusterName, err))
		}
	}
	var err error
	switch confluent, glue := cluster.Schemas.Confluent != (registry.ConfluentConfig{}), cluster.Schemas.Glue != (registry.GlueConfig{}); {
	case cluster.Registry != nil:
	case confluent && glue:
		report("EHS_SCHEMA_REGISTRY_* and EHS_GLUE_*", errors.New("set only one of them"))
	case confluent:
		cluster.Registry, err = registry.NewConfluent(cluster.Schemas.Confluent)
		report("EHS_SCHEMA_REGISTRY_*", err)
	case glue && c.Schemas.NewGlue == nil:
		report("EHS_GLUE_*", errors.New("this program has no AWS SDK: add ehs.WithAmazon(ehs.Amazon{NewGlue: amazon.NewGlue, MSK: amazon.MSK})"))
	case glue:
		cluster.Registry, err = c.Schemas.NewGlue(cluster.Schemas.Glue)
		report("EHS_GLUE_*", err)
	}
	// Without MSK, the Kafka configuration's own check says what to add.
	if input.Keyword(cluster.Kafka.Mechanism) == "AWSMSKIAM" && cluster.Kafka.Tokens == nil && c.Schemas.MSK != nil {
		if cluster.Kafka, err = c.Schemas.MSK(cluster.Kafka); err != nil {
			cluster.Kafka.Mechanism = "" // or that check would blame the program
		}
		report("EHS_KAFKA_AWS_*", err)
	}
}
