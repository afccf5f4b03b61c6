//go:build interop

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"lakeward/internal/jvm"
	"lakeward/internal/readers"
	"lakeward/internal/toolcache"
)

func securityOutput(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, out, &stderr)
	}
	return out
}

// securityProgram makes a driver of a program that reads attempts and prints outcomes, as JSON.
func securityProgram(program func(*testing.T) *exec.Cmd) securityDriver {
	return func(t *testing.T, attempts []securityAttempt) map[string]string {
		input, err := json.Marshal(attempts)
		must(t, err)
		cmd := program(t)
		cmd.Stdin = bytes.NewReader(input)
		return decodeAll[map[string]string](t, securityOutput(t, cmd))[0]
	}
}

func securityJava(t *testing.T, file string, args ...string) *exec.Cmd {
	classpath := jvm.Classpath(t, "org.apache.kafka:kafka-clients:"+jvm.Kafka, "com.fasterxml.jackson.core:jackson-databind:2.19.0", "org.bitbucket.b_c:jose4j:0.9.6")
	return jvm.Command(patient(t), classpath, append([]string{"testdata/security/" + file}, args...)...)
}

func TestInteropSecurityWithJava(t *testing.T) {
	securityCheck(t, securityProgram(func(t *testing.T) *exec.Cmd { return securityJava(t, "Attempts.java") }), securityAny)
}

func TestInteropSecurityWithLibrdkafka(t *testing.T) {
	securityCheck(t, securityProgram(func(t *testing.T) *exec.Cmd {
		return exec.CommandContext(patient(t), readers.Python(t), "testdata/security/attempts_librdkafka.py")
	}), securityAny)
}

// Distributions' kcat has an older librdkafka, whose SCRAM differs. It cannot be given a token.
func TestInteropSecurityWithKcat(t *testing.T) {
	securityCheck(t, securityAtOnce(func(t *testing.T, a securityAttempt) error {
		settings := []string{"security.protocol=SSL", "ssl.ca.location=" + a.CA}
		if a.Mechanism != "" {
			settings = append(settings, "security.protocol=SASL_SSL", "sasl.mechanism="+a.Mechanism, "sasl.username="+a.User, "sasl.password="+a.Password)
		}
		if a.Certificate != "" {
			settings = append(settings, "ssl.certificate.location="+a.Certificate, "ssl.key.location="+a.Key)
		}
		if a.Hopeless {
			settings = append(settings, "message.timeout.ms=3000")
		}
		kcat := exec.CommandContext(patient(t), "kcat", "-P", "-b", a.Address, "-t", a.Topic)
		for _, setting := range settings {
			kcat.Args = append(kcat.Args, "-X", setting)
		}
		kcat.Stdin = bytes.NewReader(a.record().Value)
		if out, err := kcat.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}), func(a securityAttempt) bool { return a.Token == "" })
}

// This release sends only handshake version 0, and does not escape names for SCRAM.
func TestInteropSecurityWithKafkaPython2(t *testing.T) {
	t.Parallel()
	python, err := toolcache.Python("kafka-python==2.0.2")
	must(t, err)
	s := serveSecured(t)
	securityEditUsers(t, s.dir, securityPassword, "add", "ada", "--write", "ok.*")
	s.awaitLog("subject=users")
	attempts := []securityAttempt{
		{Name: "OAUTHBEARER", Mechanism: "OAUTHBEARER", Token: s.token("robot", nil), principal: "robot"},
		{Name: "wrong token", Mechanism: "OAUTHBEARER", Token: s.token("ada", nil), Hopeless: true},
	}
	for _, m := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		attempts = append(attempts, securityAttempt{Name: m, Mechanism: m, User: "ada", Password: securityPassword, principal: "ada"},
			securityAttempt{Name: "wrong " + m, Mechanism: m, User: "ada", Password: securityWrong, Hopeless: true})
	}
	attempts = s.address(attempts...)
	s.check(attempts, securityProgram(func(t *testing.T) *exec.Cmd {
		return exec.CommandContext(patient(t), python, "testdata/security/attempts_kafka_python.py")
	})(t, attempts))
}

// The producer has the properties that the docs give.
func TestInteropSecurityJavaReauthenticatesUnderLoad(t *testing.T) {
	t.Parallel()
	s := serveSecured(t, "--session-lifetime=2s", "--open-metrics")
	securityEditUsers(t, s.dir, securityPassword, "add", "ingest", "--write", "logs.*")
	s.awaitLog("subject=users")
	properties := strings.NewReplacer("PASSWORD", securityPassword, "ca.pem", s.authority.File).Replace(blocks(t, "../docs/security.md", "properties")[0])
	out := securityOutput(t, securityJava(t, "Reauthenticate.java", writeFile(t, "producer.properties", properties+"bootstrap.servers="+s.localhost())))
	sent, err := strconv.Atoi(strings.TrimSpace(string(out)))
	must(t, err)
	// On a busy machine a session can run out with a request on its way, which is then sent again.
	for _, drop := range regexp.MustCompile(`connections_dropped_total\{reason="(\w+)"\} \d+`).FindAllStringSubmatch(s.metrics(), -1) {
		if t.Log(drop[0]); drop[1] != "session_ended" {
			t.Error("the server closed a connection")
		}
	}
	s.stopAndCheckOutput()
	rows := read[struct {
		securityRow
		N int
	}](s.server, "", "logs.load")[0]
	if len(rows) != sent {
		t.Fatalf("%d rows of %d records", len(rows), sent)
	}
	for i, row := range rows {
		if row.N != i || row.Meta.Principal != "ingest" {
			t.Fatalf("row %d is %+v", i, row)
		}
	}
	t.Logf("%d rows", sent)
}
