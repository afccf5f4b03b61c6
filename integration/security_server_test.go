package integration

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"lakeward/internal/auth/authtest"
)

func (s *securedServer) passwordClient() *kgo.Client {
	return s.client(kgo.DialTLSConfig(s.authority.Client()), kgo.AllowAutoTopicCreation(),
		kgo.SASL(plain.Auth{User: securityUser, Pass: securityPassword}.AsMechanism()))
}

// metrics needs --open-metrics.
func (s *securedServer) metrics() string {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: s.authority.Client(), DisableKeepAlives: true}, Timeout: patience}
	response, err := client.Get(s.http + "/metrics")
	must(s.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(s.t, err)
	return string(body)
}

func TestSecurityRefusesToListenBeyondLoopback(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--kafka", "--http"} {
		dir := t.TempDir()
		// The data directory is unusable, so that not even a broken check leaves a server listening.
		s := launch(t, dir, binary, "serve", flag, "0.0.0.0:0", "--data", writeFile(t, "file", ""))
		if s.exitCode() != 2 || !strings.Contains(s.stderr.String(), flag+" 0.0.0.0:0 is open to other machines") {
			t.Errorf("%s: %s", flag, &s.stderr)
		}
	}
}

func TestSecurityReloadsItsFiles(t *testing.T) {
	t.Parallel()
	s := serveSecured(t, "--open-metrics")
	client := s.passwordClient()
	produce := func(c *kgo.Client) {
		t.Helper()
		must(t, c.ProduceSync(patient(t), &kgo.Record{Topic: "ok.rows", Value: []byte(firstRecord)}).FirstErr())
	}
	served := func() string {
		var names []string
		for _, address := range []string{s.kafka, strings.TrimPrefix(s.http, "https://")} {
			conn, err := tls.Dial("tcp", address, s.authority.Client())
			must(t, err)
			names = append(names, conn.ConnectionState().PeerCertificates[0].Subject.CommonName)
			must(t, conn.Close())
		}
		return strings.Join(names, " ")
	}
	install := func(c authtest.Certificate) {
		must(t, errors.Join(os.Rename(c.File, s.own.File), os.Rename(c.KeyFile, s.own.KeyFile)))
	}
	produce(client)

	must(t, os.Rename(s.authority.Issue("half", time.Hour).File, s.own.File))
	s.awaitLog("private key does not match public key")
	install(s.authority.Issue("expired", -time.Minute))
	s.awaitLog("is valid only from")
	must(t, os.WriteFile(filepath.Join(s.dir, "users.yaml"), []byte("users:\n  - password: "+securityWrong), 0o600))
	s.awaitLog("line 2: bad YAML")
	if got, metrics := served(), s.metrics(); got != "server server" || !strings.Contains(metrics, `failing{subject="tls"} 1`) || !strings.Contains(metrics, `failing{subject="users"} 1`) {
		t.Errorf("with bad files it serves %q, and reports\n%s", got, metrics)
	}
	produce(s.passwordClient())

	install(s.authority.Issue("renewed", time.Hour))
	s.await("the new certificate", func() bool { return served() == "renewed renewed" })
	s.await("the alarm to end", func() bool { return strings.Contains(s.metrics(), `failing{subject="tls"} 0`) })
	produce(client)
	produce(s.passwordClient())
	s.stopAndCheckOutput()
	s.verify(claim{"ok.rows", []string{firstRecord, firstRecord, firstRecord, firstRecord}})
}

func TestSecurityLogNamesTheCause(t *testing.T) {
	t.Parallel()
	s, open := serveSecured(t), serve(t, t.TempDir())
	secured, login := kgo.DialTLSConfig(s.authority.Client()), kgo.SASL(plain.Auth{User: securityUser, Pass: securityWrong}.AsMechanism())
	for _, c := range []struct {
		server  *server
		options []kgo.Opt
		want    string
	}{
		{s.server, []kgo.Opt{login}, "it sent plaintext, and this port has TLS"},
		{s.server, []kgo.Opt{secured}, "without authenticating; set its security.protocol to SASL_SSL"},
		{s.server, []kgo.Opt{secured, login}, "PLAIN authentication failed: it gave a wrong password for user"},
		{s.server, []kgo.Opt{kgo.DialTLSConfig(authtest.NewAuthority(t).Client())}, "have it trust the server's authority"},
		{open, []kgo.Opt{secured}, "it began a TLS handshake, and this port is plaintext"},
		{open, []kgo.Opt{login}, "the server has no users"},
	} {
		if c.server.client(c.options...).Ping(patient(t)) == nil {
			t.Fatalf("a client got in, of which the log should say %q", c.want)
		}
		c.server.await("the log to say "+c.want, func() bool { return strings.Contains(c.server.stderr.String(), c.want) })
	}
	s.stopAndCheckOutput()
}

func TestSecurityOfCommands(t *testing.T) {
	t.Parallel()
	s := serveSecured(t)
	must(t, s.passwordClient().ProduceSync(patient(t), &kgo.Record{Topic: "ok.rows", Value: []byte(firstRecord)}).FirstErr())
	s.awaitRows("ok.rows", 1)
	securityEditUsers(t, s.dir, "", "grant", "host", "--admin", "ok.*")
	securityEditUsers(t, s.dir, "", "grant", "robot", "--read", "*")
	host, trust := s.authority.Issue("host", time.Hour), "--server-ca="+s.authority.File
	token := func(changes authtest.Claims) string {
		return "--server-token-file=" + writeFile(t, "token", s.token("robot", changes)+" \r\n")
	}
	run := func(args ...string) string {
		out, _ := securityCommand(t, s.dir, "", append([]string{args[0], "--server", s.http}, args[1:]...)...)
		return out
	}
	s.await("the new rights", func() bool { return strings.Contains(run("tables", trust, token(nil)), "ok.rows") })
	for want, args := range map[string][]string{
		"name its authority with --server-ca": {"tables"},
		"start --server with https://":        {"tables", "--server", strings.TrimPrefix(s.http, "https://")},
		"requires a user name":                {"tables", trust},
		"the token expired":                   {"tables", trust, token(authtest.Claims{"exp": 1})},
		"has no admin right":                  {"pause", "ok.rows", trust, token(nil)},
		"No tables yet":                       {"tables", trust, "--server-user", securityUser, "--server-password-file", writeFile(t, "password", securityPassword+"\n")},
		`Paused "ok.rows"`:                    {"pause", "ok.rows", trust, "--server-cert", host.File, "--server-key", host.KeyFile},
	} {
		if out := run(args...); !strings.Contains(out, want) {
			t.Errorf("%v: got %q, want %q", args, out, want)
		}
	}
	s.stopAndCheckOutput()
}

func TestSecurityRateSlowsAllOfAUsersConnections(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	securityEditUsers(t, dir, securityPassword, "add", securityUser, "--write", "*", "--rate", "100kB")
	s := serve(t, dir, "--users=users.yaml")
	record := fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 150_000))
	start := time.Now()
	var producers sync.WaitGroup
	for range 3 {
		client := s.client(kgo.SASL(plain.Auth{User: securityUser, Pass: securityPassword}.AsMechanism()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.AllowAutoTopicCreation())
		producers.Go(func() {
			if err := client.ProduceSync(patient(t), &kgo.Record{Topic: "slow", Value: []byte(record)}).FirstErr(); err != nil {
				t.Error(err)
			}
		})
	}
	producers.Wait()
	// The third waits until two are paid for, less the second that was saved up.
	if elapsed := time.Since(start); elapsed < 2*time.Second {
		t.Errorf("450 kB took %v", elapsed)
	}
	s.stop()
	s.verify(claim{"slow", []string{record, record, record}})
}

func TestSecurityWithSaramaAndHandshakeVersion0(t *testing.T) {
	t.Parallel()
	s := serveSecured(t)
	for password, works := range map[string]bool{securityPassword: true, securityWrong: false} {
		c := sarama.NewConfig()
		c.Producer.Return.Successes, c.ApiVersionsRequest, c.Metadata.Retry.Max = true, false, 0
		c.Net.TLS.Enable, c.Net.TLS.Config = true, s.authority.Client()
		c.Net.SASL.Enable, c.Net.SASL.Version, c.Net.SASL.User, c.Net.SASL.Password = true, sarama.SASLHandshakeV0, securityUser, password
		producer, err := sarama.NewSyncProducer([]string{s.localhost()}, c)
		if err == nil {
			_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: "ok.rows", Value: sarama.StringEncoder(firstRecord)})
			must(t, producer.Close())
		}
		if (err == nil) != works {
			t.Errorf("with %q: %v", password, err)
		}
	}
	s.stopAndCheckOutput()
	s.verify(claim{"ok.rows", []string{firstRecord}})
}
