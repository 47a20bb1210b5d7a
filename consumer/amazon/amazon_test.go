package amazon_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

const (
	region = "eu-central-2"
	role   = "arn:aws:iam::123456789012:role/ehs"
)

var (
	own     = aws.Credentials{AccessKeyID: "FAKEOWN", SecretAccessKey: "own-secret"}
	assumed = aws.Credentials{AccessKeyID: "FAKEROLE", SecretAccessKey: "role-secret", SessionToken: "role-token"}
)

// TestMain hides the machine's AWS settings, some of which make the SDK ask the metadata service as it loads.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	_ = os.Setenv("HTTPS_PROXY", "http://127.0.0.1:1") // a call that misses its stand-in stays on loopback
	m.Run()
}

// isolate gives the SDK made-up credentials, and a local STS as the endpoint of every service.
func isolate(t *testing.T) {
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signed := strings.Contains(r.Header.Get("Authorization"), own.AccessKeyID)
		if r.FormValue("Action") != "AssumeRole" || r.FormValue("RoleArn") != role || !signed {
			http.Error(w, `<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>`, http.StatusForbidden)
			return
		}
		_, _ = fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials>
			<AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
			<SessionToken>%s</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			assumed.AccessKeyID, assumed.SecretAccessKey, assumed.SessionToken)
	}))
	t.Cleanup(sts.Close)
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": own.AccessKeyID, "AWS_SECRET_ACCESS_KEY": own.SecretAccessKey,
		"AWS_ENDPOINT_URL": sts.URL, "AWS_MAX_ATTEMPTS": "1",
		"AWS_ENDPOINT_URL_STS": sts.URL, // the default chain's own client heeds only this one
	} {
		t.Setenv(name, value)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func hash(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

const amzDate = "20060102T150405Z"

// signedBy signs the request again, and compares.
func signedBy(credentials aws.Credentials, r *http.Request, body []byte) bool {
	names := regexp.MustCompile(`SignedHeaders=([^,]+)`).FindStringSubmatch(r.Header.Get("Authorization"))
	at, err := time.Parse(amzDate, r.Header.Get("X-Amz-Date"))
	if names == nil || err != nil {
		return false
	}
	again := must(http.NewRequestWithContext(r.Context(), r.Method, "http://"+r.Host+r.RequestURI, strings.NewReader(string(body))))
	for name := range strings.SplitSeq(names[1], ";") {
		if name != "host" && name != "content-length" {
			again.Header.Set(name, r.Header.Get(name))
		}
	}
	err = v4.NewSigner().SignHTTP(r.Context(), credentials, again, hash(body), "glue", region, at)
	return err == nil && again.Header.Get("Authorization") == r.Header.Get("Authorization")
}

func TestOnlyImportersLinkTheSDK(t *testing.T) {
	const others = "../.. .. ../kafkaconfig ../../ehstest ../../failure/... ../../examples/..."
	for packages, linked := range map[string]bool{others: false, ".": true} {
		list, err := exec.Command("go", append([]string{"list", "-deps"}, strings.Fields(packages)...)...).Output()
		if err != nil || strings.Contains(string(list), "github.com/aws/") != linked {
			t.Errorf("go list %s: %v; the SDK is wanted: %v", packages, err, linked)
		}
	}
}
