package mqtt

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
	"lakeward/internal/entry"
)

func as(user string) hello { return hello{id: "c", user: user, password: authtest.Password(user)} }

func withUsers(t *testing.T, users ...auth.User) (*node, string) {
	file := authtest.UsersFile(t, users...)
	return start(t, &node{door: Options{Guard: authtest.Open(t, auth.Options{UsersFile: file})}}), file
}

func TestLogins(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		authority, provider, write := authtest.NewAuthority(t), authtest.NewProvider(t), []string{"a"}
		own := authority.Issue("server", time.Hour)
		n := start(t, &node{door: Options{Guard: authtest.Open(t, auth.Options{
			UsersFile: authtest.UsersFile(t, auth.User{Name: "ada", Write: write},
				auth.User{Name: "robot", Login: auth.ByToken, Write: write}, auth.User{Name: "host", Login: auth.ByCertificate, Write: write}),
			CertificateFile: own.File, KeyFile: own.KeyFile, ClientCAFile: authority.File, Issuer: provider.URL, Audience: authtest.Audience,
		})}})
		certified := func(name string, h hello) hello {
			h.tls = authority.Client(authority.Issue(name, time.Hour))
			return h
		}
		wrong, unauthorized := v.pick("CONNACK 0x04", "CONNACK 0x86"), v.pick("CONNACK 0x05", "CONNACK 0x87")
		var want, got []string
		for _, c := range []struct {
			hello
			principal, refusal string
		}{
			{as("ada"), "ada", ""},
			{hello{password: provider.Token("robot", nil)}, "robot", ""},
			{hello{user: ":token", password: provider.Token("robot", nil)}, "robot", ""},
			{certified("host", hello{}), "host", ""},
			{certified("host", hello{user: "ada"}), "host", ""},
			{certified("host", as("ada")), "ada", ""},
			{hello{}, "", unauthorized},
			{hello{user: "ada"}, "", unauthorized},
			{certified("ada", hello{}), "", unauthorized},
			{hello{user: "ada", password: "guess"}, "", wrong},
			{certified("host", as("nobody")), "", wrong},
			{hello{password: provider.Token("robot", authtest.Claims{"exp": 1})}, "", wrong},
		} {
			if c.tls == nil {
				c.tls = authority.Client()
			}
			client := n.greet(v, c.hello).send(v.qos1(1, "p"))
			if c.refusal != "" {
				client.expect(c.refusal + ", closed")
				continue
			}
			client.expect("CONNACK, PUBACK 1")
			want = append(want, c.principal)
		}
		n.visit("a", func(e entry.Entry, _ *entry.Record) { got = append(got, e.Principal) })
		equal(t, fmt.Sprint(got), fmt.Sprint(want))
		n.greet(v, as("ada")).expect("closed")
		n.awaitDrop("plaintext")

		// TLS hands over one record at a time, and gathering goes on across them.
		h := as("ada")
		h.tls = authority.Client()
		c, large := n.connect(v, h), strings.Repeat("x", 100_000)
		for id := range uint16(200) {
			c.send(v.qos1(id+1, large[:1+int(id%50)*2000]))
		}
		for id := range 200 {
			c.expect(fmt.Sprint("PUBACK ", id+1))
		}
		equal(t, n.log.Extent("a").End, int64(len(want)+200))
	})
}

func TestRightsAreThoseOfTheTable(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n, _ := withUsers(t, auth.User{Name: "ada", Write: []string{"ok_*"}, Read: []string{"*"}})
		c := n.connect(v, as("ada")).send(v.to("ok/1", 1, "p"), v.to("a", 2, "q"), v.to("ok/1", 3, "r"))
		c.expect(v.pick("PUBACK 1, closed", "PUBACK 1, PUBACK 2 0x87, PUBACK 3"))
		n.connect(v, as("ada")).send(v.qos0("s")).expectEnd("0x87")
		willing := as("ada")
		willing.will = &publish{payload: "will"}
		n.greet(v, willing).expect(v.pick("CONNACK 0x05, closed", "CONNACK 0x87, closed"))
		equal(t, n.values("ok_1")+","+n.values("a"), v.pick("p,", "p r,"))
	})
}

func TestAClientIDIsItsUsersOwn(t *testing.T) {
	t.Parallel()
	n, _ := withUsers(t, auth.User{Name: "ada", Write: []string{"a"}}, auth.User{Name: "bob", Write: []string{"a"}})
	ada, bob := as("ada"), as("bob")
	ada.kept, bob.kept = true, true
	first := n.connect(v5, ada).send(v5.qos2(1, "p")).expect("PUBREC 1")
	n.connect(v5, bob).send(v5.qos2(1, "p")).expect("PUBREC 1")
	n.greet(v5, hello{id: ada.id, user: "ada", password: "guess"}).expect("CONNACK 0x86")
	first.send(ping).expect("PINGRESP")
	equal(t, n.values("a"), "p p")
}

func TestARemovedUserIsDisconnected(t *testing.T) {
	t.Parallel()
	n, file := withUsers(t, auth.User{Name: "ada", Write: []string{"a"}})
	other := as("ada")
	other.id = "other"
	publishing, pinging := n.connect(v5, as("ada")), n.connect(v5, other)
	must(t, os.Rename(authtest.UsersFile(t, auth.User{Name: "bob"}), file))
	n.await("the reload", func() bool { return pinging.send(ping).receive() == "DISCONNECT 0x87" })
	contains(t, publishing.send(v5.qos1(1, "p")).expectEnd("0x87").properties.ReasonString, "was removed")
	equal(t, n.values("a"), "")
}

func TestARateSlowsSmallMessagesToo(t *testing.T) {
	t.Parallel()
	n, _ := withUsers(t, auth.User{Name: "ada", Write: []string{"a"}, Rate: "20kB"})
	c := n.connect(v311, as("ada"))
	var packets [][]byte
	for id := range uint16(41) {
		packets = append(packets, v311.qos1(id+1, strings.Repeat("x", 999)))
	}
	began := time.Now()
	c.send(packets...)
	for id := range packets {
		c.expect(fmt.Sprint("PUBACK ", id+1))
	}
	// The last waits until forty are paid for, less the second that was saved up.
	if took := time.Since(began); took < time.Second {
		t.Errorf("41 kB took %v", took)
	}
}
