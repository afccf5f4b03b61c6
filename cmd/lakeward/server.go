package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode"

	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/status"
)

// secretBytesMax is above any password or token that a server takes.
const secretBytesMax = 64 << 10

// serverClient returns a client that presents the user's credentials to c.Server.
func serverClient(c *config.Config) (_ *http.Client, err error) {
	own := c.Security.Client
	hasPassword, hasToken := own.Password != "" || own.PasswordFile != "", own.Token != "" || own.TokenFile != ""
	switch {
	case (own.User != "") != hasPassword:
		return nil, errors.New("a user name and a password go together; give --server-user, and LAKEWARD_SERVER_PASSWORD or --server-password-file")
	case hasPassword && hasToken:
		return nil, errors.New("both a password and a token are set; keep one")
	case strings.Contains(own.User, ":"):
		return nil, errors.New("HTTP cannot carry a user name with a colon; log in as another user")
	case (own.CertificateFile == "") != (own.KeyFile == ""):
		return nil, errors.New("--server-cert and --server-key go together; give both")
	case (own.CAFile != "" || own.CertificateFile != "") && !strings.HasPrefix(strings.ToLower(c.Server), "https://"):
		return nil, errors.New("--server-ca and --server-cert need TLS; start --server with https://")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{}
	if own.CAFile != "" {
		if transport.TLSClientConfig.RootCAs, err = auth.LoadAuthorities(own.CAFile); err != nil {
			return nil, err
		}
	}
	if own.CertificateFile != "" {
		pair, err := auth.LoadKeyPair(own.CertificateFile, own.KeyFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	s := signer{own, transport}
	if err := s.sign(&http.Request{Header: http.Header{}}); err != nil {
		return nil, err
	}
	// A redirect would take the credentials to wherever it leads.
	return &http.Client{Transport: s, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, nil
}

func statusClient(c *config.Config) (status.Client, error) {
	client, err := serverClient(c)
	return status.Client{Server: c.Server, HTTP: client}, err
}

// signer reads a secret's file for each request, so that a long import outlasts its first token.
type signer struct {
	own  config.Credentials
	next http.RoundTripper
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

func (s signer) sign(r *http.Request) error {
	if s.own.User != "" {
		password, err := secretOf(s.own.Password, s.own.PasswordFile)
		r.SetBasicAuth(s.own.User, password)
		return err
	}
	token, err := secretOf(s.own.Token, s.own.TokenFile)
	if token = strings.TrimSpace(token); token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}

// secretOf prefers the file, as only that can have come from a flag.
func secretOf(text, path string) (string, error) {
	if path == "" {
		return text, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return readSecretLine(file, path)
}

// readSecretLine drops what editors and echo add. Spaces can be part of a password.
func readSecretLine(r io.Reader, source string) (string, error) {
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
