package etcd

import (
	"cmp"
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// Streams are kept open between calls, because etcd's client logs in again
// for each new one, which costs etcd a password hash and a write.

// renewals is a stream on which one lease is renewed at a time.
type renewals struct {
	stream etcdserverpb.Lease_LeaseKeepAliveClient
	end    context.CancelFunc
}

func (conn *connection) renew(ctx context.Context, lease int64) (err error) {
	var r *renewals
	select {
	case r = <-conn.renewals:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { conn.renewals <- r }()
	for {
		fresh := r == nil
		var life context.Context
		if fresh {
			r = &renewals{}
			life, r.end = context.WithCancel(clientv3.WithRequireLeader(conn.Ctx()))
		}
		spare := context.AfterFunc(ctx, r.end)
		if fresh {
			r.stream, err = etcdserverpb.NewLeaseClient(conn.ActiveConnection()).LeaseKeepAlive(life, grpc.WaitForReady(true))
		}
		if fresh && err != nil {
			spare()
		} else if err = r.exchange(lease); spare() && (err == nil || isLapse(err)) {
			return err
		}
		r.end()
		// A stream that was kept may have broken long ago.
		if r = nil; fresh || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
}

func (r *renewals) exchange(lease int64) error {
	_ = r.stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: lease}) // Recv tells why it failed.
	response, err := r.stream.Recv()
	if err == nil && response.TTL <= 0 {
		return rpctypes.ErrLeaseNotFound
	}
	return err
}

// watch follows one prefix until it fails. Its fields require the connection's mu.
type watch struct {
	// latest is the revision of the last change, or the one after which the watch began.
	latest int64
	// changed is closed, and replaced, with each change, and closed for good when err is set.
	changed chan struct{}
	err     error
}

func (conn *connection) watch(ctx context.Context, prefix string, after int64) error {
	conn.mu.Lock()
	w := conn.watches[prefix]
	if w == nil {
		w = &watch{latest: after, changed: make(chan struct{})}
		conn.watches[prefix] = w
		conn.running.Go(func() { conn.follow(w, prefix, after) })
	}
	conn.mu.Unlock()
	for {
		conn.mu.Lock()
		latest, changed, err := w.latest, w.changed, w.err
		conn.mu.Unlock()
		if latest > after || isAny(err, rpctypes.ErrCompacted) {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (conn *connection) follow(w *watch, prefix string, after int64) {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(conn.Ctx()))
	defer cancel()
	var err error
	for response := range conn.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(after+1)) {
		if err = response.Err(); err != nil {
			break
		}
		conn.mu.Lock()
		for _, event := range response.Events {
			w.latest = event.Kv.ModRevision
		}
		close(w.changed)
		w.changed = make(chan struct{})
		conn.mu.Unlock()
	}
	conn.mu.Lock()
	defer conn.mu.Unlock()
	w.err = cmp.Or(err, errors.New("the watch has ended"))
	close(w.changed)
	delete(conn.watches, prefix)
}
