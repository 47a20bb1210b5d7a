package kafkaconfig

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/ehs/ehs/internal/text"
)

func (c Config) applySASL(config *sarama.Config) error {
	mechanism, sasl := text.Keyword(c.Mechanism), &config.Net.SASL
	password, err := c.password()
	switch {
	case err != nil:
		return err
	case mechanism == "AWSMSKIAM" && c.Tokens == nil:
		return errors.New("the Kafka SASL mechanism AWS_MSK_IAM needs package consumer/amazon: " +
			"add ehs.WithAmazon(ehs.Amazon{NewGlue: amazon.NewGlue, MSK: amazon.MSK}), " +
			"or in a consumer pass the configuration through amazon.MSK")
	case c.Tokens != nil && mechanism != "OAUTHBEARER" && mechanism != "AWSMSKIAM":
		return errors.New("the Kafka token provider needs the SASL mechanism OAUTHBEARER")
	case c.Tokens != nil:
		sasl.Enable, sasl.Mechanism, sasl.TokenProvider = true, sarama.SASLTypeOAuth, c.Tokens
		return nil
	case mechanism == "" && c.Username == "" && password == "":
		return nil
	case slices.Contains([]string{"PLAIN", "SCRAMSHA256", "SCRAMSHA512", "OAUTHBEARER"}, mechanism) && (c.Username == "" || password == ""):
		return fmt.Errorf("the Kafka SASL mechanism %s needs a username and a password", c.Mechanism)
	}
	sasl.Enable, sasl.User, sasl.Password = true, c.Username, password
	switch mechanism {
	case "PLAIN":
		sasl.Mechanism = sarama.SASLTypePlaintext
	case "SCRAMSHA256":
		sasl.Mechanism, sasl.SCRAMClientGeneratorFunc = sarama.SASLTypeSCRAMSHA256, c.scramClient(scram.SHA256)
	case "SCRAMSHA512":
		sasl.Mechanism, sasl.SCRAMClientGeneratorFunc = sarama.SASLTypeSCRAMSHA512, c.scramClient(scram.SHA512)
	case "OAUTHBEARER":
		if u, err := url.Parse(c.TokenURL); err != nil || u.Host == "" {
			return errors.New("the Kafka SASL mechanism OAUTHBEARER needs a token URL, such as https://login.example.org/token")
		}
		tokens := oauth2.ReuseTokenSource(nil, clientCredentials{c})
		sasl.Mechanism, sasl.TokenProvider = sarama.SASLTypeOAuth, tokenProvider{tokens, c.Extensions}
	default:
		return fmt.Errorf("the Kafka SASL mechanism is %q: use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM",
			c.Mechanism)
	}
	return nil
}

func (c Config) password() (string, error) {
	password, err := text.ReadSecret(c.Password, c.PasswordFile)
	if err != nil {
		return "", fmt.Errorf("the Kafka password: %w", err)
	}
	return password, nil
}

func (c Config) scramClient(hash scram.HashGeneratorFcn) func() sarama.SCRAMClient {
	return func() sarama.SCRAMClient { return &scramClient{config: c, hash: hash} }
}

type scramClient struct {
	*scram.ClientConversation
	config Config
	hash   scram.HashGeneratorFcn
}

func (s *scramClient) Begin(user, _, authzID string) error {
	password, err := s.config.password()
	if err != nil {
		return err
	}
	// Kafka does not apply SASLprep, and that step's error would quote the password.
	client, err := s.hash.NewClientUnprepped(user, password, authzID)
	if err == nil {
		s.ClientConversation = client.NewConversation()
	}
	return err
}

type clientCredentials struct{ config Config }

func (c clientCredentials) Token() (*oauth2.Token, error) {
	password, err := c.config.password()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	grant := clientcredentials.Config{
		ClientID: c.config.Username, ClientSecret: password, TokenURL: c.config.TokenURL, Scopes: c.config.Scopes,
	}
	token, err := grant.Token(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The body of the answer could echo the secret.
		err = fmt.Errorf("the token URL answered %s %s: check the Kafka username, password and scopes",
			refusal.Response.Status, refusal.ErrorCode)
	}
	return token, text.HideSecretsIn(err, password)
}

type tokenProvider struct {
	source     oauth2.TokenSource
	extensions map[string]string
}

func (p tokenProvider) Token() (*sarama.AccessToken, error) {
	token, err := p.source.Token()
	if err != nil {
		return nil, err
	}
	return &sarama.AccessToken{Token: token.AccessToken, Extensions: p.extensions}, nil
}
