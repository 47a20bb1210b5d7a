package agir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/ehs/ehs/internal/text"
	"github.com/ehs/ehs/tasks"
	"github.com/ehs/ehs/tasks/internal/remote"
)

// tokens keeps an access token until it expires.
type tokens struct {
	config Config
	client *http.Client

	mu     sync.Mutex
	cached *oauth2.Token
}

func newTokens(c Config) *tokens {
	explain := func(_ http.Header, body []byte) string {
		var answer struct{ Error string }
		_ = json.Unmarshal(body, &answer)
		return answer.Error
	}
	transport := &remote.Client{Name: "Agir's token server", Timeout: c.Timeout, Transport: c.Transport, Explain: explain}
	return &tokens{config: c, client: &http.Client{Transport: transport}}
}

// get returns the cached token, or a new one if that has expired or was rejected.
func (t *tokens) get(ctx context.Context, rejected string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cached.Valid() && t.cached.AccessToken != rejected {
		return t.cached.AccessToken, nil
	}
	password, err := text.ReadSecret(t.config.ClientSecret, t.config.ClientSecretFile)
	if err != nil {
		return "", fmt.Errorf("read Agir's client secret: %w", err)
	}
	credentials := clientcredentials.Config{
		ClientID: t.config.ClientID, ClientSecret: password, TokenURL: t.config.TokenURL, Scopes: t.config.Scopes,
		AuthStyle: oauth2.AuthStyleInHeader,
	}
	t.cached, err = credentials.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client))
	if err == nil {
		return t.cached.AccessToken, nil
	}
	// The cause is not wrapped: this server's 404 must not be mistaken for Agir's, which means success.
	if refusal, ok := errors.AsType[*tasks.Refusal](err); ok {
		return "", refusal
	}
	if _, echoed := errors.AsType[*oauth2.RetrieveError](err); echoed {
		return "", &tasks.Refusal{Reason: "Agir's token server gave no token"}
	}
	return "", &tasks.Refusal{Reason: text.HideSecrets(err.Error(), password)}
}
