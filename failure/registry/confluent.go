package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ehs/ehs/internal/text"
)

// maxAnswer is the most bytes that are read of one answer.
const maxAnswer = 8 << 20

// ConfluentConfig says how to reach a registry with Confluent's API. The password's,
// the token's and the client certificate's files can be rotated.
type ConfluentConfig struct {
	// URL may list several, with commas. The next is tried when one cannot be reached.
	// One that ends in /contexts/.name uses only that context.
	URL string
	// Username and Password are for basic authentication, such as an API key and its secret.
	Username, Password, PasswordFile string
	// Token is a bearer token.
	Token, TokenFile string
	// LogicalCluster and IdentityPool are the ids of the registry and the pool, which Confluent Cloud needs with a token.
	LogicalCluster, IdentityPool string
	// CAFile holds the PEM certificates to trust. Default: the system's.
	CAFile string
	// CertFile and KeyFile hold the PEM client certificate and key for mutual TLS.
	CertFile, KeyFile string
	// Timeout bounds each request. Default: 5 seconds.
	Timeout time.Duration
}

// NewConfluent returns a Cached client. It connects to nothing yet.
func NewConfluent(c ConfluentConfig) (Registry, error) {
	urls, urlErr := c.takeURLs()
	tls, tlsErr := text.ClientTLS("schema registry's", c.CAFile, c.CertFile, c.KeyFile)
	if err := errors.Join(urlErr, tlsErr, c.authenticate(&http.Request{Header: http.Header{}})); err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tls, IdleConnTimeout: time.Minute}
	client, err := sr.NewClient(sr.URLs(urls...), sr.UserAgent("ehs"), sr.PreReq(c.authenticate),
		sr.HTTPClient(&http.Client{Transport: limited{transport}, Timeout: cmp.Or(c.Timeout, 5*time.Second)}))
	if err != nil {
		return nil, err
	}
	return Cached(confluent{client, strings.Contains(urls[0], "/contexts/")}), nil
}

// takeURLs returns the URLs, and moves their credentials into c, so that no error quotes them.
func (c *ConfluentConfig) takeURLs() (urls []string, err error) {
	for raw := range strings.SplitSeq(c.URL, ",") {
		raw = strings.TrimSpace(raw)
		if raw == "" && len(urls) > 0 {
			continue
		}
		u, err := url.Parse(raw)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return nil, errors.New("the schema registry's URL must look like https://registry.example.org:8081, " +
				"with any password percent-encoded")
		}
		password, _ := u.User.Password()
		c.Username, c.Password, u.User = cmp.Or(c.Username, u.User.Username()), cmp.Or(c.Password, password), nil
		urls = append(urls, u.String())
	}
	return urls, nil
}

func (c *ConfluentConfig) authenticate(r *http.Request) error {
	for name, id := range map[string]string{"Target-Sr-Cluster": c.LogicalCluster, "Confluent-Identity-Pool-Id": c.IdentityPool} {
		if id = strings.TrimSpace(id); id != "" {
			r.Header.Set(name, id)
		}
	}
	password, passwordErr := text.ReadSecret(c.Password, c.PasswordFile)
	token, tokenErr := text.ReadSecret(c.Token, c.TokenFile)
	switch err := errors.Join(passwordErr, tokenErr); {
	case err != nil:
		return fmt.Errorf("the schema registry's credentials: %w", err)
	case token != "" && c.Username != "":
		return errors.New("the schema registry takes a username or a token, not both")
	case (c.Username == "") != (password == ""):
		return errors.New("the schema registry's username and password go together")
	case token != "":
		r.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	case password != "":
		r.SetBasicAuth(c.Username, password)
	}
	return nil
}

type limited struct{ http.RoundTripper }

func (l limited) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}

type confluent struct {
	client *sr.Client
	// oneContext means that the URL names the context.
	oneContext bool
}

func (c confluent) Register(ctx context.Context, subject string, schema Schema) (ID, error) {
	request := sr.Schema{Schema: schema.Text}
	if err := request.Type.UnmarshalText([]byte(cmp.Or(schema.Type, Avro))); err != nil {
		return ID{}, err
	}
	if len(schema.References) > 0 {
		return ID{}, errors.New("a schema with references cannot be registered: write them into its text")
	}
	// Looking it up first needs no right to write.
	known, err := c.client.LookupSchema(ctx, subject, request)
	if _, answered := errors.AsType[*sr.ResponseError](err); answered {
		known.ID, err = c.client.RegisterSchema(ctx, subject, request, -1, -1)
	}
	if err == nil && known.ID <= 0 {
		err = errNoRegistry
	}
	if err != nil {
		return ID{}, fmt.Errorf("registering the subject %s: %w", subject, explain(err))
	}
	return ID{Number: uint32(known.ID)}, nil //nolint:gosec // ids have 31 bits
}
