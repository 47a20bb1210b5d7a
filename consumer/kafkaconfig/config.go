// Package kafkaconfig says how to reach Kafka, for business services and the
// Error Handling Service alike.
package kafkaconfig

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/ehs/ehs/internal/text"
)

// Config is a connection to one cluster. Files are read again for new connections, so they can be rotated.
type Config struct {
	// Brokers are host:port addresses to start from.
	Brokers []string

	// TLS encrypts the connection. Naming any of the three files implies it.
	TLS bool
	// CAFile holds the PEM certificates to trust. Default: the system's.
	CAFile string
	// CertFile and KeyFile hold the PEM client certificate and key for mutual TLS.
	CertFile, KeyFile string

	// Mechanism is the SASL mechanism: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM. Default: no SASL.
	Mechanism string
	// Username and Password are the client id and secret under OAUTHBEARER.
	Username, Password string
	// PasswordFile names a file that holds the password.
	PasswordFile string
	// TokenURL and Scopes are for OAUTHBEARER's client credentials grant.
	TokenURL string
	Scopes   []string
	// Extensions are sent with an OAUTHBEARER token, as Confluent Cloud requires.
	Extensions map[string]string
	// Region and RoleARN are for AWS_MSK_IAM, which MSK in package consumer/amazon sets up.
	// Default: the region in the brokers' names or else the AWS SDK's, and no role to assume.
	Region, RoleARN string
	// Tokens replaces the client credentials grant under OAUTHBEARER.
	Tokens sarama.AccessTokenProvider

	// Compression is gzip or none. Default: gzip, but none for Azure Event Hubs, whose Standard tier refuses it.
	Compression string
	// MaxRequestBytes is the most that one request may write, before compression. A larger record counts as too large for its topic.
	// Default: 64 MiB, but 1046528 for Azure Event Hubs, which closes the connection above that.
	MaxRequestBytes int

	// Configure may change the sarama configuration. It is called for each new
	// client. The settings that the guarantees rest on are set after it.
	Configure func(*sarama.Config)
}

// Sarama returns a new, valid sarama configuration, or every problem with c.
func (c Config) Sarama() (*sarama.Config, error) {
	config := sarama.NewConfig()
	config.ClientID = "ehs"
	config.Metadata.Full = false
	config.Metadata.RefreshFrequency = time.Minute // how soon a new partition is read
	config.Net.DialTimeout = 10 * time.Second
	config.Consumer.MaxWaitTime = 250 * time.Millisecond
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Group.Rebalance.Retry.Backoff = 500 * time.Millisecond
	// Enough to outlast a leader election.
	config.Producer.Retry.Max, config.Producer.Retry.Backoff = 60, 250*time.Millisecond

	err := errors.Join(c.checkBrokers(), c.applyTLS(config), c.applySASL(config), c.applyCompression(config), c.checkRequestBytes())
	if err != nil {
		return nil, err
	}
	if c.Configure != nil {
		c.Configure(config)
	}
	enforceGuarantees(config)
	config.Producer.MaxMessageBytes = c.requestBytes() - requestOverhead
	return config, config.Validate()
}

func (c Config) checkBrokers() error {
	if len(c.Brokers) == 0 {
		return errors.New("no Kafka brokers: name at least one, as host:port")
	}
	// A list is split at commas and spaces, so any of its entries could be a piece of a password.
	if strings.ContainsAny(strings.Join(c.Brokers, ""), "@=") {
		return errors.New("a Kafka broker is not host:port: a user and a password have settings of their own")
	}
	var problems []error
	for _, broker := range c.Brokers {
		if _, port, err := net.SplitHostPort(broker); err != nil || port == "" || strings.ContainsAny(broker, "/ ") {
			problems = append(problems, fmt.Errorf("the Kafka broker %q is not host:port", broker))
		}
	}
	return errors.Join(problems...)
}

// enforceGuarantees sets what keeps messages from being lost, changed or misrouted.
func enforceGuarantees(c *sarama.Config) {
	c.Metadata.AllowAutoTopicCreation = false

	c.Producer.RequiredAcks = sarama.WaitForAll
	c.Producer.Idempotent, c.Net.MaxOpenRequests = true, 1
	c.Producer.Retry.Max = max(c.Producer.Retry.Max, 1)
	c.Producer.Transaction.ID = ""
	c.Producer.Return.Successes, c.Producer.Return.Errors = true, true
	c.Producer.Partitioner = sarama.NewManualPartitioner
	c.Producer.Flush.Bytes, c.Producer.Flush.Messages = 0, 0 // a last few records would wait for ever

	c.Consumer.IsolationLevel = sarama.ReadCommitted
	c.Consumer.Return.Errors = true
	c.Consumer.Fetch.Max = 0 // with a limit, sarama skips the records above it
	c.Consumer.Group.ResetInvalidOffsets = true
	c.Consumer.Offsets.AutoCommit.Enable = true // it commits marked offsets only

	rebalance := &c.Consumer.Group.Rebalance
	c.Net.ReadTimeout = max(c.Net.ReadTimeout, rebalance.Timeout+10*time.Second) // it also bounds a join
	// A cooperative rebalance does not cancel the session, so it would go unnoticed during retries.
	cooperative := func(s sarama.BalanceStrategy) bool { return s != nil && strings.HasPrefix(s.Name(), "cooperative") }
	if cooperative(rebalance.Strategy) || slices.ContainsFunc(rebalance.GroupStrategies, cooperative) {
		rebalance.Strategy, rebalance.GroupStrategies = nil, []sarama.BalanceStrategy{sarama.NewBalanceStrategySticky()}
	}
}

func (c Config) applyTLS(config *sarama.Config) (err error) {
	if c.TLS || c.CAFile != "" || c.CertFile != "" || c.KeyFile != "" {
		config.Net.TLS.Enable = true
		config.Net.TLS.Config, err = text.ClientTLS("Kafka", c.CAFile, c.CertFile, c.KeyFile)
	}
	return err
}
