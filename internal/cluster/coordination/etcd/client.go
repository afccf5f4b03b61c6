package etcd

import (
	"context"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"lakeward/internal/cluster/coordination"
)

var _ coordination.Client = (*Client)(nil)

func (c *Client) record(kv *mvccpb.KeyValue) coordination.Record {
	return coordination.Record{Key: strings.TrimPrefix(string(kv.Key), c.settings.Prefix), Value: kv.Value, Revision: kv.ModRevision}
}

// single returns what a read of one key found.
func (c *Client) single(key string, found []*mvccpb.KeyValue) coordination.Record {
	if len(found) == 0 {
		return coordination.Record{Key: key}
	}
	return c.record(found[0])
}

// Get implements coordination.Client.
func (c *Client) Get(ctx context.Context, key string) (record coordination.Record, err error) {
	err = c.do(ctx, func(conn *connection) error {
		response, err := conn.Get(ctx, c.settings.Prefix+key)
		if err == nil {
			record = c.single(key, response.Kvs)
		}
		return err
	})
	return record, err
}

// List implements coordination.Client.
func (c *Client) List(ctx context.Context, prefix string) (records []coordination.Record, revision int64, err error) {
	err = c.do(ctx, func(conn *connection) error {
		seen := conn.revision.Load()
		response, err := conn.Get(ctx, c.settings.Prefix+prefix, clientv3.WithPrefix())
		if err != nil {
			return err
		}
		for _, kv := range response.Kvs {
			records = append(records, c.record(kv))
		}
		// An etcd that was emptied or restored is behind what its watches wait for.
		if revision = response.Header.Revision; revision < seen {
			c.discard(conn)
		}
		conn.revision.CompareAndSwap(seen, revision)
		return nil
	})
	return records, revision, err
}

// Swap implements coordination.Client.
func (c *Client) Swap(ctx context.Context, key string, revision int64, value []byte, lease coordination.Lease) (current coordination.Record, swapped bool, err error) {
	whole := c.settings.Prefix + key
	err = c.do(ctx, func(conn *connection) error {
		response, err := conn.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(whole), "=", revision)).
			Then(clientv3.OpPut(whole, string(value), clientv3.WithLease(clientv3.LeaseID(lease)))).
			Else(clientv3.OpGet(whole)).Commit()
		if err != nil {
			return err
		}
		if swapped = response.Succeeded; swapped {
			current = coordination.Record{Key: key, Value: value, Revision: response.Header.Revision}
		} else {
			current = c.single(key, response.Responses[0].GetResponseRange().Kvs)
		}
		return nil
	})
	return current, swapped, err
}

// Delete implements coordination.Client.
func (c *Client) Delete(ctx context.Context, key string, revision int64) (deleted bool, err error) {
	whole := c.settings.Prefix + key
	err = c.do(ctx, func(conn *connection) error {
		response, err := conn.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(whole), "=", revision)).Then(clientv3.OpDelete(whole)).Commit()
		deleted = err == nil && response.Succeeded
		return err
	})
	return deleted, err
}

// Watch implements coordination.Client.
func (c *Client) Watch(ctx context.Context, prefix string, after int64) error {
	return c.do(ctx, func(conn *connection) error { return conn.watch(ctx, c.settings.Prefix+prefix, after) })
}

// Grant implements coordination.Client.
func (c *Client) Grant(ctx context.Context, term time.Duration) (lease coordination.Lease, err error) {
	err = c.do(ctx, func(conn *connection) error {
		response, err := conn.Grant(ctx, int64((term+time.Second-1)/time.Second))
		if err == nil {
			lease = coordination.Lease(response.ID)
		}
		return err
	})
	return lease, err
}

// Renew implements coordination.Client.
func (c *Client) Renew(ctx context.Context, lease coordination.Lease) error {
	return c.do(ctx, func(conn *connection) error { return conn.renew(ctx, int64(lease)) })
}

// Revoke implements coordination.Client.
func (c *Client) Revoke(ctx context.Context, lease coordination.Lease) error {
	return c.do(ctx, func(conn *connection) error {
		if _, err := conn.Revoke(ctx, clientv3.LeaseID(lease)); !isLapse(err) {
			return err
		}
		return nil
	})
}
