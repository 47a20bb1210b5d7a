package kafkaconfig

import (
	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/input"
)

func (c Config) applyTLS(config *sarama.Config) (err error) {
	if c.TLS || c.CAFile != "" || c.CertFile != "" || c.KeyFile != "" {
		config.Net.TLS.Enable = true
		config.Net.TLS.Config, err = input.ClientTLS("Kafka", c.CAFile, c.CertFile, c.KeyFile)
	}
	return err
}
