package kafka

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
	"lakeward/internal/entry"
)

// guarded starts a node on which ada, bo and the certificate "host" may write to "a".
func guarded(t *testing.T, o auth.Options, door Options) (n *node, usersFile string) {
	a := []string{"a"}
	o.UsersFile = authtest.UsersFile(t, auth.User{Name: "ada", Write: a}, auth.User{Name: "bo", Write: a}, auth.User{Name: "host", Login: auth.ByCertificate, Write: a})
	door.Guard = authtest.Open(t, o)
	return start(t, &node{door: door}), o.UsersFile
}

func plainLogin(name, password string) []kmsg.Request {
	return []kmsg.Request{
		&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"},
		&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00" + name + "\x00" + password)},
	}
}

func (c *client) expectLogin(code int16) *kmsg.SASLAuthenticateResponse {
	c.t.Helper()
	equal(c.t, c.receive().(*kmsg.SASLHandshakeResponse).ErrorCode, 0)
	response := c.receive().(*kmsg.SASLAuthenticateResponse)
	equal(c.t, response.ErrorCode, code)
	return response
}

func (c *client) login(name string) *client {
	c.t.Helper()
	c.send(plainLogin(name, authtest.Password(name))...)
	c.expectLogin(0)
	return c
}

func (n *node) expectDrops(reason string, count float64) {
	n.t.Helper()
	n.await("a connection is dropped as "+reason, func() bool { return n.metric("lakeward_kafka_connections_dropped_total", reason) == count })
}

func TestStrangersGetOnlyVersionsAndSASL(t *testing.T) {
	n, _ := guarded(t, auth.Options{}, Options{})
	dropped := 0.0
	for _, a := range apis {
		if a.key == kmsg.ApiVersions || a.key == kmsg.SASLHandshake || a.key == kmsg.SASLAuthenticate {
			continue
		}
		c, request := n.dial(), a.key.Request()
		request.SetVersion(a.versionMax)
		c.call(&kmsg.ApiVersionsRequest{})
		c.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
		c.send(request)
		c.expectClosed()
		dropped++
	}
	n.expectDrops("unauthenticated", dropped)

	c := n.dial()
	c.send(slices.Concat(plainLogin("ada", "wrong"), plainLogin("ada", authtest.Password("ada")), []kmsg.Request{produceOf(part{values: "x"})})...)
	equal(t, *c.expectLogin(kerr.SaslAuthenticationFailed.Code).ErrorMessage, "wrong user name or password")
	c.expectClosed()

	c = n.dial()
	equal(t, c.call(plainLogin("ada", authtest.Password("ada"))[1]).(*kmsg.SASLAuthenticateResponse).ErrorCode, kerr.IllegalSaslState.Code)
	offer := c.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "OAUTHBEARER"}).(*kmsg.SASLHandshakeResponse)
	equal(t, fmt.Sprint(offer.ErrorCode, offer.SupportedMechanisms), "33 [SCRAM-SHA-512 SCRAM-SHA-256 PLAIN]")
	c.expectClosed()
	equal(t, len(n.log.Topics()), 0)
}

func TestStrangersAreBounded(t *testing.T) {
	n, _ := guarded(t, auth.Options{}, Options{strangersMax: 2, authenticationTimeout: time.Hour})
	known := []*client{n.dial().login("ada"), n.dial().login("ada"), n.dial().login("ada")}
	framed, raw := n.dial(), n.dial()
	framed.call(&kmsg.ApiVersionsRequest{})
	raw.call(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
	n.dial().expectClosed()
	n.expectDrops("stranger_limit", 1)
	known[0].produce(produceOf(part{values: "x"}), stored(0))

	framed.send(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: strings.Repeat("x", strangerFrameBytesMax)})
	must(t, binary.Write(raw, binary.BigEndian, uint32(strangerFrameBytesMax+1)))
	n.expectDrops("malformed", 2)

	n, _ = guarded(t, auth.Options{}, Options{authenticationTimeout: time.Second})
	old := n.dial().login("ada")
	n.dial().expectClosed()
	n.expectDrops("authentication_timeout", 1)
	old.produce(produceOf(part{values: "x"}), stored(0))
}

func TestRawFramesAfterHandshakeVersion0(t *testing.T) {
	n, _ := guarded(t, auth.Options{}, Options{})
	attempt := func(password string) *client {
		c, message := n.dial(), "\x00ada\x00"+password
		c.call(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
		_, err := c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
		must(t, err)
		return c
	}
	attempt("wrong").expectClosed()
	c, reply := attempt(authtest.Password("ada")), []byte("full")
	_, err := io.ReadFull(c, reply)
	must(t, err)
	equal(t, string(reply), "\x00\x00\x00\x00")
	c.produce(produceOf(part{values: "x"}), stored(0))
}

func TestReauthenticationBetweenPipelinedRequests(t *testing.T) {
	n, _ := guarded(t, auth.Options{SessionLifetime: time.Hour}, Options{})
	c := n.dial().login("ada")
	c.produce(produceOf(part{values: "x"}), stored(0))
	release := n.holdSyncs()
	c.send(slices.Concat([]kmsg.Request{produceOf(part{values: "y"})}, plainLogin("ada", authtest.Password("ada")), []kmsg.Request{produceOf(part{values: "z"})})...)
	n.awaitProduces(3)
	release()
	c.expect(stored(1))
	equal(t, (time.Duration(c.expectLogin(0).SessionLifetimeMillis) * time.Millisecond).Round(time.Minute), time.Hour)
	c.expect(stored(2))
	streams := map[string]bool{}
	n.visit("a", func(e entry.Entry, _ *entry.Record) { streams[fmt.Sprint(e.Stream, e.Principal)] = true })
	equal(t, len(streams), 1)

	c.send(plainLogin("bo", authtest.Password("bo"))...)
	c.expectLogin(kerr.SaslAuthenticationFailed.Code)
	c.expectClosed()
	c = n.dial().login("ada")
	equal(t, c.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"}).(*kmsg.SASLHandshakeResponse).ErrorCode, kerr.IllegalSaslState.Code)
	c.expectClosed()
}

func TestSessionThatRanOut(t *testing.T) {
	const lifetime = 2 * time.Second
	n, _ := guarded(t, auth.Options{SessionLifetime: lifetime}, Options{})
	lapsed, renewed, end := n.dial().login("ada"), n.dial().login("ada"), time.Now().Add(lifetime)
	n.await("the lifetime is over", func() bool { return time.Now().After(end) })
	lapsed.send(produceOf(part{values: "late"}))
	lapsed.expectClosed()
	n.expectDrops("session_ended", 1)
	renewed.login("ada").produce(produceOf(part{values: "x"}), stored(0))
}

func TestChangesReachOpenConnections(t *testing.T) {
	n, file := guarded(t, auth.Options{}, Options{})
	ada, bo := n.dial().login("ada"), n.dial().login("bo")
	bo.produce(produceOf(part{topic: "b", values: "x"}), refused(kerr.TopicAuthorizationFailed.Code))
	must(t, auth.EditUsers(file, func(u *auth.Users) (err error) {
		u.Find("bo").Write = []string{"b"}
		u.Find("ada").PasswordHash, err = auth.HashPassword("new")
		return err
	}))
	n.await("the file is loaded", func() bool {
		_, err := n.door.Guard.Password(t.Context(), "ada", "new")
		return err == nil
	})
	bo.produce(produceOf(part{topic: "b", values: "x"}), stored(0))
	bo.produce(produceOf(part{values: "x"}), refused(kerr.TopicAuthorizationFailed.Code))
	ada.send(produceOf(part{values: "x"}))
	ada.expectClosed()
	ada = n.dial()
	ada.send(plainLogin("ada", authtest.Password("ada"))...)
	ada.expectLogin(kerr.SaslAuthenticationFailed.Code)

	must(t, auth.EditUsers(file, func(u *auth.Users) error { u.List = nil; return nil }))
	n.await("the file is loaded", func() bool {
		_, err := n.door.Guard.Password(t.Context(), "ada", "new")
		return err != nil
	})
	bo.send(produceOf(part{topic: "b", values: "y"}))
	bo.expectClosed()
	equal(t, n.values(), "")
}

func TestTLS(t *testing.T) {
	authority := authtest.NewAuthority(t)
	own := authority.Issue("server", time.Hour)
	n, _ := guarded(t, auth.Options{CertificateFile: own.File, KeyFile: own.KeyFile, ClientCAFile: authority.File}, Options{requestBytesMax: 1 << 10})
	dial := func(name string) *client {
		c := n.dial()
		c.Conn = tls.Client(c.Conn, authority.Client(authority.Issue(name, time.Hour)))
		return c
	}
	// Dropping a refused request's bytes must go through TLS, not past it.
	c := dial("host")
	c.produce(produceOf(part{values: strings.Repeat("x", 1<<20)}), refused(kerr.MessageTooLarge.Code))
	c.produce(produceOf(part{values: "x"}), stored(0))
	equal(t, c.call(plainLogin("ada", "")[0]).(*kmsg.SASLHandshakeResponse).ErrorCode, kerr.IllegalSaslState.Code)

	dial("host").login("bo").produce(produceOf(part{values: "y"}), stored(1))
	dial("unlisted").login("ada").produce(produceOf(part{values: "z"}), stored(2))
	c = dial("ada")
	c.send(produceOf(part{values: "no"}))
	c.expectClosed()
	var principals []string
	n.visit("a", func(e entry.Entry, _ *entry.Record) { principals = append(principals, e.Principal) })
	equal(t, fmt.Sprint(principals), "[host bo ada]")
}
