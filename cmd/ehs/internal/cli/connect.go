package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/ehs/ehs/internal/text"
)

const signInHelp = `To sign in, set EHS_TOKEN, or EHS_USER and EHS_PASSWORD. EHS_TOKEN_FILE and
EHS_PASSWORD_FILE name a file instead. EHS_CA_FILE names certificates to trust.
`

func newClient(address string, getenv func(string) string) (*client, error) {
	base, errURL := apiURL(cmp.Or(address, getenv("EHS_URL")))
	tls, errTLS := text.ClientTLS("EHS_CA_FILE", strings.TrimSpace(getenv("EHS_CA_FILE")), "", "")
	_, errSignIn := credentials(getenv)
	return &client{base: base, getenv: getenv, http: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tls},
		// A redirect would turn a POST into a GET, which succeeds and does nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, cmp.Or(errURL, errTLS, errSignIn)
}

// apiURL takes the address of the service or of its API. Its errors do not quote it, since it may hold a password.
func apiURL(typed string) (string, error) {
	typed = strings.TrimSpace(typed)
	if typed == "" {
		return "", errors.New("set EHS_URL, or give --url, such as https://ehs.example.org")
	}
	hasScheme := strings.Contains(typed, "://")
	if !hasScheme {
		typed = "https://" + typed
	}
	u, err := url.Parse(typed)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery != "":
		return "", errors.New("write the service's address as https://HOST[:PORT][/PATH]")
	case u.User != nil:
		return "", errors.New("take the user and the password out of the address, and set EHS_USER and EHS_PASSWORD")
	}
	if !hasScheme && (strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback()) {
		u.Scheme = "http"
	}
	const api = "/api/v1"
	return u.Scheme + "://" + u.Host + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), api) + api, nil
}

// credentials returns the headers that sign a request in.
func credentials(getenv func(string) string) (http.Header, error) {
	token, errToken := secret(getenv, "EHS_TOKEN")
	password, errPassword := secret(getenv, "EHS_PASSWORD")
	token, user := strings.TrimSpace(token), strings.TrimSpace(getenv("EHS_USER"))
	request := http.Request{Header: http.Header{}}
	switch err := cmp.Or(errToken, errPassword); {
	case err != nil:
		return nil, err
	case token != "" && user+password != "":
		return nil, errors.New("set EHS_TOKEN, or EHS_USER and EHS_PASSWORD, but not both")
	case (user == "") != (password == ""):
		return nil, errors.New("set both EHS_USER and EHS_PASSWORD")
	case token != "":
		request.Header.Set("Authorization", "Bearer "+strings.TrimPrefix(token, "Bearer "))
	case user != "":
		request.SetBasicAuth(user, password)
	}
	return request.Header, nil
}

func secret(getenv func(string) string, name string) (string, error) {
	value, file := getenv(name), strings.TrimSpace(getenv(name+"_FILE"))
	if value != "" && file != "" {
		return "", fmt.Errorf("%[1]s and %[1]s_FILE: set only one of them", name)
	}
	value, err := text.ReadSecret(value, file)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return value, nil
}
