//go:build interop && linux

package cluster

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// node is a machine that runs `lakeward serve`, on an empty disk each time.
type node struct {
	pool       *pool
	name, host string
	// toEtcd and toStore are nil where there is nothing to relay.
	toEtcd, toStore *relay
	data            string
	log             journal
	flags, env      []string

	// up says that the process has been started, and not been told to end.
	up      bool
	process *process
}

func newNode(p *pool, name, host string) *node {
	n := &node{pool: p, name: name, host: host, data: p.t.TempDir() + "/data", log: newJournal(p.t, name), env: p.storeVariables()}
	n.flags = []string{
		"serve", "--data", n.data, "--lake", p.lake, "--advertise", p.kafka(), "--kafka", n.kafka(), "--http", host + ":" + p.ports.http,
		"--grpc", host + ":" + p.ports.grpc, "--mqtt", host + ":" + p.ports.mqtt, "--agent-check", host + ":" + p.ports.agent,
	}
	switch {
	case p.alone:
		n.flags = append(n.flags, "--durability", "lake")
	case p.direct:
		n.flags = append(n.flags, p.etcdFlags(p.etcd.Address)...)
	default:
		n.toEtcd = startRelay(p.t, p.etcd.Address)
		n.flags = append(n.flags, p.etcdFlags(n.toEtcd.address)...)
	}
	if p.minio != nil && !p.direct {
		n.toStore = startRelay(p.t, strings.TrimPrefix(p.minio.URL, "http://"))
		for i, pair := range n.env {
			n.env[i] = strings.ReplaceAll(pair, p.minio.URL, "http://"+n.toStore.address)
		}
	}
	n.flags = append(n.flags, p.flags...)
	return n
}

func (n *node) kafka() string { return n.host + ":" + n.pool.ports.kafka }
func (n *node) url() string   { return "http://" + n.host + ":" + n.pool.ports.http }

// note puts what the test does among what the node logs.
func (n *node) note(event string) {
	_, _ = fmt.Fprintf(n.log, "time=%s TEST %s\n", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), event)
}

func (n *node) start() {
	n.note("start")
	cmd := exec.Command(*binary, n.flags...)
	cmd.Env = environment(n.env...)
	n.process, n.up = launch(n.pool.t, cmd, n.log), true
}

func (n *node) signal(s syscall.Signal) {
	n.note(s.String())
	n.process.signal(s)
}

// stop drains nodes, all at once, and deletes their disks.
func stop(nodes ...*node) {
	for _, n := range nodes {
		n.signal(syscall.SIGTERM)
	}
	for _, n := range nodes {
		n.bury(0)
	}
}

// kill is kill -9, and deletes the disk.
func (n *node) kill() {
	n.signal(syscall.SIGKILL)
	n.bury(-1)
}

func (n *node) bury(wantCode int) {
	t := n.pool.t
	t.Helper()
	n.up = false
	if code := n.process.exitCode(); code != wantCode {
		t.Fatalf("%s exited with %d, not %d", n.name, code, wantCode)
	}
	must(t, os.RemoveAll(n.data))
}

// observer keeps no connection, which a node would count as load or wait for, and spares it gzip.
var observer = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

func (n *node) get(route string) (body string, ok bool) {
	response, err := observer.Get(n.url() + route)
	if err != nil {
		return "", false
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return string(text), err == nil && response.StatusCode == http.StatusOK
}

func (n *node) ready() bool {
	_, ok := n.get("/readyz")
	return ok
}

const acknowledgedRecords = "lakeward_records_acknowledged_total"

// metric is the sum of the series that start so. A counter that nothing has counted yet is zero.
func (n *node) metric(start string) (sum float64) {
	var page string
	n.pool.await("the metrics of "+n.name, func() (ok bool) { page, ok = n.get("/metrics"); return ok })
	for _, match := range regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(start)+`(?:\{.*\})? (\S+)$`).FindAllStringSubmatch(page, -1) {
		value, err := strconv.ParseFloat(match[1], 64)
		must(n.pool.t, err)
		sum += value
	}
	return sum
}
