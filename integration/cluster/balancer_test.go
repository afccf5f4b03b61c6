//go:build interop && linux

package cluster

import (
	"encoding/csv"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// doors are the backends through which the producers come.
var doors = []string{"kafka", "http", "grpc"}

// balancer is HAProxy with deploy/haproxy.cfg as it is. The environment gives it its addresses.
type balancer struct {
	pool   *pool
	socket string
}

func startBalancer(p *pool) *balancer {
	// A test's own directory can have too long a name for a socket.
	dir, err := os.MkdirTemp("", "haproxy")
	must(p.t, err)
	p.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	b := &balancer{p, filepath.Join(dir, "admin")}
	program, err := exec.LookPath("haproxy")
	if err != nil {
		program = "/usr/sbin/haproxy" // Only root has this folder in its PATH.
	}
	cmd := exec.Command(program, "-db", "-dR", "-n", "1000", "-f", "../../deploy/haproxy.cfg")
	cmd.Env = append(p.ports.variables(), "POOL_ADDRESS="+p.host, "ADMIN_SOCKET="+b.socket)
	for _, n := range p.nodes {
		cmd.Env = append(cmd.Env, strings.ToUpper(n.name)+"="+n.host)
	}
	process := launch(p.t, cmd, newJournal(p.t, "haproxy"))
	await(p.t, "HAProxy to start", func() bool {
		if !process.running() {
			p.t.Fatalf("HAProxy ended with %v", cmd.ProcessState)
		}
		_, err := b.ask("show info")
		return err == nil
	})
	return b
}

func (b *balancer) ask(command string) (string, error) {
	socket, err := net.Dial("unix", b.socket)
	if err != nil {
		return "", err
	}
	defer func() { _ = socket.Close() }()
	_ = socket.SetDeadline(time.Now().Add(patience))
	if _, err := io.WriteString(socket, command+"\n"); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(socket)
	return strings.TrimSpace(string(answer)), err
}

// tell gives commands for a node's server in each door's backend, whose name replaces the @.
func (b *balancer) tell(n *node, commands string) {
	for _, door := range doors {
		if answer, err := b.ask(strings.ReplaceAll(commands, "@", door+"/"+n.name)); err != nil || answer != "" {
			b.pool.t.Fatalf("HAProxy answered %q with %q, %v", commands, answer, err)
		}
	}
}

// weight is the least that a node has in any door's backend, and zero while one sends it nothing.
func (b *balancer) weight(n *node) int {
	answer, err := b.ask("show stat -1 4 -1")
	must(b.pool.t, err)
	rows, err := csv.NewReader(strings.NewReader(answer)).ReadAll()
	must(b.pool.t, err)
	var weights []int
	for _, row := range rows[1:] {
		if !slices.Contains(doors, row[0]) || row[1] != n.name {
			continue
		}
		if !strings.HasPrefix(row[slices.Index(rows[0], "status")], "UP") {
			return 0
		}
		weight, err := strconv.Atoi(row[slices.Index(rows[0], "weight")])
		must(b.pool.t, err)
		weights = append(weights, weight)
	}
	return slices.Min(weights)
}

// only cuts the connections to all other nodes, and sends them none until it is undone.
func (b *balancer) only(n *node) (undo func()) {
	others := slices.DeleteFunc(slices.Clone(b.pool.nodes), func(other *node) bool { return other == n })
	for _, other := range others {
		b.tell(other, "disable agent @; set server @ state drain")
	}
	for _, other := range others {
		b.tell(other, "shutdown sessions server @")
	}
	return func() {
		for _, other := range others {
			b.tell(other, "set server @ state ready; enable agent @")
		}
	}
}
