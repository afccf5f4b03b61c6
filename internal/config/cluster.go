package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	// leaseFloor is the least that etcd grants with its default election time-out.
	leaseFloor     = 2 * time.Second
	leaseMax       = 5 * time.Minute
	segmentWaitMax = 10 * time.Second
	segmentSizeMin = 64 << 10
	segmentSizeMax = 64 << 20
	drainTimeout   = 20 * time.Second
	etcdPort       = "2379"
)

// Cluster holds the settings of a WAL in the lake, and of a pool of nodes.
type Cluster struct {
	// InLake is --durability lake, which --etcd implies.
	InLake bool
	// A segment is cut after SegmentWait, or at SegmentSizeBytes.
	SegmentWait      time.Duration
	SegmentSizeBytes int64
	Etcd             Etcd
	Lease            time.Duration
	// Peer is the address for calls between nodes, or empty to choose one.
	Peer string
	// AgentCheck is the address for HAProxy's agent check, or empty.
	AgentCheck string
	// DrainTimeout is 0 for a node that stops without a drain.
	DrainTimeout time.Duration

	// onDisk says that --durability disk was given.
	onDisk bool
}

// Etcd is how a pool's etcd is reached.
type Etcd struct {
	// Endpoints are HOST:PORT. There are none outside a pool.
	Endpoints []string
	TLS       bool
	// Prefix starts every key, and ends with a slash.
	Prefix      string
	Credentials Credentials

	// plain says that an endpoint started with http://.
	plain bool
}

var clusterSettings = []setting{
	{
		name: "durability", usage: "the `PLACE` where a record is before it is acknowledged: disk or lake (default: disk, or lake with --etcd)",
		node: func(c *Config, v string) (err error) {
			c.Cluster.InLake, err = parseChoice(v, map[string]bool{"disk": false, "lake": true})
			c.Cluster.onDisk = !c.Cluster.InLake
			return err
		},
	},
	{
		name: "segment-wait", fallback: "5ms", usage: "with --durability lake, the `DURATION` for which a segment gathers records",
		node: func(c *Config, v string) (err error) {
			c.Cluster.SegmentWait, err = parseDurationWithin(v, time.Millisecond, segmentWaitMax)
			return err
		},
	},
	{
		name: "segment-size", fallback: "4MiB", usage: "with --durability lake, the `SIZE` at which a segment waits no longer",
		node: func(c *Config, v string) (err error) {
			if c.Cluster.SegmentSizeBytes, err = parseSize(v, segmentSizeMin); c.Cluster.SegmentSizeBytes > segmentSizeMax {
				err = fmt.Errorf("too much; give at most %s", showSize(segmentSizeMax))
			}
			return err
		},
	},
	{
		name: "etcd", usage: "join the pool of nodes that the etcd at these `ADDRESSES` coordinates: HOST:PORT, with commas between",
		node: func(c *Config, v string) error { return c.Cluster.Etcd.parseEndpoints(v) },
	},
	{
		name: "etcd-prefix", fallback: "/lakeward/", usage: "the `PREFIX` of the pool's keys in etcd",
		node: func(c *Config, v string) error {
			if c.Cluster.Etcd.Prefix = strings.TrimRight(v, "/") + "/"; c.Cluster.Etcd.Prefix == "/" {
				return errors.New("not a prefix; write one like /lakeward/")
			}
			return nil
		},
	},
	etcdText("etcd-user", "log in to etcd with this `NAME`, and LAKEWARD_ETCD_PASSWORD or --etcd-password-file", func(c *Credentials) *string { return &c.User }),
	etcdText("etcd-password", "", func(c *Credentials) *string { return &c.Password }),
	etcdFile("etcd-password-file", "read the password of --etcd-user from this `FILE`", func(c *Credentials) *string { return &c.PasswordFile }),
	etcdFile("etcd-ca", "reach etcd over TLS, and trust the authorities in this PEM `FILE`", func(c *Credentials) *string { return &c.CAFile }),
	etcdFile("etcd-cert", "reach etcd over TLS, with the client certificate in this PEM `FILE`", func(c *Credentials) *string { return &c.CertificateFile }),
	etcdFile("etcd-key", "the PEM `FILE` with the key of --etcd-cert", func(c *Credentials) *string { return &c.KeyFile }),
	{
		name: "lease", fallback: "5s", usage: "the `DURATION` of silence after which other nodes take this one's lane over",
		node: func(c *Config, v string) (err error) {
			if c.Cluster.Lease, err = parseDurationWithin(v, leaseFloor, leaseMax); err == nil && c.Cluster.Lease%time.Second != 0 {
				err = errors.New("etcd counts leases in seconds; give a whole number of them")
			}
			return err
		},
	},
	{
		name: "peer", usage: "take other nodes' calls on `HOST:PORT` (default: a free port, on the interface that reaches etcd)",
		node: func(c *Config, v string) (err error) { c.Cluster.Peer, err = parseOptionalListen(v); return err },
	},
	{
		name: "agent-check", usage: "tell HAProxy's agent check this node's weight on `HOST:PORT` (default: off)",
		node: func(c *Config, v string) (err error) { c.Cluster.AgentCheck, err = parseOptionalListen(v); return err },
	},
	{
		name: "drain-timeout", usage: "move connections away before stopping, and exit within this `DURATION` (default: 20s with --etcd or --agent-check, else off)",
		node: func(c *Config, v string) (err error) { c.Cluster.DrainTimeout, err = parseDuration(v); return err },
	},
}

// etcdText never fails, so its value is never quoted in an error.
func etcdText(name, usage string, field func(*Credentials) *string) setting {
	return setting{name: name, usage: usage, node: func(c *Config, v string) error {
		*field(&c.Cluster.Etcd.Credentials) = v
		return nil
	}}
}

func etcdFile(name, usage string, field func(*Credentials) *string) setting {
	return setting{name: name, usage: usage, node: func(c *Config, v string) error {
		path := func(*Security) *string { return field(&c.Cluster.Etcd.Credentials) }
		return securityFile(name, usage, path).node(c, v)
	}}
}

func parseDurationWithin(text string, least, most time.Duration) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && (d < least || d > most) {
		err = fmt.Errorf("out of range; give from %v to %v", least, most)
	}
	return d, err
}

// parseEndpoints takes what etcdctl's --endpoints takes. It refuses an empty list:
// a script's unset variable must not take a node out of its pool.
func (e *Etcd) parseEndpoints(text string) error {
	if strings.Contains(text, "@") {
		return errors.New("it holds credentials; give those with --etcd-user, and LAKEWARD_ETCD_PASSWORD or --etcd-password-file")
	}
	malformed := errors.New("not a list of addresses; write it like etcd-1:2379,etcd-2:2379, with https:// before each for TLS")
	for _, endpoint := range strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " ")) {
		if rest, ok := strings.CutPrefix(endpoint, "https://"); ok {
			endpoint, e.TLS = rest, true
		} else if rest, ok := strings.CutPrefix(endpoint, "http://"); ok {
			endpoint, e.plain = rest, true
		}
		if endpoint = strings.TrimSuffix(endpoint, "/"); !strings.Contains(endpoint, ":") || strings.HasSuffix(endpoint, "]") {
			endpoint += ":" + etcdPort
		}
		host, port, err := splitAddress(endpoint)
		if err != nil || strings.Trim(host, "0123456789") == "" || port == 0 || net.ParseIP(host).IsUnspecified() {
			return malformed
		}
		if !slices.Contains(e.Endpoints, endpoint) {
			e.Endpoints = append(e.Endpoints, endpoint)
		}
	}
	if len(e.Endpoints) == 0 {
		return malformed
	}
	return nil
}

// settle fills in what one setting implies for another.
func (c *Cluster) settle() {
	c.InLake = c.InLake || len(c.Etcd.Endpoints) > 0
	if c.DrainTimeout == 0 && (len(c.Etcd.Endpoints) > 0 || c.AgentCheck != "") {
		c.DrainTimeout = drainTimeout
	}
	c.Etcd.TLS = c.Etcd.TLS || c.Etcd.Credentials.CAFile != "" || c.Etcd.Credentials.CertificateFile != ""
}

// Check holds the rules that span the settings. Only a node asks, so that other
// commands can share its file without its secrets.
func (c Cluster) Check() error {
	own, pooled := c.Etcd.Credentials, len(c.Etcd.Endpoints) > 0
	switch {
	case !pooled && (own != Credentials{} || c.Peer != ""):
		return errors.New("--peer or credentials for etcd are set, but not its address; give --etcd, or remove them to run one node")
	case pooled && c.onDisk:
		return errors.New("the nodes of a pool keep their WAL in the lake; remove --durability disk, or --etcd")
	case pooled && c.SegmentWait > c.Lease/10:
		return fmt.Errorf("a node would take a --segment-wait of %v for an outage of the lake; give at most a tenth of --lease", c.SegmentWait)
	case (own.User != "") != (own.Password != "" || own.PasswordFile != ""):
		return errors.New("a user name and a password go together; give --etcd-user, and LAKEWARD_ETCD_PASSWORD or --etcd-password-file")
	case strings.Contains(own.User, ":"):
		return errors.New("--etcd-user has a colon; give only the name there, and the password in LAKEWARD_ETCD_PASSWORD")
	case (own.CertificateFile == "") != (own.KeyFile == ""):
		return errors.New("--etcd-cert and --etcd-key go together; give both")
	case c.Etcd.TLS && c.Etcd.plain:
		return errors.New("an address in --etcd starts with http://, but another, --etcd-ca or --etcd-cert asks for TLS; start each with https://")
	}
	return nil
}
