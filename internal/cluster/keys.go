package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"lakeward/internal/cluster/coordination"
)

// LanesMax bounds the lanes' numbers, and so the nodes of a pool.
const LanesMax = 1024

const (
	poolKey     = "pool"
	lakesPrefix = "lakes/"
	nodesPrefix = "nodes/"
	lanesPrefix = "lanes/"
)

func holderKey(number int) string { return fmt.Sprintf("%s%04d/holder", lanesPrefix, number) }
func stateKey(number int) string  { return fmt.Sprintf("%s%04d/state", lanesPrefix, number) }

// presence is a live node's key, under its lease.
type presence struct {
	Address string `json:"address"`
	Lane    int    `json:"lane"`
}

// holder says which node should claim a lane. It is written under that node's lease.
type holder struct {
	Address string `json:"address"`
	// Own is false for a taker.
	Own bool `json:"own"`

	revision int64
}

// state outlives a lane's holders. It is written after a claim and before the first
// append. Only the present holder may lower its epoch, so one that was overtaken cannot call the lane drained.
type state struct {
	Epoch   int64 `json:"epoch"`
	Drained bool  `json:"drained"`

	revision int64
}

// laneKeys is what etcd has on one lane. An absent key has revision 0.
type laneKeys struct {
	holder holder
	state  state
}

// orphaned reports whether the lane may have records that nobody commits.
func (k laneKeys) orphaned() bool {
	return k.holder.revision == 0 && k.state.revision != 0 && !k.state.Drained
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // Ours hold only text, numbers and bytes.
	return data
}

// parseState takes a damaged value for a lane that has records, which is always safe.
func parseState(r coordination.Record) state {
	var s state
	if json.Unmarshal(r.Value, &s) != nil {
		s = state{}
	}
	s.revision = r.Revision
	return s
}

// parseLanes passes over keys that are not ours.
func parseLanes(records []coordination.Record) map[int]laneKeys {
	lanes := map[int]laneKeys{}
	for _, r := range records {
		digits, _, _ := strings.Cut(strings.TrimPrefix(r.Key, lanesPrefix), "/")
		number, err := strconv.Atoi(digits)
		if err != nil || number < 0 || number >= LanesMax {
			continue
		}
		keys := lanes[number]
		switch r.Key {
		case holderKey(number):
			_ = json.Unmarshal(r.Value, &keys.holder) // A damaged one holds the lane until its lease lapses.
			keys.holder.revision = r.Revision
		case stateKey(number):
			keys.state = parseState(r)
		}
		lanes[number] = keys
	}
	return lanes
}

func (m *Member) listLanes(ctx context.Context) (lanes map[int]laneKeys, revision int64, err error) {
	ctx, cancel := m.briefly(ctx)
	defer cancel()
	records, revision, err := m.options.Client.List(ctx, lanesPrefix)
	return parseLanes(records), revision, err
}

func (m *Member) get(ctx context.Context, key string) (coordination.Record, error) {
	ctx, cancel := m.briefly(ctx)
	defer cancel()
	return m.options.Client.Get(ctx, key)
}

func (m *Member) swap(ctx context.Context, key string, revision int64, value any, lease coordination.Lease) (coordination.Record, bool, error) {
	ctx, cancel := m.briefly(ctx)
	defer cancel()
	return m.options.Client.Swap(ctx, key, revision, encode(value), lease)
}

// free removes a holder's key. If that fails, the next look at the pool finds it and tries again.
func (m *Member) free(number int, revision int64) {
	ctx, cancel := m.briefly(m.alive)
	defer cancel()
	_, _ = m.options.Client.Delete(ctx, holderKey(number), revision)
}
