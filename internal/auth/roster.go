package auth

import (
	"cmp"
	"crypto/rand"
	"sync/atomic"
)

// roster is one version of the users file. It is never changed in place.
type roster struct {
	decoyKey string
	// secret is the file's own decoy key, which unlike decoyKey is never made up at a start.
	secret  string
	members map[string]*member
}

// member is a user for as long as its login and password stay the same.
type member struct {
	name     string
	login    Login
	hashText string
	hash     *passwordHash
	account  *account
	// proven is the password that last matched, which spares its later uses the slow hash.
	proven atomic.Pointer[provenPassword]
	ended  atomic.Bool
}

// provenPassword is a keyed digest of a password, and what hashing it gave.
type provenPassword struct{ digest, clientKey []byte }

// next returns the roster of checked users, and brings the principals of this
// one up to date.
func (r *roster) next(users *Users) *roster {
	next := &roster{decoyKey: cmp.Or(users.DecoyKey, r.decoyKey, rand.Text()), secret: users.DecoyKey, members: map[string]*member{}}
	for _, user := range users.List {
		grants, hash, _ := user.parse()
		m := &member{name: user.Name, login: user.Login, hashText: user.PasswordHash, hash: hash}
		if old := r.members[user.Name]; old == nil {
			m.account = newAccount(grants)
		} else {
			m.account = old.account
			m.account.grants.Store(&grants)
			if old.login == m.login && old.hashText == m.hashText {
				m = old
			}
		}
		next.members[user.Name] = m
	}
	for name, old := range r.members {
		if next.members[name] != old {
			old.ended.Store(true)
		}
		if next.members[name] == nil {
			old.account.grants.Store(&Grants{})
		}
	}
	return next
}

// passwordOf returns a decoy, and no member, if the name has no password.
func (r *roster) passwordOf(name string) (*member, *passwordHash) {
	decoy := decoyHash(r.decoyKey, name)
	if m := r.members[name]; m != nil && m.login == ByPassword {
		return m, m.hash
	}
	return nil, decoy
}
