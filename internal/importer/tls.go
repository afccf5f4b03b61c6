package importer

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"

	"software.sslmate.com/src/go-pkcs12"
)

var (
	pemStart  = []byte("-----BEGIN ")
	pemMarker = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)
	jksMagic  = []byte{0xfe, 0xed, 0xfe, 0xed}
)

// tls goes by what a store holds and not by its declared type, as Java's own
// default type reads PKCS12 too.
func (p properties) tls() (config *tls.Config, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if config.RootCAs, err = p.roots(); err != nil {
		return nil, fmt.Errorf("the trust store: %w", err)
	}
	identity, err := p.identity()
	if err != nil {
		return nil, fmt.Errorf("the key store: %w", err)
	}
	if identity != nil {
		config.Certificates = []tls.Certificate{*identity}
	}
	if algorithm, set := p["ssl.endpoint.identification.algorithm"]; set && (algorithm == "" || algorithm == "none") {
		// That turns off the check of the host's name, and only that.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config, nil
}

// store returns a file's content, or else the PEM text that stands in for it.
func store(file, text string) ([]byte, error) {
	if file == "" {
		return []byte(text), nil
	}
	data, err := readFile(file)
	if bytes.HasPrefix(data, jksMagic) {
		return nil, fmt.Errorf("%s is a JKS file; convert it with 'keytool -importkeystore -srckeystore %[1]s -destkeystore store.p12 -deststoretype PKCS12'", file)
	}
	return data, err
}

// pemLines restores the line breaks that a properties file's continued lines lose.
func pemLines(data []byte) []byte {
	return pemMarker.ReplaceAll(data, []byte("\n$0\n"))
}

// roots returns nil for the system's.
func (p properties) roots() (*x509.CertPool, error) {
	file := cmp.Or(p["ssl.truststore.location"], p["ssl.ca.location"])
	data, err := store(file, p["ssl.truststore.certificates"])
	if err != nil || len(data) == 0 && file == "" {
		return nil, err
	}
	pool := x509.NewCertPool()
	if bytes.Contains(data, pemStart) {
		if !pool.AppendCertsFromPEM(pemLines(data)) {
			return nil, errors.New("its PEM has no certificate")
		}
		return pool, nil
	}
	certificates, err := pkcs12.DecodeTrustStore(data, p["ssl.truststore.password"])
	if err != nil {
		return nil, fmt.Errorf("%w; give PEM, or PKCS12 with only certificates and its ssl.truststore.password", err)
	}
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// identity returns the client's certificate, or nil.
func (p properties) identity() (*tls.Certificate, error) {
	file := cmp.Or(p["ssl.keystore.location"], p["ssl.key.location"])
	data, err := store(file, p["ssl.keystore.key"])
	if err != nil || len(data) == 0 && file == "" {
		return nil, err
	}
	if !bytes.Contains(data, pemStart) {
		key, leaf, issuers, err := pkcs12.DecodeChain(data, cmp.Or(p["ssl.keystore.password"], p["ssl.key.password"]))
		if err != nil {
			return nil, fmt.Errorf("%w; give PEM, or PKCS12 with one key and its ssl.keystore.password", err)
		}
		identity := &tls.Certificate{PrivateKey: key, Certificate: [][]byte{leaf.Raw}}
		for _, issuer := range issuers {
			identity.Certificate = append(identity.Certificate, issuer.Raw)
		}
		return identity, nil
	}
	if bytes.Contains(data, []byte("ENCRYPTED PRIVATE KEY")) || bytes.Contains(data, []byte("Proc-Type:")) {
		return nil, errors.New("its PEM key is encrypted; put it in a PKCS12 file with 'openssl pkcs12 -export'")
	}
	chain, err := store(p["ssl.certificate.location"], p["ssl.keystore.certificate.chain"])
	if err != nil {
		return nil, err
	}
	data = pemLines(append(chain, data...))
	identity, err := tls.X509KeyPair(data, data)
	return &identity, err
}
