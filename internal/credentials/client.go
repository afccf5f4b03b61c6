package credentials

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode"

	"lakeward/internal/auth"
	"lakeward/internal/config"
)

const (
	// secretBytesMax is above any password or token that a server takes.
	secretBytesMax = 64 << 10
	headerBytesMax = 64 << 10
	// idleConnectionsMax is as many calls as any caller makes at once.
	idleConnectionsMax = 16
)

// Client returns a client that presents the credentials with each request. It
// checks that their files can be read, and sends nothing.
func Client(own config.Credentials) (_ *http.Client, err error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost, transport.MaxResponseHeaderBytes = idleConnectionsMax, headerBytesMax
	if transport.TLSClientConfig, err = TLS(own); err != nil {
		return nil, err
	}
	s := signer{own, transport}
	if err := s.sign(&http.Request{Header: http.Header{}}); err != nil {
		return nil, err
	}
	// A redirect would take the credentials to wherever it leads.
	return &http.Client{Transport: s, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, nil
}

// TLS returns a client's configuration, with the authorities and the certificate.
func TLS(own config.Credentials) (_ *tls.Config, err error) {
	c := &tls.Config{}
	if own.CAFile != "" {
		if c.RootCAs, err = auth.LoadAuthorities(own.CAFile); err != nil {
			return nil, err
		}
	}
	if own.CertificateFile != "" {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := auth.LoadKeyPair(own.CertificateFile, own.KeyFile)
			return &pair, err
		}
		_, err = c.GetClientCertificate(nil)
	}
	return c, err
}

type signer struct {
	own  config.Credentials
	next *http.Transport
}

func (s signer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if err := s.sign(r); err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // A RoundTripper must.
		}
		return nil, err
	}
	return s.next.RoundTrip(r)
}

// CloseIdleConnections is what http.Client's method of that name looks for.
func (s signer) CloseIdleConnections() { s.next.CloseIdleConnections() }

func (s signer) sign(r *http.Request) error {
	switch own := s.own; {
	case own.User != "":
		password, err := Password(own)
		r.SetBasicAuth(own.User, password)
		return err
	case own.Token != "" || own.TokenFile != "":
		token, err := secret("the token's setting", own.Token, own.TokenFile)
		r.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
		return err
	}
	return nil
}

// Password returns the password, as its file has it now.
func Password(own config.Credentials) (string, error) {
	return secret("the password's setting", own.Password, own.PasswordFile)
}

// secret prefers the file, as only that can have come from a flag.
func secret(setting, text, path string) (string, error) {
	if path == "" {
		return ReadSecret(strings.NewReader(text), setting)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return ReadSecret(file, path)
}

// ReadSecret drops what editors and echo add to a line. Spaces can be part of a password.
func ReadSecret(r io.Reader, source string) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, secretBytesMax+1))
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", source, err)
	}
	line := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
	if line == "" || len(data) > secretBytesMax || strings.ContainsFunc(line, unicode.IsControl) {
		return "", fmt.Errorf("%s must hold the secret as one line of UTF-8 text, and nothing else", source)
	}
	return line, nil
}
