package peer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"strings"
)

// newCertificate wraps a fresh key. TLS proves that its holder has the key; nothing else in it is read.
func newCertificate() (_ tls.Certificate, key string, err error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return tls.Certificate{}, "", err
	}
	template := &x509.Certificate{}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, hex.EncodeToString(public), err
}

// shows reports whether the other end has proved that it holds the key of an address.
func shows(state *tls.ConnectionState, address string) bool {
	if state == nil || len(state.PeerCertificates) == 0 {
		return false
	}
	public, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	_, key := split(address)
	return ok && key == hex.EncodeToString(public)
}

// split takes apart an address, which is HOST:PORT/KEY.
func split(address string) (hostPort, key string) {
	hostPort, key, _ = strings.Cut(address, "/")
	return hostPort, key
}
