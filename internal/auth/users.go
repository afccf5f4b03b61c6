package auth

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

const (
	fileBytesMax = 16 << 20
	nameBytesMax = 255
	// patternsMax bounds one user's patterns, which every batch is matched against.
	patternsMax = 1000
	rateMin     = 1000
	rateMax     = 1 << 50
)

// Login is the one way in which a user proves its name. Were there several, whoever
// can get a token or a certificate for a name could act as its password user.
type Login string

// The logins.
const (
	ByPassword    Login = "password"
	ByCertificate Login = "certificate"
	ByToken       Login = "token"
)

// User is an entry of the users file.
type User struct {
	Name  string   `yaml:"name" json:"name"`
	Login Login    `yaml:"login" json:"login"`
	Read  []string `yaml:"read,flow,omitempty" json:"read,omitempty"`
	Write []string `yaml:"write,flow,omitempty" json:"write,omitempty"`
	Admin []string `yaml:"admin,flow,omitempty" json:"admin,omitempty"`
	// Rate is a size per second, like 10MB, or empty for no limit.
	Rate         string `yaml:"rate,omitempty" json:"rate,omitempty"`
	PasswordHash string `yaml:"password_hash,omitempty" json:"-"`
}

// Users is the content of a users file.
type Users struct {
	// DecoyKey makes the salts that are shown for unknown names, and is a secret behind issued tokens.
	DecoyKey string `yaml:"decoy_key"`
	List     []User `yaml:"users"`
}

// Find returns the entry with that name, or nil.
func (u *Users) Find(name string) *User {
	if i := slices.IndexFunc(u.List, func(user User) bool { return user.Name == name }); i >= 0 {
		return &u.List[i]
	}
	return nil
}

// ReadUsers reads and checks a users file.
func ReadUsers(path string) (*Users, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("users file: %w; 'lakeward user add' creates one", err)
	}
	users, err := parseUsers(data)
	if err != nil {
		return nil, fmt.Errorf("users file %s: %w", path, err)
	}
	return users, nil
}

var (
	errNoUsers = errors.New(`it has no list of users; 'lakeward user add' creates one, and "users: []" lets nobody in`)
	yamlLine   = regexp.MustCompile(`line \d+: `)
)

func parseUsers(data []byte) (*Users, error) {
	var users Users
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&users); err != nil && !errors.Is(err, io.EOF) {
		// The library's own text quotes the file, where a password may have been typed.
		return nil, fmt.Errorf(`%sbad YAML or an unknown key; a user has name, login, rate, password_hash and the lists read, write and admin, like write: ["logs.*"]`, yamlLine.FindString(err.Error()))
	}
	if users.List == nil {
		return nil, errNoUsers
	}
	var rest any
	if err := decoder.Decode(&rest); rest != nil || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the first YAML document; put all users in one")
	}
	return &users, users.check()
}

func (u *Users) check() error {
	seen := map[string]bool{}
	for _, user := range u.List {
		_, _, err := user.parse()
		if seen[user.Name] {
			err = errors.New("it is listed twice; keep one entry")
		}
		if err != nil {
			return fmt.Errorf("user %.255q: %w", user.Name, err)
		}
		seen[user.Name] = true
	}
	return nil
}

// parse returns a nil hash unless the user has a password.
func (u *User) parse() (grants Grants, hash *passwordHash, err error) {
	if u.Name == "" || len(u.Name) > nameBytesMax || u.Name != strings.TrimSpace(u.Name) ||
		!utf8.ValidString(u.Name) || strings.ContainsFunc(u.Name, unicode.IsControl) {
		return grants, nil, fmt.Errorf("not a name; give 1 to %d bytes of text, with no control character and no space at either end", nameBytesMax)
	}
	patterns := slices.Concat(u.Read, u.Write, u.Admin)
	if len(patterns) > patternsMax {
		return grants, nil, fmt.Errorf("it has more than %d patterns; cover the topics with wildcards", patternsMax)
	}
	for _, pattern := range patterns {
		if err := checkPattern(pattern); err != nil {
			return grants, nil, err
		}
	}
	grants = Grants{Read: u.Read, Write: u.Write, Admin: u.Admin}
	if grants.BytesPerSecond, err = parseRate(u.Rate); err != nil {
		return grants, nil, err
	}
	switch {
	case u.Login == ByPassword:
		hash, err = parseHash(u.PasswordHash)
	case u.Login != ByCertificate && u.Login != ByToken:
		err = errors.New("its login must be password, certificate or token")
	case u.PasswordHash != "":
		err = fmt.Errorf("it logs in by %s, so it cannot have a password; add another user for that", u.Login)
	}
	return grants, hash, err
}

func parseRate(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	rate, err := humanize.ParseBytes(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/s"))
	// The library drops commas, which would make 15 MB of "1,5MB".
	if err != nil || strings.Contains(text, ",") || rate < rateMin || rate > rateMax {
		return 0, fmt.Errorf("%.64q is not a rate; give a size per second of at least 1kB, like 10MB", text)
	}
	return int64(rate), nil
}
