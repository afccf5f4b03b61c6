package integration

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
)

const (
	// SCRAM must escape this name, and SASLprep would change this password.
	securityUser     = "José, ou=a"
	securityPassword = "½ pässwörd, x=1"
	securityWrong    = "nearly the password"
)

// securedServer has TLS, and users of each kind who may write to "ok.*".
type securedServer struct {
	*server
	authority *authtest.Authority
	own       authtest.Certificate
	provider  *authtest.Provider
	// secrets must not appear in the server's output.
	secrets []string
}

// securityCommand runs lakeward in dir.
func securityCommand(t testing.TB, dir, input string, args ...string) (string, error) {
	cmd := command(patient(t), dir, binary, args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func securityEditUsers(t testing.TB, dir, input string, args ...string) {
	t.Helper()
	if out, err := securityCommand(t, dir, input, slices.Concat([]string{"user"}, args, []string{"--users", "users.yaml"})...); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

var securedBanner = regexp.MustCompile(`(?s)^Kafka:   (\S+)\nHTTP:    (https://\S+)\n.*Try: .*\n`)

// serveTLS starts a server with TLS. Further flags can name the files of its users.
func serveTLS(t *testing.T, flags func(*securedServer) []string) *securedServer {
	dir := t.TempDir()
	s := &securedServer{authority: authtest.NewAuthority(t), provider: authtest.NewProvider(t), secrets: []string{securityPassword, securityWrong}}
	s.own = s.authority.Issue("server", time.Hour)
	securityEditUsers(t, dir, "\ufeff"+securityPassword+"\r\n", "add", securityUser, "--write", "ok.*")
	securityEditUsers(t, dir, "", "add", "robot", "--login", "token", "--write", "ok.*")
	securityEditUsers(t, dir, "", "add", "host", "--login", "certificate", "--write", "ok.*")
	for _, file := range []string{s.own.KeyFile, filepath.Join(dir, "users.yaml")} {
		text, err := os.ReadFile(file)
		must(t, err)
		s.secrets = append(s.secrets, regexp.MustCompile(`[\w+/]{24,}`).FindAllString(string(text), -1)...)
	}
	s.server = launch(t, dir, binary, append([]string{"serve", "--log-level=debug", "--tls-cert", s.own.File, "--tls-key", s.own.KeyFile}, flags(s)...)...)
	s.await("the server to start", func() bool { return securedBanner.MatchString(s.stdout.String()) })
	addresses := securedBanner.FindStringSubmatch(s.stdout.String())
	s.kafka, s.http = addresses[1], addresses[2]
	return s
}

// serveSecured starts a server that has every mechanism.
func serveSecured(t *testing.T, flags ...string) *securedServer {
	return serveTLS(t, func(s *securedServer) []string {
		return append(flags, "--users=users.yaml", "--tls-client-ca", s.authority.File, "--oidc-issuer", s.provider.URL, "--oidc-audience", authtest.Audience)
	})
}

func (s *securedServer) token(subject string, changes authtest.Claims) string {
	token := s.provider.Token(subject, changes)
	s.secrets = append(s.secrets, strings.Split(token, ".")[1:]...)
	return token
}

func (s *securedServer) awaitLog(text string) {
	s.t.Helper()
	s.await("the log to say "+text, func() bool { return strings.Contains(s.stderr.String(), text) })
}

func (s *securedServer) stopAndCheckOutput() {
	s.t.Helper()
	s.stop()
	for _, secret := range s.secrets {
		if strings.Contains(s.stdout.String()+s.stderr.String(), secret) {
			s.t.Errorf("the server printed the secret %q", secret)
		}
	}
}

// securityAttempt is one producer that sends its own name as a record. The
// drivers under testdata/security read it as JSON.
type securityAttempt struct {
	Name, Address, Topic, CA         string
	Mechanism, User, Password, Token string
	// Issuer, if set, is where a client that can do so gets its own token.
	Issuer           string
	Certificate, Key string
	// Hopeless says that it will get no answer, so that the client need not wait long.
	Hopeless bool

	principal string
	// refusal matches the client's error. It is empty if the record must be stored.
	refusal string
}

func (s *securedServer) attempts() []securityAttempt {
	const failed, forbidden = `(?i)authentication.?failed|SaslAuthentication|Authentication failure`, `(?i)topic.?authorization`
	certified := func(c authtest.Certificate, a securityAttempt) securityAttempt {
		a.Certificate, a.Key = c.File, c.KeyFile
		return a
	}
	host := s.authority.Issue("host", time.Hour)
	all := []securityAttempt{
		{Name: "no credentials", Hopeless: true},
		certified(host, securityAttempt{Name: "certificate", principal: "host"}),
		certified(host, securityAttempt{Name: "certificate, forbidden topic", Topic: "other", refusal: forbidden}),
		certified(s.authority.Issue("host", -time.Minute), securityAttempt{Name: "expired certificate", Hopeless: true}),
		certified(authtest.NewAuthority(s.t).Issue("host", time.Hour), securityAttempt{Name: "foreign certificate", Hopeless: true}),
		certified(s.authority.Issue(securityUser, time.Hour), securityAttempt{Name: "certificate of a password user", Hopeless: true}),
		{Name: "token", Token: s.token("robot", nil), Issuer: s.provider.URL, principal: "robot"},
		{Name: "token, forbidden topic", Token: s.token("robot", nil), Topic: "other", refusal: forbidden},
		{Name: "expired token", Token: s.token("robot", authtest.Claims{"exp": time.Now().Unix() - 60}), refusal: "the token expired"},
		{Name: "token for another audience", Token: s.token("robot", authtest.Claims{"aud": "other"}), refusal: "audience"},
		{Name: "token of a password user", Token: s.token(securityUser, nil), refusal: "logs in by token"},
	}
	for _, m := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		all = append(all,
			securityAttempt{Name: m, Mechanism: m, User: securityUser, Password: securityPassword, principal: securityUser},
			securityAttempt{Name: m + ", forbidden topic", Mechanism: m, User: securityUser, Password: securityPassword, Topic: "other", refusal: forbidden},
			securityAttempt{Name: m + ", wrong password", Mechanism: m, User: securityUser, Password: securityWrong, refusal: failed},
			securityAttempt{Name: m + ", password as the name", Mechanism: m, User: securityPassword, Password: securityWrong, refusal: failed},
		)
	}
	for i := range all {
		if all[i].Token != "" {
			all[i].Mechanism = "OAUTHBEARER"
		}
	}
	return s.address(all...)
}

func (s *securedServer) address(attempts ...securityAttempt) []securityAttempt {
	for i := range attempts {
		a := &attempts[i]
		a.Address, a.CA = s.localhost(), s.authority.File
		if a.Topic == "" {
			a.Topic = "ok.rows"
		}
		if a.Hopeless {
			a.refusal = "."
		}
	}
	return attempts
}

// securityDriver makes the attempts, and returns each one's error by name, empty for success.
type securityDriver func(*testing.T, []securityAttempt) map[string]string

// securityCheck has a client try every mechanism, and TLS alone on a server without users.
func securityCheck(t *testing.T, drive securityDriver, suits func(securityAttempt) bool) {
	t.Parallel()
	guarded, open := serveSecured(t), serveTLS(t, func(*securedServer) []string { return nil })
	attempts := slices.DeleteFunc(append(guarded.attempts(), open.address(securityAttempt{Name: "TLS alone"})...), func(a securityAttempt) bool { return !suits(a) })
	outcomes := drive(t, attempts)
	guarded.awaitLog("without authenticating")
	guarded.check(attempts, outcomes)
	open.check(attempts, outcomes)
}

// check stops the server, and holds the outcomes and its tables to the attempts made on it.
func (s *securedServer) check(attempts []securityAttempt, outcomes map[string]string) {
	s.stopAndCheckOutput()
	want, got := map[string]string{}, map[string]string{}
	for _, a := range attempts {
		if a.Address != s.localhost() {
			continue
		}
		if outcome, ok := outcomes[a.Name]; !ok || (outcome == "") != (a.refusal == "") || !regexp.MustCompile(a.refusal).MatchString(outcome) {
			s.t.Errorf("%s: got %q, want %q", a.Name, outcome, a.refusal)
		}
		if a.refusal == "" {
			want[a.Name] = a.principal
		}
	}
	rows := read[securityRow](s.server, "", "ok.rows")[0]
	for _, row := range rows {
		got[row.Attempt] = row.Meta.Principal
	}
	if len(rows) != len(want) || !maps.Equal(got, want) {
		s.t.Errorf("the table has %v, want %v", rows, want)
	}
	if _, err := os.Stat(s.table("other")); !errors.Is(err, fs.ErrNotExist) {
		s.t.Errorf("the forbidden topic has a table: %v", err)
	}
}

type securityRow struct {
	Attempt string
	Meta    struct{ Principal string } `json:"_meta"`
}

func securityAny(securityAttempt) bool { return true }

// securityAtOnce makes a driver of one that makes a single attempt.
func securityAtOnce(attempt func(*testing.T, securityAttempt) error) securityDriver {
	return func(t *testing.T, attempts []securityAttempt) map[string]string {
		errs, outcomes := make([]error, len(attempts)), map[string]string{}
		var producers sync.WaitGroup
		for i, a := range attempts {
			producers.Go(func() { errs[i] = attempt(t, a) })
		}
		producers.Wait()
		for i, a := range attempts {
			if outcomes[a.Name] = ""; errs[i] != nil {
				outcomes[a.Name] = errs[i].Error()
			}
		}
		return outcomes
	}
}

func securityFranzGo(t *testing.T, a securityAttempt) error {
	config, err := securityTLS(a)
	if err != nil {
		return err
	}
	options := []kgo.Opt{kgo.SeedBrokers(a.Address), kgo.DialTLSConfig(config), kgo.AllowAutoTopicCreation()}
	switch password := (scram.Auth{User: a.User, Pass: a.Password}); a.Mechanism {
	case "PLAIN":
		options = append(options, kgo.SASL(plain.Auth{User: a.User, Pass: a.Password}.AsMechanism()))
	case "SCRAM-SHA-256":
		options = append(options, kgo.SASL(password.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		options = append(options, kgo.SASL(password.AsSha512Mechanism()))
	case "OAUTHBEARER":
		options = append(options, kgo.SASL(oauth.Auth{Token: a.Token}.AsMechanism()))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	// A producer retries a failed login for ever, so a ping has to show the error.
	if err := client.Ping(patient(t)); err != nil {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if client.ProduceSync(ctx, a.record()).FirstErr() == nil {
			return nil
		}
		return err
	}
	return client.ProduceSync(patient(t), a.record()).FirstErr()
}

func (a securityAttempt) record() *kgo.Record {
	return &kgo.Record{Topic: a.Topic, Value: fmt.Appendf(nil, `{"attempt":%q}`, a.Name)}
}

func securityTLS(a securityAttempt) (*tls.Config, error) {
	authorities, err := auth.LoadAuthorities(a.CA)
	config := &tls.Config{RootCAs: authorities}
	if err == nil && a.Certificate != "" {
		config.Certificates = make([]tls.Certificate, 1)
		config.Certificates[0], err = tls.LoadX509KeyPair(a.Certificate, a.Key)
	}
	return config, err
}

func TestSecurityWithFranzGo(t *testing.T) {
	securityCheck(t, securityAtOnce(securityFranzGo), securityAny)
}
