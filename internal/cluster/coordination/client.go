package coordination

import (
	"context"
	"errors"
	"time"
)

var (
	// ErrLapsed is matched by the error of a call that names a lease which is gone.
	ErrLapsed = errors.New("the lease has lapsed")
	// ErrRefused is matched by an error that waiting will not cure, such as a wrong password.
	ErrRefused = errors.New("etcd refuses this node")
)

// Lease names a lease. Keys that were written under it vanish when it lapses.
type Lease int64

// Forever is the lease of a key that stays.
const Forever Lease = 0

// Record is a key as it was at one moment.
type Record struct {
	Key   string
	Value []byte
	// Revision is that of the key's last write, or 0 if the key is absent.
	// Revisions only grow, and no two writes share one, whatever their keys.
	Revision int64
}

// Client is safe for concurrent use, and linearizable. Keys are relative to the pool's
// prefix. A call may wait for as long as its context lasts, so give each a deadline.
// After an error, a write may have taken effect, or may still do so.
type Client interface {
	// Get returns a key. An absent one is no error.
	Get(ctx context.Context, key string) (Record, error)
	// List returns the keys with a prefix, sorted, and the revision at which they were so.
	List(ctx context.Context, prefix string) (records []Record, revision int64, err error)
	// Swap writes a key if it is at the given revision, where 0 asks for an absent
	// key. Either way it returns the key as it is afterwards.
	Swap(ctx context.Context, key string, revision int64, value []byte, lease Lease) (current Record, swapped bool, err error)
	// Delete removes a key if it is at the given revision, which is above 0.
	Delete(ctx context.Context, key string, revision int64) (deleted bool, err error)
	// Watch returns nil once a key with the prefix has been written or removed
	// after the given revision. It may return nil without that.
	Watch(ctx context.Context, prefix string, after int64) error

	// Grant starts a lease that lapses no sooner than term after its last renewal was sent.
	Grant(ctx context.Context, term time.Duration) (Lease, error)
	// Renew starts a lease's term again.
	Renew(ctx context.Context, lease Lease) error
	// Revoke makes a lease lapse now. One that is gone is no error.
	Revoke(ctx context.Context, lease Lease) error
}
