//go:build interop

package integration

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"lakeward/internal/jvm"
)

const importPassword = `s3cret "with\ =;`

// importCertificates is a folder of stores that Java's keytool has made.
type importCertificates string

func newImportCertificates(t *testing.T) importCertificates {
	dir := t.TempDir()
	for _, args := range []string{
		"-genkeypair -keystore broker.p12 -keyalg EC -dname CN=broker -ext san=ip:127.0.0.1",
		"-genkeypair -keystore client.p12 -keyalg EC -dname CN=client",
		"-exportcert -keystore broker.p12 -rfc -file broker.pem",
		"-exportcert -keystore client.p12 -rfc -file client.pem",
		"-importcert -keystore truststore.p12 -noprompt -file broker.pem",
		"-importcert -keystore truststore.jks -storetype JKS -noprompt -file broker.pem",
	} {
		if out, err := command(patient(t), dir, "keytool", strings.Fields(args+" -storepass s3cret-store -J-XX:TieredStopAtLevel=1")...).CombinedOutput(); err != nil {
			t.Fatalf("keytool %s: %v\n%s", args, err, out)
		}
	}
	return importCertificates(dir)
}

func (c importCertificates) path(name string) string { return filepath.Join(string(c), name) }

func (c importCertificates) brokerSettings() map[string]string {
	settings := map[string]string{
		"ssl.keystore.type": "PKCS12", "ssl.keystore.location": c.path("broker.p12"), "ssl.keystore.password": "s3cret-store",
		"ssl.truststore.type": "PEM", "ssl.truststore.location": c.path("client.pem"),
		"listener.name.ssl.ssl.client.auth": "required", "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
	}
	for _, prefix := range []string{"listener.name.sasl_ssl.", "listener.name.sasl_plaintext."} {
		settings[prefix+"plain.sasl.jaas.config"] = `org.apache.kafka.common.security.plain.PlainLoginModule required user_importer="s3cret-plain";`
		settings[prefix+"scram-sha-256.sasl.jaas.config"] = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
		settings[prefix+"scram-sha-512.sasl.jaas.config"] = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	}
	return settings
}

func (c importCertificates) importSecurely(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "secured", 1)
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := r.admin.AlterUserSCRAMs(patient(t), nil, []kadm.UpsertSCRAM{{User: "importer", Mechanism: mechanism, Iterations: 4096, Password: importPassword}})
		must(t, cmp.Or(err, altered.Error()))
	}
	t.Setenv("SOURCE_PASSWORD", importPassword)
	documented := blocks(t, "../docs/import.md", "properties")
	scram, mutual := documented[0], documented[1]
	pem, err := os.ReadFile(c.path("broker.pem"))
	must(t, err)
	const plain = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config=PlainLoginModule required username='importer' password='%s';"

	for _, test := range []struct{ listener, properties, refusal string }{
		{"SASL_PLAINTEXT", fmt.Sprintf(plain, "s3cret-plain"), ""},
		{"SASL_SSL", scram, ""},
		{"SASL_SSL", scram + "sasl.mechanism=SCRAM-SHA-256\nssl.truststore.location=\nssl.truststore.certificates=" + strings.Join(strings.FieldsFunc(string(pem), func(r rune) bool { return r < ' ' }), " \\\n  "), ""},
		{"SSL", mutual, ""},
		{"SSL", mutual + "ssl.endpoint.identification.algorithm=", ""},
		{"SASL_PLAINTEXT", fmt.Sprintf(plain, "s3cret-wrong"), "SASL_AUTHENTICATION_FAILED"},
		{"SASL_SSL", strings.Replace(scram, "${env:SOURCE_PASSWORD}", "s3cret-wrong", 1), "SASL_AUTHENTICATION_FAILED"},
		{"SASL_PLAINTEXT", "", "security.protocol"},
		{"SSL", "", "security.protocol"},
		{"SSL", mutual + "ssl.keystore.location=", "security.protocol"},
		{"SSL", mutual + "ssl.keystore.password=s3cret-wrong", "key store.*password"},
		{"SSL", mutual + "ssl.truststore.location=truststore.jks", "JKS file; convert it"},
		{"SSL", mutual + "ssl.truststore.location=client.pem", "unknown authority"},
		{"SSL", mutual + "ssl.truststore.location=client.pem\nssl.endpoint.identification.algorithm=", "unknown authority"},
	} {
		file := writeFile(t, "client.properties", test.properties+"\nbootstrap.servers="+kafka.Addresses[test.listener])
		if test.refusal == "" {
			r.produce(3, 0)
		}
		t.Setenv("STORE_PASSWORD", "s3cret-store")
		process := launch(t, string(c), binary, "import", r.topic, "--source-config", file, "--server", r.server.http)
		code := min(1, len(test.refusal))
		if strings.HasPrefix(test.refusal, "key store") || strings.HasPrefix(test.refusal, "JKS") {
			code = 2 // The file is refused before any connection.
		}
		if output := r.ends(process, code, cmp.Or(test.refusal, "The counts are equal")); strings.Contains(output, "s3cret") {
			t.Errorf("the output has a secret:\n%s", output)
		}
	}
	r.verify()
}

func importIntoSecuredServer(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "guarded", 2)
	r.produce(5, 0, 1)
	r.server.shell(`echo s3cret-password > password &&
		"$LAKEWARD" user add writer --write guarded --users users.yaml < password &&
		"$LAKEWARD" user add owner --admin guarded --users users.yaml < password`)
	r.server.stop()
	r.server = serve(t, r.server.dir, "--users", "users.yaml")
	as := func(user string) []string {
		return []string{"--server-user", user, "--server-password-file", "password"}
	}
	r.exits(4, "--server-user")
	r.exits(4, "not allowed.*admin", as("writer")...)
	r.succeeds(as("owner")...)
	r.produce(5, 1)
	r.succeeds(as("writer")...)
	r.exits(4, "not allowed.*admin", append(as("writer"), "--forget")...)
	r.verify()
}
