package auth_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	preparing "github.com/xdg-go/scram"

	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// converse has franz-go's side of a mechanism talk to the guard's.
func converse(t *testing.T, g *auth.Guard, mechanism sasl.Mechanism) (*auth.Principal, error) {
	session, message, err := mechanism.Authenticate(t.Context(), "")
	must(t, err)
	for exchange := g.Begin(mechanism.Name()); ; {
		reply, p, err := exchange(t.Context(), message)
		if err != nil {
			return nil, err
		}
		var done bool
		if done, message, err = session.Challenge(reply); done || err != nil {
			return p, err
		}
	}
}

func passwordMechanisms(identity, name, password string) []sasl.Mechanism {
	s := scram.Auth{Zid: identity, User: name, Pass: password}
	return []sasl.Mechanism{plain.Auth{Zid: identity, User: name, Pass: password}.AsMechanism(), s.AsSha256Mechanism(), s.AsSha512Mechanism()}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	const name, password = "a=2C, é", "½ pass\u00a0wörd,=" // SASLprep changes the password.
	hash, err := auth.HashPassword(password)
	must(t, err)
	g := authtest.Open(t, auth.Options{UsersFile: authtest.UsersFile(t,
		auth.User{Name: name, Login: auth.ByPassword, PasswordHash: hash}, auth.User{Name: "robot", Login: auth.ByToken})})
	for _, m := range append(passwordMechanisms("", name, password), passwordMechanisms(name, name, password)...) {
		if p, err := converse(t, g, m); err != nil || p.Name() != name {
			t.Errorf("%s: %v", m.Name(), err)
		}
	}
	for _, wrong := range [][2]string{{name, "wrong"}, {"mistyped secret", password}, {"robot", password}} {
		for _, m := range passwordMechanisms("", wrong[0], wrong[1]) {
			start := time.Now()
			_, err := converse(t, g, m)
			if err == nil || err.Error() != "wrong user name or password" || strings.Contains(auth.Explain(err), "secret") || time.Since(start) < 100*time.Millisecond {
				t.Errorf("%s as %q: %v after %v", m.Name(), wrong[0], err, time.Since(start))
			}
		}
	}
	for _, m := range passwordMechanisms("robot", name, password) {
		_, err := converse(t, g, m)
		refused(t, err, "acting as another user")
	}

	// sarama and kafka-go use this library, which prepares the password.
	client, err := preparing.SHA512.NewClient(name, password, "")
	must(t, err)
	conversation, exchange := client.NewConversation(), g.Begin("SCRAM-SHA-512")
	for reply := []byte(nil); !conversation.Valid(); {
		message, err := conversation.Step(string(reply))
		must(t, err)
		if message != "" {
			reply, _, err = exchange(t.Context(), []byte(message))
			must(t, err)
		}
	}
}

func TestSCRAMHidesWhichNamesExist(t *testing.T) {
	file := authtest.UsersFile(t, auth.User{Name: "ada"})
	first, restarted := authtest.Open(t, auth.Options{UsersFile: file}), authtest.Open(t, auth.Options{UsersFile: file})
	salt := func(g *auth.Guard, mechanism, name string) string {
		reply, _, err := g.Begin(mechanism)(t.Context(), []byte("n,,n="+name+",r=x"))
		must(t, err)
		_, rest, _ := strings.Cut(string(reply), ",")
		return rest
	}
	known, unknown := salt(first, "SCRAM-SHA-256", "ada"), salt(first, "SCRAM-SHA-256", "bo")
	if len(unknown) != len(known) || unknown[len(unknown)-7:] != known[len(known)-7:] ||
		unknown != salt(restarted, "SCRAM-SHA-512", "bo") || unknown == salt(first, "SCRAM-SHA-256", "cy") {
		t.Errorf("a user has %s, and a stranger %s", known, unknown)
	}
}

func TestSCRAMCannotBeReplayed(t *testing.T) {
	g := authtest.Open(t, auth.Options{UsersFile: authtest.UsersFile(t, auth.User{Name: "ada"})})
	session, first, err := scram.Auth{User: "ada", Pass: authtest.Password("ada")}.AsSha256Mechanism().Authenticate(t.Context(), "")
	must(t, err)
	var final []byte
	for _, original := range []bool{true, false} {
		exchange := g.Begin("SCRAM-SHA-256")
		reply, _, err := exchange(t.Context(), first)
		must(t, err)
		if original {
			_, final, err = session.Challenge(reply)
			must(t, err)
		}
		if _, p, err := exchange(t.Context(), final); (p != nil) != original {
			t.Errorf("original %v: %v", original, err)
		}
	}
}

func TestTokens(t *testing.T) {
	t.Parallel()
	provider := authtest.NewProvider(t)
	options := auth.Options{
		UsersFile: authtest.UsersFile(t, auth.User{Name: "robot", Login: auth.ByToken}, auth.User{Name: "ada"}, auth.User{Name: "host", Login: auth.ByCertificate}),
		Issuer:    provider.URL + "/", Audience: authtest.Audience,
	}
	g := authtest.Open(t, options)
	expiry := time.Now().Unix() + 600
	good := provider.Token("robot", authtest.Claims{"exp": expiry, "aud": []string{"other", authtest.Audience}})
	p, err := converse(t, g, oauth.Auth{Token: good, Extensions: map[string]string{"cluster": "x"}}.AsMechanism())
	if err != nil || p.Name() != "robot" || p.Expires().Unix() != expiry {
		t.Fatalf("got %+v, %v", p, err)
	}

	encode, parts := base64.RawURLEncoding.EncodeToString, strings.Split(good, ".")
	symmetric := encode([]byte(`{"alg":"HS256"}`)) + "." + parts[1]
	mac := hmac.New(sha256.New, nil)
	mac.Write([]byte(symmetric))
	for token, want := range map[string]string{
		provider.Token("robot", authtest.Claims{"exp": time.Now().Unix() - 1}):       "expired",
		provider.Token("robot", authtest.Claims{"exp": nil}):                         "no expiry",
		provider.Token("robot", authtest.Claims{"nbf": expiry}):                      "not valid yet",
		provider.Token("robot", authtest.Claims{"aud": "other"}):                     "audience",
		provider.Token("robot", authtest.Claims{"aud": nil}):                         "audience",
		provider.Token("robot", authtest.Claims{"iss": provider.URL + "/other"}):     "issuer",
		provider.Token("robot", authtest.Claims{"big": strings.Repeat("x", 32<<10)}): "more than",
		provider.Token("", nil):                                 `claim "sub"`,
		provider.Token("ada", nil):                              "no user of that name logs in by token",
		provider.Token("host", nil):                             "no user of that name logs in by token",
		provider.Token("bo", nil):                               "no user of that name logs in by token",
		encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".": "not a JWT signed with",
		symmetric + "." + encode(mac.Sum(nil)):                  "not a JWT signed with",
	} {
		_, err := g.Token(t.Context(), token)
		refused(t, err, want)
	}
	if n := provider.Fetches.Load(); n != 1 {
		t.Errorf("the keys were fetched %d times", n)
	}

	options.NameClaim, options.SessionLifetime = "azp", time.Minute
	p, err = authtest.Open(t, options).Token(t.Context(), provider.Token("1234", authtest.Claims{"azp": "robot"}))
	if err != nil || p.Name() != "robot" || time.Until(p.Expires()) > time.Minute {
		t.Errorf("got %+v, %v", p, err)
	}
	options.Issuer = "ftp://localhost"
	_, err = auth.Open(options)
	refused(t, err, "not an https:// URL")
}

func tokenGuard(t *testing.T, provider *authtest.Provider) *auth.Guard {
	users := authtest.UsersFile(t, auth.User{Name: "robot", Login: auth.ByToken})
	return authtest.Open(t, auth.Options{UsersFile: users, Issuer: provider.URL, Audience: authtest.Audience})
}

func TestKeysAreRotatedAtABoundedRate(t *testing.T) {
	t.Parallel()
	provider := authtest.NewProvider(t)
	start, g, old := time.Now(), tokenGuard(t, provider), provider.Token("robot", nil)
	_, err := g.Token(t.Context(), old)
	must(t, err)
	provider.Rotate()
	fresh := provider.Token("robot", nil)
	var crowd sync.WaitGroup
	for range 30 {
		crowd.Go(func() {
			_, err := g.Token(t.Context(), fresh[:strings.LastIndex(fresh, ".")]+old[strings.LastIndex(old, "."):])
			refused(t, err, "not signed by a key")
		})
	}
	_, err = g.Token(t.Context(), fresh)
	crowd.Wait()
	must(t, err)
	_, err = g.Token(t.Context(), old)
	refused(t, err, "not signed by a key")
	if n, elapsed := provider.Fetches.Load(), time.Since(start); n > 1+int64(elapsed/(5*time.Second)) {
		t.Errorf("%d fetches in %v", n, elapsed)
	}
}

func TestProviderThatIsDown(t *testing.T) {
	t.Parallel()
	provider := authtest.NewProvider(t)
	provider.Down.Store(true)
	g, token := tokenGuard(t, provider), provider.Token("robot", nil)
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := g.Token(brief, token); !errors.Is(err, auth.ErrUnavailable) {
		t.Errorf("before the first keys: %v", err)
	}
	provider.Down.Store(false)
	_, err := g.Token(t.Context(), token)
	must(t, err)

	provider.Down.Store(true)
	provider.Rotate()
	if _, err := g.Token(t.Context(), provider.Token("robot", nil)); !errors.Is(err, auth.ErrUnavailable) {
		t.Errorf("with a key that cannot be fetched: %v", err)
	}
	_, err = g.Token(t.Context(), token) // A failed fetch keeps the keys.
	must(t, err)
}

// No messages authenticate without the secret.
func FuzzExchange(f *testing.F) {
	provider := authtest.NewProvider(f)
	g := authtest.Open(f, auth.Options{UsersFile: authtest.UsersFile(f, auth.User{Name: "ada"}), Issuer: provider.URL, Audience: authtest.Audience})
	f.Add("\x00ada\x00wrong", "")
	f.Add("n,a=ada,n=ada,r=x", "c=biws,r=x,p=AAAA")
	f.Add("n,,\x01auth=Bearer "+provider.Token("ada", nil)+"\x01\x01", "")
	ended, cancel := context.WithCancel(f.Context()) // So refusals come at once.
	cancel()
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, mechanism := range g.Mechanisms() {
			exchange := g.Begin(mechanism)
			reply, p, err := exchange(ended, []byte(first))
			if p == nil && err == nil {
				nonce, _, _ := strings.Cut(string(reply), ",")
				_, p, err = exchange(ended, []byte(strings.Replace(second, "r=x", nonce, 1)))
			}
			if p != nil || err == nil {
				t.Errorf("%s: got %+v, %v", mechanism, p, err)
			}
		}
	})
}
