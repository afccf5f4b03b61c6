package authtest

import (
	"path/filepath"
	"testing"

	"lakeward/internal/auth"
)

// Password is the password of a user that UsersFile wrote.
func Password(name string) string { return "secret of " + name }

// UsersFile writes a users file. A user without a login gets Password(name).
func UsersFile(tb testing.TB, users ...auth.User) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "users.yaml")
	must(tb, auth.EditUsers(path, func(file *auth.Users) (err error) {
		for _, user := range users {
			if user.Login == "" {
				user.Login = auth.ByPassword
				if user.PasswordHash, err = auth.HashPassword(Password(user.Name)); err != nil {
					return err
				}
			}
			file.List = append(file.List, user)
		}
		return nil
	}))
	return path
}

// Open returns a guard that lasts as long as the test.
func Open(tb testing.TB, o auth.Options) *auth.Guard {
	tb.Helper()
	guard, err := auth.Open(o)
	must(tb, err)
	tb.Cleanup(guard.Close)
	return guard
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
