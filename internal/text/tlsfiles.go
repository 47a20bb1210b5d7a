package text

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// ClientTLS trusts caFile, or else the system's certificates. It reads the client
// certificate, if any, again for each connection. Errors name the server.
func ClientTLS(server, caFile, certFile, keyFile string) (*tls.Config, error) {
	t := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		pem, err := os.ReadFile(caFile) //nolint:gosec // the operator names the file
		if err != nil {
			return nil, fmt.Errorf("the %s CA file: %w", server, err)
		}
		t.RootCAs = x509.NewCertPool()
		if !t.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the %s CA file %s holds no PEM certificate", server, caFile)
		}
	}
	if certFile == "" && keyFile == "" {
		return t, nil
	}
	t.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificate, err := loadKeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("the %s client certificate needs a PEM certificate file and its unencrypted key file: %w", server, err)
		}
		return &certificate, nil
	}
	_, err := t.GetClientCertificate(nil)
	return t, err
}

// loadKeyPair is tls.LoadX509KeyPair, whose error would quote a key that is given in place of its file.
func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	certificate, certErr := ReadSecret("", certFile)
	key, keyErr := ReadSecret("", keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair([]byte(certificate), []byte(key))
}
