package kafkaconfig

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/IBM/sarama"
)

func (c Config) applyTLS(config *sarama.Config) error {
	mutual := c.CertFile != "" || c.KeyFile != ""
	if !c.TLS && !mutual && c.CAFile == "" {
		return nil
	}
	t := &tls.Config{MinVersion: tls.VersionTLS12}
	config.Net.TLS.Enable, config.Net.TLS.Config = true, t
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return fmt.Errorf("the Kafka CA file: %w", err)
		}
		if t.RootCAs = x509.NewCertPool(); !t.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("the Kafka CA file %s holds no PEM certificate", c.CAFile)
		}
	}
	if !mutual {
		return nil
	}
	t.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("the Kafka client certificate needs a PEM certificate file and its unencrypted key file: %w", err)
		}
		return &certificate, nil
	}
	_, err := t.GetClientCertificate(nil)
	return err
}
