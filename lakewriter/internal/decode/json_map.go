package decode

import (
	"hash/maphash"
	"math"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/rules"
)

// mapKeys finds the keys of one object that its map column cannot take: those
// that don't fit the key type, and repeats, which readers refuse.
type mapKeys struct {
	// trial takes a key before the real column does, so that nothing has to be undone.
	trial       *node
	trialBuffer *columns.Buffer
	// seen holds hashes. A collision only rescues an entry that could have been stored.
	seen map[uint64]struct{}
	seed maphash.Seed
}

// mapKeysKept bounds a reused set: clearing one costs as much as its largest use.
const mapKeysKept = 256

func newMapKeys(key *delta.Type, scope rules.Scope) *mapKeys {
	buffer := columns.New(key)
	return &mapKeys{trial: newNode(buffer.Root, origin{scope: scope}), trialBuffer: buffer, seed: maphash.MakeSeed()}
}

func (k *mapKeys) begin() {
	if k.seen == nil || len(k.seen) > mapKeysKept {
		k.seen = map[uint64]struct{}{}
	}
	clear(k.seen)
}

func (d *Decoder) tryKey(k *mapKeys, key []byte) bool {
	k.trialBuffer.Reset()
	return d.fitText(k.trial, key, 0)
}

// repeated says whether the map has had the key that was just tried.
func (k *mapKeys) repeated() bool {
	var hash uint64
	switch leaf := k.trial.leaf; leaf.Storage {
	case columns.Ints:
		hash = uint64(leaf.Ints[0])
	case columns.Floats:
		hash = math.Float64bits(leaf.Floats[0] + 0) // -0 + 0 is 0, the same key
	case columns.Bytes:
		hash = maphash.Bytes(k.seed, leaf.Data)
	}
	_, repeated := k.seen[hash]
	k.seen[hash] = struct{}{}
	return repeated
}

// mapping reads an object into a map column.
func (d *Decoder) mapping(n *node, i int, rep uint8, depth int) int {
	n.keys.begin()
	entries := 0
	var more bool
	for i, more = d.scan.Open(i, depth+1); more; i, more = d.scan.Next(i, '}') {
		d.path[depth] = i
		raw, escaped, at := d.scan.Key(i)
		if at == failed || !d.countElement() {
			return failed
		}
		key, whole := d.unescape(raw, escaped)
		fits := whole && d.tryKey(n.keys, key)
		if !fits {
			d.noteMisfit(n.children[0], d.scan.Data[i:i+len(raw)+2])
		}
		if !fits || !n.children[0].demand.takes(key) || n.keys.repeated() {
			i = d.rescue(at, d.scan.Skip(at, depth+1), depth+1, note{why: "has a key that is repeated or does not fit its map"}, n.scope.Rule)
			continue
		}
		d.fitText(n.children[0], key, rep)
		i = d.value(n.children[1], at, rep, depth+1)
		rep = n.column.Rep
		entries++
	}
	if entries == 0 {
		d.empty(n, rep)
	}
	return i
}
