//go:build interop && linux

package deploy

import (
	"encoding/csv"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"lakeward/internal/cluster/clustertest"
	"lakeward/internal/cluster/load"
)

// servers returns each server's status and weight, as HAProxy has them.
func servers(socket string) (states []string) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil
	}
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, "show stat -1 4 -1\n")
	rows, _ := csv.NewReader(conn).ReadAll()
	for _, row := range rows[min(1, len(rows)):] {
		status, _, _ := strings.Cut(row[slices.Index(rows[0], "status")], " ")
		states = append(states, status+" "+row[slices.Index(rows[0], "weight")])
	}
	return states
}

// One agent and one HTTPS server stand for all four nodes. integration/cluster runs the file before real ones.
func TestInteropHAProxyFollowsTheAgentAndCutsOnlyANodeThatIsDown(t *testing.T) {
	t.Parallel()
	const host = "127.0.0.2"
	program, err := exec.LookPath("haproxy")
	if err != nil {
		program = "/usr/sbin/haproxy"
	}
	var report atomic.Pointer[load.Report]
	report.Store(&load.Report{State: load.Down})
	agent, err := net.Listen("tcp", host+":0")
	must(t, err)
	defer func() { _ = agent.Close() }()
	go load.ServeAgent(agent, func() load.Report { return *report.Load() })

	env, addresses := []string{"NODES_HAVE_TLS=1"}, map[string]string{"AGENT": agent.Addr().String()}
	for _, door := range []string{"KAFKA", "HTTP", "GRPC", "MQTT"} {
		addresses[door] = clustertest.FreeAddress(t)
	}
	for door, address := range addresses {
		_, port, _ := net.SplitHostPort(address)
		env = append(env, door+"_PORT="+port)
	}
	behind := func(door string) net.Listener {
		listener, err := net.Listen("tcp", strings.Replace(addresses[door], "127.0.0.1", host, 1))
		must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	var sick atomic.Bool
	health := &httptest.Server{Listener: behind("HTTP"), Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" || sick.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})}}
	health.StartTLS()
	defer health.Close()
	kafka := behind("KAFKA")
	go func() {
		for conn, err := kafka.Accept(); err == nil; conn, err = kafka.Accept() {
			go func() { _, _ = io.Copy(conn, conn); _ = conn.Close() }()
		}
	}()

	// A socket's path has to be shorter than the test's own folder is.
	dir, err := os.MkdirTemp("", "haproxy") //nolint:usetesting // See above.
	must(t, err)
	defer func() { _ = os.RemoveAll(dir) }()
	socket := filepath.Join(dir, "admin")
	haproxy := start(t, append(env, "ADMIN_SOCKET="+socket, "NODE1="+host, "NODE2="+host, "NODE3="+host, "NODE4="+host), program, "-db", "-f", "haproxy.cfg")
	expect := func(state load.State, weight int, want string) {
		t.Helper()
		report.Store(&load.Report{State: state, Weight: weight})
		haproxy.await(t, want, func() bool { return slices.Equal(servers(socket), slices.Repeat([]string{want}, 16)) })
	}
	connect := func() (echoes func() bool) {
		conn, err := net.Dial("tcp", addresses["KAFKA"])
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return func() bool {
			_, _ = conn.Write([]byte{1})
			_, err := conn.Read([]byte{0})
			return err == nil
		}
	}

	expect(load.Down, 0, "DOWN 100")
	expect(load.Ready, 37, "UP 37")
	old := connect()
	before := old()
	expect(load.Draining, 0, "DRAIN 37")
	if kept, admitted := old(), connect()(); !before || !kept || admitted {
		t.Errorf("served before the drain: %v; kept in it: %v; a new client admitted: %v", before, kept, admitted)
	}
	expect(load.Ready, 100, "UP 100")
	sick.Store(true)
	if expect(load.Ready, 100, "DOWN 100"); old() {
		t.Error("a node that is down kept its connection")
	}
}
