package auth_test

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
)

const issuedPrefix = "lakeward1_"

func issue(t testing.TB, g *auth.Guard, name string) string {
	t.Helper()
	p, err := g.Password(t.Context(), name, authtest.Password(name))
	must(t, err)
	token, _, err := g.IssueToken(p)
	must(t, err)
	return token
}

func TestAnIssuedTokenLastsAsLongAsItsPassword(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		users := authtest.UsersFile(t, auth.User{Name: "ada", Write: []string{"a"}}, auth.User{Name: "bo"}, auth.User{Name: "cy"})
		first := authtest.Open(t, auth.Options{UsersFile: users})
		ada, bo, cy := issue(t, first, "ada"), issue(t, first, "bo"), issue(t, first, "cy")

		restarted := authtest.Open(t, auth.Options{UsersFile: users})
		for _, token := range []string{bo, cy, ada} {
			p, err := restarted.Token(t.Context(), token)
			must(t, err)
			if writes := p.Check(auth.Write, "a") == nil; writes != (token == ada) {
				t.Errorf("the token of %q has another's rights", p.Name())
			}
			if _, _, err := restarted.IssueToken(p); !errors.Is(err, auth.ErrNoPassword) {
				t.Errorf("a token was renewed without its password: %v", err)
			}
		}

		must(t, auth.EditUsers(users, func(u *auth.Users) (err error) {
			u.List = u.List[:2]
			u.Find("bo").PasswordHash, err = auth.HashPassword("another")
			return err
		}))
		time.Sleep(59 * time.Minute)
		for _, token := range []string{bo, cy} {
			_, err := restarted.Token(t.Context(), token)
			refused(t, err, "removed or has a new password")
		}
		_, err := authtest.Open(t, auth.Options{UsersFile: authtest.UsersFile(t, auth.User{Name: "ada"})}).Token(t.Context(), ada)
		refused(t, err, "not this server's")
		_, err = restarted.Token(t.Context(), ada)
		must(t, err)
		time.Sleep(time.Minute)
		_, err = restarted.Token(t.Context(), ada)
		refused(t, err, "expired")
	})
}

func TestAnyChangeToAnIssuedTokenEndsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The names differ in the bit that is flipped.
		g := authtest.Open(t, auth.Options{UsersFile: authtest.UsersFile(t, auth.User{Name: "b"}, auth.User{Name: "c"})})
		data, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(issue(t, g, "b"), issuedPrefix))
		must(t, err)
		for i := range data {
			data[i] ^= 1
			for _, changed := range [][]byte{data, data[:i]} {
				_, err := g.Token(t.Context(), issuedPrefix+base64.RawURLEncoding.EncodeToString(changed))
				refused(t, err, "get a new one from")
			}
			data[i] ^= 1
		}
	})
}

func FuzzIssuedToken(f *testing.F) {
	users := authtest.UsersFile(f, auth.User{Name: "ada"})
	f.Add(strings.TrimPrefix(issue(f, authtest.Open(f, auth.Options{UsersFile: authtest.UsersFile(f, auth.User{Name: "ada"})}), "ada"), issuedPrefix))
	g := authtest.Open(f, auth.Options{UsersFile: users})
	// This spares each refusal its delay.
	impatient, cancel := context.WithCancel(f.Context())
	cancel()
	f.Fuzz(func(t *testing.T, body string) {
		_, err := g.Token(impatient, issuedPrefix+body)
		refused(t, err, "get a new one from")
	})
}
