package broker

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/ehs/ehs/internal/text"
)

// JMSConfig mirrors ehs.JMS.
type JMSConfig struct {
	URL                          string
	User, Password, PasswordFile string
	CAFile, CertFile, KeyFile    string
	ErrorQueues                  []string
}

// Endpoint is where and how to connect. TLS is nil for a plain connection.
type Endpoint struct {
	Address, User, Password string
	TLS                     *tls.Config
}

// Endpoint reads the files that the configuration names.
func (c JMSConfig) Endpoint() (e Endpoint, _ error) {
	u, err := url.Parse(strings.TrimSpace(c.URL))
	if err != nil || u.Hostname() == "" || u.Scheme != "amqp" && u.Scheme != "amqps" || strings.Trim(u.Path, "/")+u.RawQuery != "" {
		return e, errors.New("write the URL as amqp://host:5672, or amqps://host:5671 for TLS, with nothing after the port")
	}
	inURL, _ := u.User.Password()
	password, errPassword := text.ReadSecret(c.Password, c.PasswordFile)
	e.User, e.Password = cmp.Or(c.User, u.User.Username()), cmp.Or(password, inURL)
	if e.User == "" && e.Password != "" {
		errPassword = errors.New("a password needs a user")
	}
	port := "5672"
	if u.Scheme == "amqps" || c.CAFile+c.CertFile+c.KeyFile != "" {
		port = "5671"
		e.TLS, err = text.ClientTLS("the JMS broker", c.CAFile, c.CertFile, c.KeyFile)
	}
	e.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return e, errors.Join(errPassword, err)
}
