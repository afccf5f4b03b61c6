package remote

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

// secretBytesMax is above any password or token.
const secretBytesMax = 64 << 10

// Connect checks the settings and reads their files. It sends nothing.
func Connect(c config.Registry) (_ *Client, err error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	own, transport := c.Credentials, http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost = &tls.Config{}, concurrency
	transport.MaxResponseHeaderBytes = 64 << 10
	if own.CAFile != "" {
		if transport.TLSClientConfig.RootCAs, err = auth.LoadAuthorities(own.CAFile); err != nil {
			return nil, err
		}
	}
	if own.CertificateFile != "" {
		// Each connection reads the files, so that a certificate can be renewed.
		transport.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := auth.LoadKeyPair(own.CertificateFile, own.KeyFile)
			return &pair, err
		}
		if _, err := transport.TLSClientConfig.GetClientCertificate(nil); err != nil {
			return nil, err
		}
	}
	client := &Client{
		URL: c.URL, credentials: own,
		// A redirect would take the credentials to wherever it leads.
		HTTP: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	return client, client.sign(&http.Request{Header: http.Header{}})
}

// sign reads a secret's file for each request, so that it can be rotated.
func (c *Client) sign(r *http.Request) error {
	own := c.credentials
	if own.User != "" {
		password, err := secret("the registry's password", own.Password, own.PasswordFile)
		r.SetBasicAuth(own.User, password)
		return err
	}
	if own.Token == "" && own.TokenFile == "" {
		return nil
	}
	token, err := secret("the registry's token", own.Token, own.TokenFile)
	r.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	return err
}

// secret drops what editors and echo add to a file.
func secret(what, text, path string) (string, error) {
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return "", fmt.Errorf("%s: %w", what, err)
		}
		defer func() { _ = file.Close() }()
		data, err := io.ReadAll(io.LimitReader(file, secretBytesMax+1))
		if err != nil {
			return "", fmt.Errorf("%s: %w", what, err)
		}
		text, what = string(data), path
	}
	line := strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n")
	if line == "" || len(text) > secretBytesMax || strings.ContainsFunc(line, unicode.IsControl) {
		return "", fmt.Errorf("%s must be one line of UTF-8 text, and nothing else", what)
	}
	return line, nil
}
