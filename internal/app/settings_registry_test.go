package app

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/failure/registry"
)

func withSchemas(linked Amazon, environment ...string) (*Config, string) {
	c := NewConfig(Set(func(c *Config) { c.Amazon = linked }), env(append(environment, "EHS_KAFKA_BROKERS=127.0.0.1:1")...))
	_, err := c.Kafka.Sarama()
	return c, fmt.Sprint(errors.Join(append(c.errs, err)...))
}

func TestSchemaSettingsSayWhatToChange(t *testing.T) {
	for environment, want := range map[string]string{
		"EHS_SCHEMA_REGISTRY_URL=localhost:8081":                             "must look like https://",
		"EHS_SCHEMA_REGISTRY_USERNAME=me":                                    "URL must look like",
		"EHS_SCHEMA_REGISTRY_URL=http://localhost EHS_GLUE_REGION=eu-west-1": "only one of them",
		"EHS_GLUE_REGISTRY=shop":                                             "add ehs.WithAmazon",
		"EHS_KAFKA_SASL_MECHANISM=aws_msk_iam":                               "add ehs.WithAmazon",
	} {
		if _, mistakes := withSchemas(Amazon{}, strings.Fields(environment)...); !strings.Contains(mistakes, want) {
			t.Errorf("%s: got %s, want %s", environment, mistakes, want)
		}
	}
	if c, mistakes := withSchemas(Amazon{}, "EHS_SCHEMA_REGISTRY_URL=http://localhost"); c.Registry == nil {
		t.Errorf("no registry: %s", mistakes)
	}
}

func TestAmazonGetsItsSettings(t *testing.T) {
	var glue registry.GlueConfig
	linked := Amazon{
		NewGlue: func(c registry.GlueConfig) (registry.Registry, error) {
			glue = c
			return registry.Cached(nil), nil
		},
		MSK: func(c kafkaconfig.Config) (kafkaconfig.Config, error) {
			if c.Region+" "+c.RoleARN != "eu-west-1 kafka-role" {
				return c, errors.New("no region")
			}
			c.Tokens = struct{ sarama.AccessTokenProvider }{}
			return c, nil
		},
	}
	c, mistakes := withSchemas(linked, "EHS_GLUE_REGION=eu-central-2", "EHS_GLUE_REGISTRY=shop",
		"EHS_GLUE_ENDPOINT=http://localhost", "EHS_GLUE_ROLE_ARN=glue-role",
		"EHS_KAFKA_SASL_MECHANISM=AWS_MSK_IAM", "EHS_KAFKA_AWS_REGION=eu-west-1", "EHS_KAFKA_AWS_ROLE_ARN=kafka-role")
	want := registry.GlueConfig{Region: "eu-central-2", Registry: "shop", Endpoint: "http://localhost", RoleARN: "glue-role"}
	if mistakes != "<nil>" || glue != want || c.Registry == nil || c.Kafka.Tokens == nil {
		t.Errorf("got %+v, %s", glue, mistakes)
	}
	if _, mistakes := withSchemas(linked, "EHS_KAFKA_SASL_MECHANISM=AWS_MSK_IAM"); !strings.HasSuffix(mistakes, "no region") {
		t.Errorf("got %s", mistakes)
	}
}
