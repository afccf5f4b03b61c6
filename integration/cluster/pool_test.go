//go:build interop && linux

package cluster

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"lakeward/internal/cluster/clustertest"
	"lakeward/internal/store/cloudtest"
)

// nodesMax is how many servers deploy/haproxy.cfg names.
const nodesMax = 4

// ports are the same on the balancer and on every node.
type ports struct{ kafka, http, grpc, mqtt, agent string }

type layout struct {
	// alone leaves etcd out, for one node with --durability lake.
	alone bool
	// directory is a lake that the nodes share in place of MinIO.
	directory bool
	// direct leaves out the relays.
	direct bool
	etcd   clustertest.Options
	// host and ports are the balancer's. By default they are free ones.
	host  string
	ports ports
	flags []string
}

// pool is everything but the clients. Its nodes are started one by one.
type pool struct {
	layout
	t     testing.TB
	etcd  *clustertest.Etcd
	minio *cloudtest.Server
	lake  string
	nodes []*node
	front *balancer
}

func newPool(t testing.TB, l layout) *pool {
	t.Helper()
	// In a subnet of its own, nothing takes a node's ports while it is down.
	subnet := freeSubnet()
	l.host = cmp.Or(l.host, subnet+"1")
	if l.ports == (ports{}) {
		l.ports = freePorts(t)
	}
	p := &pool{layout: l, t: t}
	if l.directory {
		p.lake = t.TempDir()
	} else {
		p.minio = cloudtest.MinIO(t)
		p.lake = p.minio.Lake + "/lake"
	}
	if !l.alone {
		p.etcd = clustertest.StartEtcd(t, l.etcd)
	}
	for i := range nodesMax {
		p.nodes = append(p.nodes, newNode(p, fmt.Sprint("node", i+1), fmt.Sprint(subnet, 11+i)))
	}
	p.front = startBalancer(p)
	return p
}

func freeSubnet() string { return fmt.Sprintf("127.%d.%d.", 1+rand.N(254), rand.N(256)) }

// freePorts holds each port until all are chosen, so that they differ.
func freePorts(t testing.TB) (p ports) {
	for _, port := range []*string{&p.kafka, &p.http, &p.grpc, &p.mqtt, &p.agent} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer func() { _ = listener.Close() }()
		_, *port, _ = net.SplitHostPort(listener.Addr().String())
	}
	return p
}

func (p ports) variables() []string {
	return []string{"KAFKA_PORT=" + p.kafka, "HTTP_PORT=" + p.http, "GRPC_PORT=" + p.grpc, "MQTT_PORT=" + p.mqtt, "AGENT_PORT=" + p.agent}
}

func (p *pool) kafka() string { return p.host + ":" + p.ports.kafka }
func (p *pool) url() string   { return "http://" + p.host + ":" + p.ports.http }

// storeVariables lead a reader to the lake.
func (p *pool) storeVariables() []string {
	if p.minio == nil {
		return nil
	}
	return p.minio.Env()
}

// grow starts nodes until so many run, and waits until the balancer uses them.
func (p *pool) grow(size int) {
	p.t.Helper()
	for _, n := range p.nodes[:size] {
		if !n.up {
			n.start()
		}
	}
	p.awaitReady()
}

func (p *pool) live() []*node {
	return slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return !n.up })
}

func (p *pool) awaitReady() {
	p.t.Helper()
	for _, n := range p.live() {
		p.await(n.name+" to be ready and in the balancer", func() bool { return n.ready() && p.front.weight(n) > 0 })
	}
}

// await fails at once if a node exits that was not told to.
func (p *pool) await(what string, condition func() bool) {
	p.t.Helper()
	await(p.t, what, func() bool {
		for _, n := range p.live() {
			if !n.process.running() {
				p.t.Fatalf("waiting for %s: %s ended with %v", what, n.name, n.process.cmd.ProcessState)
			}
		}
		return condition()
	})
}

func (p *pool) stop() {
	p.t.Helper()
	stop(p.live()...)
}

// total is a metric's sum over the nodes that run.
func (p *pool) total(name string) (sum float64) {
	for _, n := range p.live() {
		sum += n.metric(name)
	}
	return sum
}

func (p *pool) etcdFlags(address string) (flags []string) {
	if p.layout.etcd.ClientCertificate {
		flags = append(flags, "--etcd-cert", p.etcd.Client.File, "--etcd-key", p.etcd.Client.KeyFile)
	}
	if p.etcd.Authority != nil {
		flags = append(flags, "--etcd-ca", p.etcd.Authority.File)
	}
	if p.layout.etcd.Credentials {
		flags = append(flags, "--etcd-user", clustertest.User, "--etcd-password-file", writeFile(p.t, clustertest.Password+"\n"))
	}
	return append(flags, "--etcd", address)
}

// frugal are flags that spare MinIO, which shares the cores with all else.
var frugal = []string{"--commit-interval", "2s", "--segment-wait", "25ms"}

// quick gives the small forms the shortest lease.
func quick() []string { return append(slices.Clone(frugal), "--lease", lease().String()) }

func lease() time.Duration { return sized(2*time.Second, 5*time.Second) }
