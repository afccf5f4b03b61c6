package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/google/uuid"

	"lakeward/internal/cluster/coordination"
	"lakeward/internal/store"
	"lakeward/internal/warn"
)

// poolName is the object by which nodes know that they share a lake, however each spells its location.
const poolName = "_lakeward/pool.json"

var (
	// ErrOtherLake is matched by the error of a node whose lake is not its pool's.
	ErrOtherLake = errors.New("this node's lake is not the pool's")
	// ErrClaim is matched by the error of a node that reached etcd and the lake, but could not open its lane.
	ErrClaim = errors.New("cannot open a lane")
)

// identity is the content of poolName, and with Lake that of its key in etcd.
type identity struct {
	ID   string `json:"id"`
	Lake string `json:"lake,omitempty"`
}

// Join takes the lowest lane that is no other node's own. It tries once: an error that
// matches neither ErrOtherLake nor coordination.ErrRefused may pass with time.
func Join(ctx context.Context, o Options) (*Member, error) {
	m := &Member{
		options: o, id: nodeID(o.Transport.Address()), beat: o.Lease / beatsPerLease, warnings: &warn.Limiter{Logger: o.Logger},
		handlers: map[string]Handler{}, held: map[int]*holding{}, shunned: map[int]shunning{},
		started: make(chan struct{}), leaving: make(chan struct{}), changed: make(chan struct{}),
	}
	// The lake comes first, so that a node which cannot reach it takes no lane from one that can.
	if err := m.identify(ctx); err != nil {
		return nil, err
	}
	if err := m.grant(ctx); err != nil {
		return nil, fmt.Errorf("asking etcd for a lease: %w", err)
	}
	m.alive, m.end = context.WithCancel(context.Background())
	m.keepers.Go(m.keepLease)
	if err := m.takeOwn(ctx); err != nil {
		m.quit()
		return nil, err
	}
	// Others can call this node as soon as etcd names it; their calls wait for Start.
	m.keepers.Go(func() { o.Transport.Serve(m.alive, callee{m}) })
	var told presenceTold
	if _, err := m.look(ctx, &told); err != nil {
		return nil, errors.Join(fmt.Errorf("joining the pool: %w", err), m.Leave(ctx, func() {}))
	}
	m.keepers.Go(func() { m.keepLooking(&told) })
	m.keepers.Go(m.keepStore)
	m.keepers.Go(m.keepHearing)
	o.Metrics.follow(m)
	o.Logger.Info("joined the pool", "lane", m.own.number, "epoch", m.own.Epoch(), "node", m.id)
	return m, nil
}

// identify makes sure that the pool's lake is this node's. A topic's directory must be
// shared too, or its tables would be on one node's disk, and go with it.
func (m *Member) identify(ctx context.Context) (err error) {
	m.poolID, err = m.tie(ctx, poolKey, m.options.Lake, "give this node the same --lake, or another --etcd-prefix to begin a new pool")
	for path, lake := range m.options.Directories {
		if err == nil {
			key := lakesPrefix + strings.TrimPrefix(path, "/")
			_, err = m.tie(ctx, key, lake, fmt.Sprintf("mount one directory there on all nodes, or if it was replaced on purpose, delete the key %q under --etcd-prefix", key))
		}
	}
	return err
}

// tie returns a lake's id if that is the one under the key. The first node settles both records.
func (m *Member) tie(ctx context.Context, key string, lake store.Store, wayOut string) (id string, err error) {
	record, err := m.get(ctx, key)
	if err != nil {
		return "", fmt.Errorf("reading from etcd: %w", err)
	}
	patient, cancel := context.WithTimeout(ctx, 2*m.options.Lease)
	defer cancel()
	// A node with the wrong lake leaves nothing in it.
	own, err := readIdentity(patient, lake, key, record.Revision == 0)
	if err != nil {
		return "", fmt.Errorf("reading from the lake: %w", err)
	}
	own.Lake = lake.Location("_lakeward")
	if record.Revision == 0 {
		if record, _, err = m.swap(ctx, key, 0, own, coordination.Forever); err != nil {
			return "", fmt.Errorf("writing to etcd: %w", err)
		}
	}
	var pool identity
	if json.Unmarshal(record.Value, &pool) != nil || pool.ID != own.ID || own.ID == "" {
		return "", fmt.Errorf("%w: the pool began with %.300q, and this node's %q is another folder or has been emptied; %s", ErrOtherLake, pool.Lake, own.Lake, wayOut)
	}
	return own.ID, nil
}

// readIdentity returns no id if the lake has none and create is false.
func readIdentity(ctx context.Context, lake store.Store, key string, create bool) (found identity, err error) {
	data, err := lake.Get(ctx, poolName)
	if errors.Is(err, fs.ErrNotExist) {
		if !create {
			return found, nil
		}
		if err := lake.PutIfAbsent(ctx, poolName, encode(identity{ID: uuid.NewString()})); err != nil && !errors.Is(err, fs.ErrExist) {
			return found, err
		}
		data, err = lake.Get(ctx, poolName)
	}
	if err == nil && create {
		err = lake.Settle(ctx, poolName)
	}
	if err == nil && (json.Unmarshal(data, &found) != nil || found.ID == "") {
		err = fmt.Errorf("%s is damaged; restore it from the key %q in etcd", lake.Location(poolName), key)
	}
	return found, err
}

// takeOwn takes a lane from a taker, or from an earlier member of this process, as if it were free.
func (m *Member) takeOwn(ctx context.Context) error {
	lanes, _, err := m.listLanes(ctx)
	if err != nil {
		return fmt.Errorf("reading from etcd: %w", err)
	}
	address, lease := m.options.Transport.Address(), m.currentLease()
	for number := 0; number < LanesMax; {
		found := lanes[number].holder
		if found.Own && found.Address != address {
			number++
			continue
		}
		record, swapped, err := m.swap(ctx, holderKey(number), found.revision, holder{Address: address, Own: true}, lease)
		if err != nil {
			return fmt.Errorf("writing to etcd: %w", err)
		}
		if !swapped {
			lanes[number] = laneKeys{}
			if record.Revision != 0 {
				lanes[number] = parseLanes([]coordination.Record{record})[number]
			}
			continue
		}
		h := m.newHolding(number)
		h.holderRevision = record.Revision
		if err := m.claim(ctx, h, true); m.options.Damaged(err) {
			m.options.Logger.Error("passing over a damaged lane", "lane", number, "cause", err)
			m.free(number, record.Revision)
			number++
			continue
		} else if err != nil {
			return fmt.Errorf("%w: %w", ErrClaim, err)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		h.open, m.own, m.held[number], m.ownLease = true, h, h, lease
		return nil
	}
	return fmt.Errorf("the pool has %d nodes, which is the limit", LanesMax)
}
