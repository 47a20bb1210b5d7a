package amazon_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/ehs/ehs/consumer/amazon"
	"github.com/ehs/ehs/consumer/kafkaconfig"
)

// checkToken signs what the token asks for again, as a broker would. The URL is never called.
func checkToken(t *testing.T, token, region string, credentials aws.Credentials) {
	t.Helper()
	got := must(url.Parse(string(must(base64.RawURLEncoding.DecodeString(token))))).Query()
	address := "https://kafka." + region + ".amazonaws.com/?Action=kafka-cluster%3AConnect&X-Amz-Expires=900"
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))
	signedAt := must(time.Parse(amzDate, got.Get("X-Amz-Date")))
	signed, _, err := v4.NewSigner().PresignHTTP(t.Context(), credentials, request, hash(nil), "kafka-cluster", region, signedAt)
	if want := must(url.Parse(must(signed, err))).Query().Get("X-Amz-Signature"); want == "" || got.Get("X-Amz-Signature") != want {
		t.Errorf("the token %v is not signed by %s for %s", got, credentials.AccessKeyID, region)
	}
}

func TestMSKSignsInOverTLS(t *testing.T) {
	isolate(t)
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must(0, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}), 0o600))
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates}))
	broker := sarama.NewMockBrokerListener(t, 1, listener)
	defer broker.Close()
	saslVersions := []sarama.ApiVersionsResponseKey{{ApiKey: 17, MaxVersion: 1}, {ApiKey: 36, MaxVersion: 1}}
	broker.SetHandlerByMap(map[string]sarama.MockResponse{
		"ApiVersionsRequest":      sarama.NewMockApiVersionsResponse(t).SetApiKeys(saslVersions),
		"SaslHandshakeRequest":    sarama.NewMockSaslHandshakeResponse(t).SetEnabledMechanisms([]string{sarama.SASLTypeOAuth}),
		"SaslAuthenticateRequest": sarama.NewMockSaslAuthenticateResponse(t),
	})

	config := must(amazon.MSK(kafkaconfig.Config{Brokers: []string{broker.Addr()}, CAFile: ca, Region: region, RoleARN: role}))
	client := sarama.NewBroker(broker.Addr())
	must(0, client.Open(must(config.Sarama())))
	if connected, err := client.Connected(); !connected {
		t.Fatal(err)
	}
	_ = client.Close()
	history := broker.History()
	_, token, _ := strings.Cut(string(history[len(history)-1].Request.(*sarama.SaslAuthenticateRequest).SaslAuthBytes), "auth=Bearer ")
	checkToken(t, strings.TrimRight(token, "\x01"), region, assumed)
}

func TestMSKFindsItsRegion(t *testing.T) {
	isolate(t)
	plain := kafkaconfig.Config{Brokers: []string{"127.0.0.1:9098"}, Mechanism: "aws-msk-iam"}
	_, err := plain.Sarama()
	wantError(t, err, "amazon.MSK")
	_, err = amazon.MSK(plain)
	wantError(t, err, "set AWS_REGION")

	t.Setenv("AWS_REGION", "us-west-2")
	// Only tokens are made here: no broker is called.
	for broker, want := range map[string]string{
		"b-1.shop.abc.c2.kafka.eu-west-1.amazonaws.com:9098":          "eu-west-1",
		"boot-x.c1.kafka-serverless.us-gov-east-1.amazonaws.com:9098": "us-gov-east-1",
		"127.0.0.1:9098": "us-west-2",
	} {
		config := must(must(amazon.MSK(kafkaconfig.Config{Brokers: []string{broker}})).Sarama())
		if !config.Net.TLS.Enable {
			t.Error("the token would be sent without TLS")
		}
		checkToken(t, must(config.Net.SASL.TokenProvider.Token()).Token, want, own)
	}
}

func TestARolesSessionKeepsItsNameAtARenewal(t *testing.T) {
	token, profile := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "config")
	must(0, os.WriteFile(token, []byte("made-up"), 0o600))
	const profiles = "[default]\nsource_profile = own\nrole_arn = " + role +
		"\n[profile own]\naws_access_key_id = a\naws_secret_access_key = s"
	must(0, os.WriteFile(profile, []byte(profiles), 0o600))
	for name, c := range map[string]struct {
		env  []string
		want string
	}{
		"a web identity":    {nil, "ehs"},
		"a name of its own": {[]string{"AWS_ROLE_SESSION_NAME=billing"}, "billing"},
		"a profile's role":  {[]string{"AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_CONFIG_FILE=" + profile}, "ehs"},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			var names []string
			sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				names = append(names, r.FormValue("RoleSessionName"))
				_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>a</AccessKeyId>
					<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2001-01-01T00:00:00Z</Expiration>
					</Credentials></%[1]sResult></%[1]sResponse>`, r.FormValue("Action"))
			}))
			defer sts.Close()
			t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
			env := []string{"AWS_ACCESS_KEY_ID=", "AWS_ROLE_ARN=" + role, "AWS_WEB_IDENTITY_TOKEN_FILE=" + token}
			for _, entry := range append(env, c.env...) {
				variable, value, _ := strings.Cut(entry, "=")
				t.Setenv(variable, value)
			}
			tokens := must(amazon.MSK(kafkaconfig.Config{Brokers: []string{"127.0.0.1:9098"}, Region: region})).Tokens
			must(tokens.Token())
			must(tokens.Token())
			if !slices.Equal(names, []string{c.want, c.want}) {
				t.Errorf("the sessions are %q", names)
			}
		})
	}
}
