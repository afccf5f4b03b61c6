package decode

import (
	"fmt"
	"hash/maphash"
	"math"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/jsonscan"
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
	// inner reads keys that are structs, arrays or maps. It has no _rescued, so all of one must fit.
	inner *Decoder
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
	return d.fitKey(k, k.trial, key, 0)
}

// fitKey reads a key that has parts as JSON text, such as "[1,2]". After false the column may hold some of them.
func (d *Decoder) fitKey(k *mapKeys, n *node, key []byte, rep uint8) bool {
	if n.leaf != nil {
		// A key can only be text, so digits are the number that they would be as a value.
		var number jsonscan.Number
		if d.reading.EpochMicros && (n.kind == delta.Timestamp || n.kind == delta.TimestampNTZ) && number.Scan(key, 0) == len(key) {
			return d.fitNumber(n, &number, key, rep)
		}
		return d.fitText(n, key, rep)
	}
	if k.inner == nil {
		k.inner = &Decoder{options: d.options, demands: d.demands}
	}
	k.inner.begin()
	k.inner.scan.Data, k.inner.reading = key, d.reading
	end := k.inner.value(n, jsonscan.Space(key, 0), rep, 0)
	k.inner.scan.Data, d.slots = nil, d.slots+k.inner.slots
	return end != failed && jsonscan.Space(key, end) == len(key)
}

// repeated says whether the map has had the key that was just tried.
func (k *mapKeys) repeated() bool {
	var hash uint64
	switch leaf := k.trial.leaf; {
	case leaf == nil:
		hash = k.hashOfParts()
	case leaf.Storage == columns.Ints:
		hash = uint64(leaf.Ints[0])
	case leaf.Storage == columns.Floats:
		hash = math.Float64bits(leaf.Floats[0] + 0) // -0 + 0 is 0, the same key
	default:
		hash = maphash.Bytes(k.seed, leaf.Data)
	}
	_, repeated := k.seen[hash]
	k.seen[hash] = struct{}{}
	return repeated
}

func (k *mapKeys) hashOfParts() uint64 {
	var parts []byte
	for _, l := range k.trialBuffer.Root.Leaves {
		for i := range l.Floats {
			l.Floats[i] += 0
		}
		parts = fmt.Appendln(parts, l.Def, l.Rep, l.Ints, l.Floats, l.Ends, l.Data)
	}
	return maphash.Bytes(k.seed, parts)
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
		// The trial knows nothing of the table's rules for a key's parts.
		if !d.fitKey(n.keys, n.children[0], key, rep) {
			d.reject("a key of column %q breaks a rule of the table%s", n.path, d.atByte(i))
			return failed
		}
		i = d.value(n.children[1], at, rep, depth+1)
		rep = n.column.Rep
		entries++
	}
	if entries == 0 {
		d.empty(n, rep)
	}
	return i
}
