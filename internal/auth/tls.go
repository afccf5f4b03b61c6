package auth

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"
)

// ErrNoCertificate is the lack of a client certificate, which other credentials can make up for.
var ErrNoCertificate = errors.New("no client certificate")

var byteOrderMark = []byte("\ufeff")

// TLS returns the configuration of a listener, or nil if TLS is off. Each
// handshake uses the files as they were last loaded.
func (g *Guard) TLS() *tls.Config {
	if g == nil || g.tls.Load() == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return g.tls.Load(), nil }}
}

func (g *Guard) loadTLS() error {
	o := &g.options
	pair, err := LoadKeyPair(o.CertificateFile, o.KeyFile)
	if err != nil {
		return err
	}
	if now := time.Now(); now.After(pair.Leaf.NotAfter) || now.Before(pair.Leaf.NotBefore) {
		err := fmt.Errorf("the certificate in %s is valid only from %s to %s; renew it", o.CertificateFile,
			pair.Leaf.NotBefore.Format(time.RFC3339), pair.Leaf.NotAfter.Format(time.RFC3339))
		if g.tls.Load() != nil {
			return err
		}
		// A server that does not start also leaves its WAL uncommitted.
		o.Logger.Warn("clients will refuse the server's certificate", "error", err)
	}
	// A resumed session would outlive a change of certificate or authority.
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
	if o.ClientCAFile != "" {
		if config.ClientCAs, err = LoadAuthorities(o.ClientCAFile); err != nil {
			return err
		}
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	g.tls.Store(config)
	g.metrics.expiry.WithLabelValues().Set(float64(pair.Leaf.NotAfter.Unix()))
	return nil
}

// LoadKeyPair reads a certificate chain and its key from PEM files, which may be one.
func LoadKeyPair(certificateFile, keyFile string) (tls.Certificate, error) {
	var pair tls.Certificate
	chain, err := readFile(certificateFile)
	var key []byte
	if err == nil {
		key, err = readFile(keyFile)
	}
	if err == nil {
		pair, err = tls.X509KeyPair(bytes.TrimPrefix(chain, byteOrderMark), bytes.TrimPrefix(key, byteOrderMark))
	}
	if err != nil {
		return pair, fmt.Errorf("certificate %s with key %s: %w; give a PEM certificate and its unencrypted PEM key", certificateFile, keyFile, err)
	}
	return pair, nil
}

// LoadAuthorities reads the certificates of authorities from a PEM file.
func LoadAuthorities(path string) (*x509.CertPool, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("certificate authorities: %w; give a PEM file", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(bytes.TrimPrefix(data, byteOrderMark)) {
		return nil, fmt.Errorf("%s holds no certificate; give a PEM file", path)
	}
	return pool, nil
}

// Certificate authenticates the client of a finished handshake. The state may be nil.
func (g *Guard) Certificate(state *tls.ConnectionState) (*Principal, error) {
	if state == nil || len(state.VerifiedChains) == 0 {
		return nil, ErrNoCertificate
	}
	leaf := state.VerifiedChains[0][0]
	p, err := g.vouchedFor(ByCertificate, certificateName(leaf), leaf.NotAfter)
	// An HTTP connection can outlast the certificate that opened it.
	if time.Now().After(leaf.NotAfter) {
		p, err = nil, errors.New("the client certificate has expired; renew it")
	}
	g.metrics.attempted(ByCertificate, err)
	return p, err
}

// certificateName falls back on the alternative names, which are all that
// SPIFFE's and many of cert-manager's certificates have.
func certificateName(c *x509.Certificate) string {
	switch {
	case c.Subject.CommonName != "":
		return c.Subject.CommonName
	case len(c.URIs) > 0:
		return c.URIs[0].String()
	case len(c.DNSNames) > 0:
		return c.DNSNames[0]
	}
	return ""
}
