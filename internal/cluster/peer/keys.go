package peer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"strings"
)

// certify wraps a key and an address. Nobody vouches for the result: TLS proves that
// its holder has the key, and etcd that the address, which names the key, is a node's.
func certify(key ed25519.PrivateKey, address string) (tls.Certificate, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: address}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// proven returns the other end's address, or nothing unless that names the key which it has shown.
func proven(state *tls.ConnectionState) (address string) {
	if state == nil || len(state.PeerCertificates) == 0 {
		return ""
	}
	shown := state.PeerCertificates[0]
	public, ok := shown.PublicKey.(ed25519.PublicKey)
	if _, key := split(shown.Subject.CommonName); !ok || key != hex.EncodeToString(public) {
		return ""
	}
	return shown.Subject.CommonName
}

// split takes apart an address, which is HOST:PORT/KEY.
func split(address string) (hostPort, key string) {
	hostPort, key, _ = strings.Cut(address, "/")
	return hostPort, key
}
