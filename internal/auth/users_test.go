package auth

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const goodUsers = "users:\n  - name: ada\n    login: token\n    write: [a.*]\n    rate: 1.5 MB/s\n"

var badUsers = map[string]string{
	"":                                    "no list of users",
	"users:\n":                            "no list of users",
	goodUsers + "    password: hunter2\n": "line 6: bad YAML or an unknown key",
	goodUsers + "    read: hunter2\n":     "line 6: bad YAML",
	goodUsers + "    read: *hunter2\n":    "bad YAML",
	goodUsers + "    read: ['a|b']\n":     "not a topic pattern",
	goodUsers + "    password_hash: x\n":  "cannot have a password",
	goodUsers + goodUsers[7:]:             "listed twice",
	goodUsers + "---\n" + goodUsers:       "first YAML document",
	"users: [{name: a}]":                  "login must be",
	"users: [{login: token}]":             "not a name",
	"users: [{name: a, login: password}]": "missing or damaged",

	"users: [{name: a, login: password, password_hash: hunter2}]": "missing or damaged",
	"users: [{name: a, login: token, rate: '1,5MB'}]":             "not a rate",
	"users: [{name: a, login: token, rate: 0}]":                   "not a rate",
}

func TestParseUsers(t *testing.T) {
	for _, text := range []string{goodUsers, "\ufeff" + strings.ReplaceAll(goodUsers, "\n", " \r\n"), "---\n" + goodUsers + "---\n"} {
		users, err := parseUsers([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if grants, _, _ := users.Find("ada").parse(); grants.BytesPerSecond != 1_500_000 || !grants.allows(Write, "a.b") {
			t.Errorf("%q gives %+v", text, grants)
		}
	}
	for text, want := range badUsers {
		if _, err := parseUsers([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want %q and no password", text, err, want)
		}
	}
}

func FuzzUsers(f *testing.F) {
	hash, _ := HashPassword("x")
	f.Add(goodUsers + "  - {name: bo, login: password, password_hash: '" + hash + "'}\n")
	for text := range badUsers {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		users, err := parseUsers([]byte(text))
		if err != nil {
			return
		}
		for name, m := range new(roster).next(users).members {
			if name == "" || (m.hash != nil) != (m.login == ByPassword) {
				t.Errorf("got %+v", m)
			}
		}
	})
}

func TestEditsAtOnceAreAllKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.yaml")
	add := func(path, name string) error {
		return EditUsers(path, func(u *Users) error {
			u.List = append(u.List, User{Name: name, Login: ByToken})
			return nil
		})
	}
	if err := errors.Join(os.WriteFile(path, nil, 0o644), os.Symlink(path, path+".link")); err != nil {
		t.Fatal(err)
	}
	var editors sync.WaitGroup
	for i := range 4 {
		editors.Go(func() {
			if err := add(path+".link", fmt.Sprint(i)); err != nil {
				t.Error(err)
			}
		})
	}
	editors.Wait()
	if add(path, "0") == nil {
		t.Error("a second user of one name was written")
	}
	users, err := ReadUsers(path)
	info, _ := os.Stat(path)
	files, _ := filepath.Glob(path + "*")
	if err != nil || len(users.List) != 4 || info.Mode() != 0o600 || len(files) != 2 {
		t.Errorf("got %+v, %v, with mode %v, among %v", users, err, info.Mode(), files)
	}
}

func TestHashingIsBoundedAndNotRepeated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.yaml")
	hash, _ := HashPassword("right")
	if err := os.WriteFile(path, []byte("users: [{name: ada, login: password, password_hash: '"+hash+"'}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	g, err := Open(Options{UsersFile: path})
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	if _, err := g.Password(t.Context(), "ada", "right"); err != nil {
		t.Fatal(err)
	}
	for busy := true; busy; {
		busy = g.hashers.TryAcquire(1)
	}
	brief, cancel := context.WithTimeout(t.Context(), refusalDelay)
	defer cancel()
	for _, c := range []struct {
		name, password string
		want           error
	}{{"ada", "wrong", ErrUnavailable}, {"bo", "right", ErrUnavailable}, {"ada", "right", nil}} {
		if _, err := g.Password(brief, c.name, c.password); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
