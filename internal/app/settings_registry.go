package app

import (
	"errors"
	"slices"

	"github.com/ehs/ehs/failure/registry"
)

func (c *Cluster) registrySettings() []setting {
	confluent, glue := &c.confluent, &c.glue
	return slices.Concat(section{name: "registry", option: "WithSchemaRegistry", perCluster: true}.of([]setting{
		{name: "SCHEMA_REGISTRY_URL", value: verbatim(&confluent.URL),
			help: "One URL, or several with commas. The next is tried when one cannot be reached."},
		{name: "SCHEMA_REGISTRY_USERNAME", value: verbatim(&confluent.Username),
			help: "The user for basic authentication, such as an API key"},
		{name: "SCHEMA_REGISTRY_PASSWORD", value: secret(&confluent.Password, &confluent.PasswordFile),
			help: "That user's password, such as the key's secret"},
		{name: "SCHEMA_REGISTRY_TOKEN", value: verbatim(&confluent.Token).orFile(&confluent.TokenFile),
			help: "A bearer token, instead of a user"},
		{name: "SCHEMA_REGISTRY_LOGICAL_CLUSTER", value: verbatim(&confluent.LogicalCluster),
			help: "The registry's id, such as `lsrc-a1b2c3`, which Confluent Cloud needs with a token"},
		{name: "SCHEMA_REGISTRY_IDENTITY_POOL", value: verbatim(&confluent.IdentityPool),
			help: "The identity pool's id, such as `pool-a1b2`, which it needs too"},
		{name: "SCHEMA_REGISTRY_CA_FILE", value: verbatim(&confluent.CAFile), defText: "the machine's", help: "PEM certificates to trust"},
		{name: "SCHEMA_REGISTRY_CERT_FILE", value: verbatim(&confluent.CertFile), help: "A PEM client certificate, for mutual TLS"},
		{name: "SCHEMA_REGISTRY_KEY_FILE", value: verbatim(&confluent.KeyFile), help: "That certificate's unencrypted key"},
		{name: "SCHEMA_REGISTRY_TIMEOUT", value: duration(&confluent.Timeout), defText: "`5s`", help: "How long a request may take"},
		{name: "Registry", value: field(&c.Registry), goOnly: true},
	}), section{name: "glue", option: "WithSchemaRegistry", perCluster: true}.of([]setting{
		{name: "GLUE_REGION", value: verbatim(&glue.Region), defText: "`AWS_REGION`", help: "The registry's region"},
		{name: "GLUE_REGISTRY", value: verbatim(&glue.Registry), defText: "`default-registry`",
			help: "The registry's name. A schema's id is found in any registry of the account."},
		{name: "GLUE_ENDPOINT", value: verbatim(&glue.Endpoint), defText: "the region's", help: "A URL, such as a VPC endpoint's"},
		{name: "GLUE_ROLE_ARN", value: verbatim(&glue.RoleARN), help: "A role to assume"},
	}))
}

// completeRegistry builds the cluster's registry, unless an option gave one.
func (c *Config) completeRegistry(cluster *Cluster) {
	confluent, glue := cluster.confluent != (registry.ConfluentConfig{}), cluster.glue != (registry.GlueConfig{})
	variables := "GLUE_*"
	var err error
	switch {
	case cluster.Registry != nil:
	case confluent && glue:
		variables, err = "SCHEMA_REGISTRY_* and EHS_GLUE_*", errors.New("set only one of them")
	case confluent:
		variables = "SCHEMA_REGISTRY_*"
		cluster.Registry, err = registry.NewConfluent(cluster.confluent)
	case glue && c.Amazon.NewGlue == nil:
		err = errors.New("this program has no AWS SDK: add ehs.WithAmazon(ehs.Amazon{NewGlue: amazon.NewGlue, MSK: amazon.MSK})")
	case glue:
		cluster.Registry, err = c.Amazon.NewGlue(cluster.glue)
	}
	c.checker(variables+" of the cluster "+cluster.ClusterName, "").add(err)
}
