package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"lakeward/internal/cluster"
	"lakeward/internal/cluster/coordination"
	"lakeward/internal/cluster/coordination/etcd"
	"lakeward/internal/cluster/lane"
	"lakeward/internal/cluster/peer"
	"lakeward/internal/store"
	"lakeward/internal/store/location"
)

// pool is the way to etcd and to the other nodes. Either is nil if Options replaces it.
type pool struct {
	etcd    *etcd.Client
	peers   *peer.Transport
	options cluster.Options
}

func (p *pool) close() {
	if p.peers != nil {
		p.peers.Close()
	}
	if p.etcd != nil {
		p.etcd.Close()
	}
}

// preparePool checks the settings for etcd, and sends nothing.
func (n *Node) preparePool() (err error) {
	p := &n.lanes.pool
	p.options = cluster.Options{
		Client: n.options.Coordination, Transport: n.options.Peers, Lease: n.config.Cluster.Lease,
		TakeoversMax: n.room.takeovers, TakeoverBytes: n.room.takenDiskBytes, Metrics: cluster.NewMetrics(n.metrics), Logger: n.options.Logger,
		Claim: func(ctx context.Context, number int, own bool) (cluster.Claimed, error) {
			l, err := n.claim(ctx, number, own)
			if err != nil {
				return nil, err
			}
			return l, nil
		},
		Damaged: lane.Damaged,
		Survey: func(ctx context.Context) (map[int]int64, error) {
			lanes, err := lane.Survey(ctx, n.lake())
			sizes := map[int]int64{}
			for _, l := range lanes {
				sizes[l.Number] = l.BacklogBytes
			}
			return sizes, err
		},
	}
	if p.options.Client == nil {
		p.etcd, err = etcd.New(n.config.Cluster.Etcd)
		p.options.Client = p.etcd
	}
	return err
}

// listenToPeers binds, unless told otherwise, only the interface by which etcd
// is reached. So a pool on loopback stays there.
func (n *Node) listenToPeers(ctx context.Context) (err error) {
	p := &n.lanes.pool
	host, port, _ := net.SplitHostPort(cmp.Or(n.config.Cluster.Peer, ":0"))
	reached := host
	if host == "" || net.ParseIP(host).IsUnspecified() {
		if reached = "127.0.0.1"; p.etcd != nil {
			if reached, err = p.etcd.LocalHost(ctx); err != nil {
				return passing{err}
			}
		}
	}
	address := net.JoinHostPort(cmp.Or(host, reached), port)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return listenError("peer", address, err)
	}
	if reached == host { // Other machines may resolve a name differently.
		reached, _, _ = net.SplitHostPort(listener.Addr().String())
	}
	if p.peers, err = peer.New(listener, reached); err != nil {
		return errors.Join(fmt.Errorf("making a key for calls between nodes: %w", err), listener.Close())
	}
	p.options.Transport = p.peers
	n.options.Logger.Info("taking other nodes' calls", "address", listener.Addr().String())
	return nil
}

// join makes the term a member of the pool.
func (t *term) join(ctx context.Context) error {
	p := &t.lanes.pool
	if p.options.Transport == nil {
		if err := t.listenToPeers(ctx); err != nil {
			return err
		}
	}
	p.options.Lake, p.options.Directories = t.lake(), map[string]store.Store{}
	for _, lake := range t.config.Lakes()[1:] {
		if !location.IsURL(lake) {
			p.options.Directories[lake] = t.options.Store(lake)
		}
	}
	member, err := cluster.Join(ctx, p.options)
	if errors.Is(err, cluster.ErrOtherLake) || errors.Is(err, coordination.ErrRefused) {
		return err
	} else if err != nil {
		return passing{err}
	}
	t.member, t.log, t.lane, t.closeLog = member, member.Own().Log(), member.Own().Number(), member.Leave
	return nil
}

// Lane returns the number of the node's own lane, if it is in a pool and has one.
func (n *Node) Lane() (number int, ok bool) {
	if t := n.term.Load(); t.serving() == nil && t.member != nil {
		return t.lane, true
	}
	return 0, false
}
