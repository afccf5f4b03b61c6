package clustertest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"lakeward/internal/auth/authtest"
	"lakeward/internal/toolcache"
)

// The user of an etcd that asks for credentials. It is not root: it may read
// and write keys, and nothing else.
const (
	User     = "lakeward"
	Password = "only-for-tests"
)

const (
	rootPassword  = "root-only-for-tests"
	startPatience = 2 * time.Minute
	// programVariable names another release's server to test with.
	programVariable = "TEST_ETCD"
)

var release = toolcache.Conda{
	File:     "etcd-3.4.16-ha8f183a_0.tar.bz2",
	SHA256:   "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
	Programs: []string{"etcd", "etcdctl"},
}

// Options say what an etcd asks of its clients.
type Options struct {
	// TLS serves with a certificate of Etcd.Authority.
	TLS bool
	// ClientCertificate implies TLS, and admits only clients with a certificate of that authority.
	ClientCertificate bool
	// Credentials asks for User and Password.
	Credentials bool
	// Flags are further flags for etcd.
	Flags []string
}

// Etcd is one member of a cluster. It ends with its test. It grants leases of a second and more.
type Etcd struct {
	// Address is the HOST:PORT for clients, the same after a restart.
	Address string
	// Authority has issued the server's certificate and Client. It is nil without TLS.
	Authority *authtest.Authority
	// Client is a certificate in User's name.
	Client authtest.Certificate

	tb      testing.TB
	options Options
	dir     string
	peerURL string
	// name is this member's, and members lists all as etcd's flag does.
	name, members string
	server        authtest.Certificate
	kill          func()
}

// StartEtcd returns an etcd that is ready for clients.
func StartEtcd(tb testing.TB, options Options) *Etcd {
	tb.Helper()
	e := &Etcd{tb: tb, options: options, kill: func() {}}
	if options.TLS || options.ClientCertificate {
		e.Authority = authtest.NewAuthority(tb)
		e.server, e.Client = e.Authority.Issue("etcd", 24*time.Hour), e.Authority.Issue(User, 24*time.Hour)
	}
	parent := tb.TempDir()
	tb.Cleanup(e.Stop)
	var err error
	// Another test can take a port between its choice and its use.
	for attempt := range 3 {
		e.dir, e.Address, e.peerURL = filepath.Join(parent, fmt.Sprint(attempt)), FreeAddress(tb), "http://"+FreeAddress(tb)
		e.name, e.members = "only", "only="+e.peerURL
		if err = e.start(); err == nil {
			break
		}
	}
	if err != nil {
		tb.Fatalf("starting etcd: %v", err)
	}
	if options.Credentials {
		e.Ctl("user", "add", "root:"+rootPassword)
		e.Ctl("user", "grant-role", "root", "root")
		e.Ctl("user", "add", User+":"+Password)
		e.Ctl("role", "add", User)
		e.Ctl("role", "grant-permission", "--from-key", User, "readwrite", "")
		e.Ctl("user", "grant-role", User, User)
		e.Ctl("auth", "enable")
	}
	return e
}

// StartEtcdMembers returns a cluster without TLS or credentials, which is ready for clients.
func StartEtcdMembers(tb testing.TB, count int) []*Etcd {
	tb.Helper()
	var all []*Etcd
	var members []string
	// The ports are held until all are chosen, so that they differ.
	var ports []net.Listener
	reserve := func() string {
		ports = append(ports, listen(tb))
		return ports[len(ports)-1].Addr().String()
	}
	for i := range count {
		e := &Etcd{tb: tb, kill: func() {}, name: fmt.Sprint("member", i), dir: tb.TempDir()}
		e.Address, e.peerURL = reserve(), "http://"+reserve()
		tb.Cleanup(e.Stop)
		all, members = append(all, e), append(members, e.name+"="+e.peerURL)
	}
	for _, port := range ports {
		_ = port.Close()
	}
	var starting errgroup.Group
	for _, e := range all {
		e.members = strings.Join(members, ",")
		starting.Go(e.start)
	}
	if err := starting.Wait(); err != nil {
		tb.Fatalf("starting etcd: %v", err)
	}
	return all
}

// URL is Address with its scheme.
func (e *Etcd) URL() string {
	if e.Authority != nil {
		return "https://" + e.Address
	}
	return "http://" + e.Address
}

// TLS returns a client's configuration, or nil if the server has no TLS.
func (e *Etcd) TLS() *tls.Config {
	if e.Authority == nil {
		return nil
	}
	return e.Authority.Client(e.Client)
}

// Stop kills etcd and keeps its data.
func (e *Etcd) Stop() { e.kill() }

// Start runs a stopped etcd again, on its data and address.
func (e *Etcd) Start() {
	e.tb.Helper()
	if err := e.start(); err != nil {
		e.tb.Fatalf("starting etcd again: %v", err)
	}
}

// Restart is Stop and Start.
func (e *Etcd) Restart() {
	e.tb.Helper()
	e.Stop()
	e.Start()
}

// Wipe deletes the data of a stopped etcd, its users too.
func (e *Etcd) Wipe() {
	e.tb.Helper()
	if err := os.RemoveAll(filepath.Join(e.dir, "data")); err != nil {
		e.tb.Fatal(err)
	}
}

// Ctl runs etcdctl with all rights, and returns what it prints.
func (e *Etcd) Ctl(args ...string) string {
	e.tb.Helper()
	program, err := release.Program("etcdctl")
	if err != nil {
		e.tb.Fatalf("installing etcdctl: %v", err)
	}
	flags := []string{"--endpoints", e.URL(), "--dial-timeout", "1m", "--command-timeout", "1m"}
	if e.Authority != nil {
		flags = append(flags, "--cacert", e.Authority.File, "--cert", e.Client.File, "--key", e.Client.KeyFile)
	}
	if e.options.Credentials {
		flags = append(flags, "--user", "root:"+rootPassword)
	}
	var complaints strings.Builder
	cmd := exec.Command(program, append(flags, args...)...)
	cmd.Env, cmd.Stderr = []string{"ETCDCTL_API=3"}, &complaints
	out, err := cmd.Output()
	if err != nil {
		e.tb.Fatalf("etcdctl %v: %v\n%s", args, err, &complaints)
	}
	return string(out)
}

func (e *Etcd) flags() []string {
	flags := []string{
		"--name", e.name, "--data-dir", filepath.Join(e.dir, "data"), "--logger", "zap", "--log-level", "warn",
		"--listen-client-urls", e.URL(), "--advertise-client-urls", e.URL(),
		"--listen-peer-urls", e.peerURL, "--initial-advertise-peer-urls", e.peerURL, "--initial-cluster", e.members,
		// The shortest lease is one and a half election timeouts, rounded up to seconds.
		"--heartbeat-interval", "50", "--election-timeout", "500", "--bcrypt-cost", "4",
	}
	if e.Authority != nil {
		flags = append(flags, "--cert-file", e.server.File, "--key-file", e.server.KeyFile)
	}
	if e.options.ClientCertificate {
		flags = append(flags, "--client-cert-auth", "--trusted-ca-file", e.Authority.File)
	}
	return append(flags, e.options.Flags...)
}

func (e *Etcd) start() error {
	program, err := release.Program("etcd")
	if err != nil {
		return err
	}
	program = cmp.Or(os.Getenv(programVariable), program)
	if err := os.MkdirAll(e.dir, 0o700); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(e.dir, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(program, e.flags()...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = []string{}, log, log, toolcache.DieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	running, end := context.WithTimeout(context.Background(), startPatience)
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); end(); close(exited) }()
	e.kill = func() { _ = cmd.Process.Kill(); <-exited }
	for {
		if err = e.reports(running, "etcd_server_has_leader 1"); err == nil {
			return nil
		}
		select {
		case <-running.Done():
			e.kill()
			output, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%w\n%s", err, output)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// Leads reports whether this member is its cluster's leader.
func (e *Etcd) Leads() bool { return e.reports(e.tb.Context(), "etcd_server_is_leader 1") == nil }

// reports looks for a line in the member's metrics.
func (e *Etcd) reports(ctx context.Context, line string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.URL()+"/metrics", nil)
	if err != nil {
		return err
	}
	// Unlike /health, this needs no rights once there are users.
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: e.TLS()}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	metrics, err := io.ReadAll(response.Body)
	if !strings.Contains(string(metrics), "\n"+line) {
		return errors.Join(err, fmt.Errorf("its metrics lack %q", line))
	}
	return nil
}

// FreeAddress returns a loopback HOST:PORT on which nothing listens now.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	listener := listen(tb)
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

func listen(tb testing.TB) net.Listener {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	return listener
}
