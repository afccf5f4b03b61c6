package authtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate is a certificate and its key, in memory and in PEM files.
type Certificate struct {
	tls.Certificate
	File, KeyFile string
}

// Authority is a certificate authority.
type Authority struct {
	Certificate
	tb testing.TB
}

// NewAuthority makes an authority. All have the same name, so that a client
// offers its certificate also to a server that trusts another.
func NewAuthority(tb testing.TB) *Authority {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	return &Authority{sign(tb, template, nil), tb}
}

// Issue makes a certificate for a client of that name, or for a server on
// loopback. A negative lifetime makes one that has expired.
func (a *Authority) Issue(name string, lifetime time.Duration) Certificate {
	return sign(a.tb, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(lifetime),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, &a.Certificate)
}

// Client returns the configuration of a client that trusts the authority.
func (a *Authority) Client(own ...Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AddCert(a.Leaf)
	for _, c := range own {
		config.Certificates = append(config.Certificates, c.Certificate)
	}
	return config
}

func sign(tb testing.TB, template *x509.Certificate, parent *Certificate) Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(tb, err)
	template.NotBefore = time.Now().Add(-24 * time.Hour)
	if parent == nil {
		parent = &Certificate{Certificate: tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	must(tb, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(tb, err)
	dir := tb.TempDir()
	c := Certificate{File: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	must(tb, os.WriteFile(c.File, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	must(tb, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	c.Certificate, err = tls.LoadX509KeyPair(c.File, c.KeyFile)
	must(tb, err)
	return c
}
