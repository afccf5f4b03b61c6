package importer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestParseProperties(t *testing.T) {
	text := strings.Join([]string{
		"# a comment \\", "a=1", "  ! another", "b : two words  ", "c  3", `d\=e=\u00e9\ud83d\ude00\t\\`,
		`f=one \`, `    # two \ `, "\tthree", "g", "a=last=one", `h=end\`,
	}, "\n")
	want := properties{"a": "last=one", "b": "two words", "c": "3", "d=e": "é😀\t\\", "f": "one # two three", "g": "", "h": "end"}
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n", strings.ReplaceAll(strings.ReplaceAll(text, `\u00e9`, "\xe9"), "\n", "\r")} {
		read, err := readText(file(t, saved))
		if got := parseProperties(read); err != nil || !maps.Equal(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func environment(name string) string {
	return map[string]string{"PASSWORD": "s3cret\"\\;\n", "JAAS": `M required username="u" password="s3cret";`}[name]
}

func TestParseJAAS(t *testing.T) {
	for given, want := range map[string]string{
		`"a b;=c"`: "a b;=c", `'it"s'`: `it"s`, `"q\"\\"`: `q"\`, "bare": "bare", `"username='x'"`: "username='x'", `"${env:PASSWORD}"`: `s3cret"\;`,
	} {
		got, err := parseJAAS("org.example.LoginModule required username = 'u' password="+given+";", environment)
		if err != nil || got["username"] != "u" || got["password"] != want {
			t.Errorf("%s: got %q, %v", given, got, err)
		}
	}
}

func TestConnect(t *testing.T) {
	const sasl = "security.protocol=sasl_ssl\nsasl.mechanism=plain\n"
	for _, text := range []string{sasl + "sasl.jaas.config=${env:JAAS}", sasl + "sasl.username=u\nsasl.password=${env:PASSWORD}\ngroup.id=${env:UNUSED}"} {
		if options, err := Connect("source:9092", file(t, text), environment); err != nil || len(options) != 3 {
			t.Errorf("%s: got %d options, %v; want TLS, SASL and the address", text, len(options), err)
		}
	}
	for text, refusal := range map[string]string{
		"sasl.password=s3cret":                                                "no security.protocol",
		"security.protocol=s3cret":                                            "security.protocol must be",
		"security.protocol=SASL_SSL":                                          "sasl.mechanism must be",
		sasl + `sasl.jaas.config=M password="s3cret";`:                        "username=",
		sasl + "sasl.password=${env:UNSET}":                                   "UNSET is not set",
		sasl + "ssl.keystore.key=s3cret":                                      "the key store",
		sasl + "ssl.truststore.location=" + file(t, ""):                       "the trust store",
		sasl + "ssl.truststore.certificates=-----BEGIN x":                     "no certificate",
		sasl + "ssl.keystore.key=-----BEGIN ENCRYPTED PRIVATE KEY-----s3cret": "encrypted",
	} {
		_, err := Connect("source:9092", file(t, text), environment)
		wantError(t, err, refusal)
	}
}

func TestClientCertificateAsPEM(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	certificate, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	encodedKey, _ := x509.MarshalPKCS8PrivateKey(key)
	keyText := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}))
	chainText := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	continued := strings.NewReplacer("\n", " \\\n  ").Replace
	for name, text := range map[string]string{
		"one file":  "ssl.keystore.location=" + file(t, keyText+chainText),
		"two files": "ssl.key.location=" + file(t, keyText) + "\nssl.certificate.location=" + file(t, chainText),
		"inline":    "ssl.keystore.key=" + continued(keyText) + "\nssl.keystore.certificate.chain=" + continued(chainText),
	} {
		if got, err := parseProperties(text).identity(); err != nil || !key.Equal(got.PrivateKey) || !slices.Equal(got.Certificate[0], certificate) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestParseBrokers(t *testing.T) {
	if got, err := parseBrokers(" a:1, SSL://b:2,[::1]:3,"); err != nil || !slices.Equal(got, []string{"a:1", "b:2", "[::1]:3"}) {
		t.Errorf("got %q, %v", got, err)
	}
	for list, refusal := range map[string]string{"": "name the cluster", "a": "HOST:PORT", ":9092": "HOST:PORT", "a:1,b:0": "number 2", "u:s3cret@a:1": "credentials"} {
		_, err := parseBrokers(list)
		wantError(t, err, refusal)
	}
}

func FuzzProperties(f *testing.F) {
	f.Add("a\\ b=\\u00e9 \\\n c\nsasl.jaas.config=M username='u' password=\"${env:PASSWORD}\";")
	f.Fuzz(func(t *testing.T, text string) {
		got := parseProperties(text + "\n\nlast=1")
		if got["last"] != "1" {
			t.Errorf("the text has swallowed what follows it: %q", got)
		}
		_, _ = parseJAAS(got[jaasKey], environment)
		_, _ = parseBrokers(text)
	})
}
