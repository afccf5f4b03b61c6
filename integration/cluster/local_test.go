//go:build interop && linux

package cluster

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

var local = flag.Bool("local", false, "run TestLocalPool, which is `make cluster`")

// TestLocalPool runs three nodes for a person to try, until Ctrl-C. It reads the
// variables that deploy/haproxy.cfg does.
func TestLocalPool(t *testing.T) {
	if !*local {
		t.Skip("this is `make cluster`, which TestInteropMakeCluster runs")
	}
	interrupted, ignore := signal.NotifyContext(t.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// The signals stay caught while the servers are ended, which is the last thing that the test does.
	t.Cleanup(ignore)
	// If make is killed, the pool must not run on unseen.
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGTERM), 0)
	setting := func(name, fallback string) string { return cmp.Or(os.Getenv(name), fallback) }
	l := layout{direct: true, host: setting("POOL_ADDRESS", "127.0.0.1"), flags: []string{"--commit-interval", "1s"}, ports: ports{
		setting("KAFKA_PORT", "9092"), setting("HTTP_PORT", "8081"), setting("GRPC_PORT", "50051"), setting("MQTT_PORT", "1883"), setting("AGENT_PORT", "8082"),
	}}
	if !net.ParseIP(l.host).IsLoopback() {
		t.Fatalf("POOL_ADDRESS is %q; these nodes have no users, so give a loopback address like 127.0.0.1", l.host)
	}
	for _, variable := range l.ports.variables() {
		name, port, _ := strings.Cut(variable, "=")
		listener, err := net.Listen("tcp", net.JoinHostPort(l.host, port))
		if err != nil {
			t.Fatalf("%v; stop what has that port, or choose another with `make cluster %s=…`", err, name)
		}
		must(t, listener.Close())
	}

	fmt.Println("Starting etcd, MinIO, HAProxy and three nodes. The first run downloads etcd and MinIO.")
	p := newPool(t, l)
	p.grow(3)
	fmt.Printf("\nKafka:   %s\nHTTP:    %s\ngRPC:    %s:%s\nMQTT:    %[3]s:%[5]s\n", p.kafka(), p.url(), l.host, l.ports.grpc, l.ports.mqtt)
	fmt.Printf("etcd:    %s\nMinIO:   %s\n", p.etcd.Address, p.minio.URL)
	for _, n := range p.live() {
		fmt.Printf("%s:   %s, process %d, log %s\n", n.name, n.url(), n.process.cmd.Process.Pid, n.log.Name())
	}
	fmt.Printf(`
Send records, and read them from the table a second later:

  echo '{"id":1,"name":"Ada"}' | kcat -P -b %s -t users
  curl -d '{"id":2,"name":"Grace"}' %s/v1/tables/users
  . %s
  bin/lakeward cat --lake %s users

Kill a node to see the others take over. Ctrl-C stops everything and deletes the lake.
`, p.kafka(), p.url(), writeFile(t, "export "+strings.Join(p.storeVariables(), "\nexport ")+"\n"), p.lake)

	<-interrupted.Done()
	fmt.Println("\nStopping.")
	// The lake is about to go, so nothing is worth a drain. The test's end kills every process.
}

func TestInteropMakeCluster(t *testing.T) {
	t.Parallel()
	output, theirs, err := os.Pipe()
	must(t, err)
	defer func() { _ = output.Close() }()
	cmd := exec.Command("make", append(freePorts(t).variables(), "POOL_ADDRESS="+freeSubnet()+"1", "cluster")...)
	temporary, err := os.MkdirTemp("", "pool") //nolint:usetesting // A test's own directory is too deep for HAProxy's socket.
	must(t, err)
	defer func() { _ = os.RemoveAll(temporary) }()
	cmd.Dir, cmd.Env, cmd.Stdout = "../..", environment("TMPDIR="+temporary), theirs
	makeCluster := launch(t, cmd, newJournal(t, "make"))
	// A terminal's Ctrl-C goes to the whole process group.
	group := -cmd.Process.Pid
	defer func() {
		if makeCluster.running() {
			_ = syscall.Kill(group, syscall.SIGKILL)
		}
	}()
	must(t, theirs.Close())

	var printed string
	var steps []string
	for lines := bufio.NewScanner(output); !strings.Contains(printed, "Ctrl-C"); printed += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("make cluster ended, having printed:\n%s", printed)
		}
		if step, ok := strings.CutPrefix(lines.Text(), "  "); ok {
			steps = append(steps, step)
		}
	}
	shell := func(lines []string) (string, error) {
		sh := exec.CommandContext(patient(t), "sh", "-ec", strings.Join(lines, "\n"))
		sh.Dir, sh.Env = cmd.Dir, environment()
		out, err := sh.CombinedOutput()
		return string(out), err
	}
	if out, err := shell(steps[:2]); err != nil {
		t.Fatalf("%v: %v\n%s", steps[:2], err, out)
	}
	await(t, "both records to be read", func() bool {
		out, _ := shell(steps[2:])
		return strings.Contains(out, `"Ada"`) && strings.Contains(out, `"Grace"`)
	})

	children := descendants(t, cmd.Process.Pid)
	if len(children) < 6 {
		t.Errorf("make runs the processes %v, too few for three nodes, etcd, MinIO and HAProxy", children)
	}
	must(t, syscall.Kill(group, syscall.SIGINT))
	makeCluster.exitCode()
	for _, status := range children {
		if text, err := os.ReadFile(status); err == nil {
			t.Errorf("a process outlived make:\n%.100s", text)
		}
	}
	if left, _ := filepath.Glob(temporary + "/*"); len(left) > 0 {
		t.Errorf("make cluster left %v", left)
	}
}

// descendants returns their status files.
func descendants(t *testing.T, pid int) (all []string) {
	statuses, err := filepath.Glob("/proc/[0-9]*/status")
	must(t, err)
	for _, status := range statuses {
		if text, _ := os.ReadFile(status); strings.Contains(string(text), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			child, err := strconv.Atoi(filepath.Base(filepath.Dir(status)))
			must(t, err)
			all = append(append(all, status), descendants(t, child)...)
		}
	}
	return all
}
