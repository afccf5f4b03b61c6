package wal

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"lakeward/wal/internal/bulk"
)

// bulkEntryBytesDefault is the size from which an entry's data goes to a bulk file,
// and only its address to Pebble. That spares it three copies and a second write
// to the disk, at the price of a second sync for its group.
const bulkEntryBytesDefault = 8 << 10

// bulkFile is what the sequencer knows of a bulk file. It is retired when it has
// ended and its last claim is durably gone.
type bulkFile struct {
	number uint64
	claims map[string]*claim
	// deadBytes is the part of sizeBytes that no claim counts.
	sizeBytes, deadBytes int64
}

// claim says that a file has entries of a topic or a hold among these offsets.
type claim struct {
	file     *bulkFile
	name     string
	from, to int64
	// sizeBytes includes the padding before each entry.
	sizeBytes int64
}

func (c *claim) key() []byte {
	return append(binary.BigEndian.AppendUint64([]byte{claimPrefix}, c.file.number), c.name...)
}

// claimIn returns the claim that a name has or gets on a file. It requires mu.
func (l *Log) claimIn(number uint64, name string) *claim {
	f := l.bulkFiles[number]
	if f == nil {
		f = &bulkFile{number: number, claims: map[string]*claim{}}
		l.bulkFiles[number] = f
		offer(l.removals, struct{}{}) // The one before has ended.
	}
	c := f.claims[name]
	if c == nil {
		c = &claim{file: f, name: name, from: open}
		f.claims[name], l.claims[name] = c, append(l.claims[name], c)
	}
	return c
}

// putBulk stores an entry of a topic or a hold, whose value fill writes. That value
// is valid until its group is written. It requires mu.
func (l *Log) putBulk(name string, e *Entry, key []byte, valueBytes int, fill func(value []byte)) (filled []byte) {
	g := l.group()
	var head []byte
	a := l.bulk.Put(l.groups+1, key, valueBytes, func(value []byte) {
		fill(value)
		filled = value
		head = value[entryHeaderBytes:min(entryHeaderBytes+headBytes, len(value))]
	})
	g.bulkBytes += a.Size
	var value [entryHeaderBytes + bulk.AddressBytes + headBytes]byte
	putEntryHeader(value[:], uint32(e.Count), e.Position|bulkBit, e.TimeMicros)
	l.check(g.batch.Set(key, append(a.Append(value[:entryHeaderBytes]), head...), nil))

	c := l.claimIn(a.File, name)
	grownBytes := int64(a.End()) - c.file.sizeBytes
	c.from, c.to = min(c.from, e.Offset), max(c.to, e.Offset+int64(e.Count))
	c.sizeBytes += grownBytes
	c.file.sizeBytes += grownBytes
	l.bulkBytes.Add(grownBytes)
	if !slices.Contains(g.claims, c) {
		g.claims = append(g.claims, c)
	}
	if l.options.Replica != nil {
		g.values = append(g.values, nil)
	}
	return filled
}

// sealBulk has a group store its claims and take its records along. It requires mu.
func (l *Log) sealBulk(g *group) {
	if g.stretches = l.bulk.Cut(); len(g.stretches) == 0 {
		return
	}
	for _, c := range g.claims {
		if c.standing() {
			l.check(g.batch.Set(c.key(), appendIntegers(nil, c.from, c.to, c.sizeBytes), nil))
		}
	}
	l.check(g.batch.Set([]byte{headKey}, l.bulk.Head().Append(nil), nil))
}

func (c *claim) standing() bool { return c.file.claims[c.name] == c }

// dropClaims ends those of a name's claims that are over. It requires mu.
func (l *Log) dropClaims(name string, over func(*claim) bool) {
	left := slices.DeleteFunc(l.claims[name], func(c *claim) bool {
		if !over(c) {
			return false
		}
		l.check(l.group().batch.Delete(c.key(), nil))
		delete(c.file.claims, name)
		if c.file.deadBytes += c.sizeBytes; len(c.file.claims) == 0 {
			offer(l.removals, struct{}{})
		}
		return true
	})
	if len(left) == 0 {
		delete(l.claims, name)
	} else {
		l.claims[name] = left
	}
}

// removeLoop retires bulk files as they become free, which can take a file system a while.
func (l *Log) removeLoop(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.removals:
		}
		if l.retireFree(ctx) != nil {
			return
		}
	}
}

func (l *Log) retireFree(ctx context.Context) error {
	l.retiring <- struct{}{}
	defer func() { <-l.retiring }()
	var free []*bulkFile
	err := l.Append(func(*Tx) {
		for number, f := range l.bulkFiles {
			if len(f.claims) == 0 && number != l.bulk.Head().File {
				free = append(free, f)
				delete(l.bulkFiles, number)
			}
		}
	}).Wait(ctx)
	if err != nil {
		return err
	}
	for _, f := range free {
		l.check(l.bulk.Retire(f.number, l.garbageBytesMax()))
		l.bulkBytes.Add(-f.sizeBytes)
	}
	return nil
}

// openBulk matches the bulk files to the claims. It changes the disk, so the store
// must have been found whole.
func (l *Log) openBulk() error {
	head, err := l.loadClaims()
	if err != nil {
		return err
	}
	dir := l.disk.PathJoin(l.dir, storeName)
	names, err := l.options.FS.List(dir)
	if err != nil {
		return err
	}
	for number := range l.bulkFiles {
		if !slices.Contains(names, bulk.Name(number)) {
			return fmt.Errorf("%s/%s: %w", storeName, bulk.Name(number), errGone)
		}
	}
	l.newBulk(head.File + 1)
	for _, name := range names {
		if number, ok := bulk.ParseName(name); ok {
			err = errors.Join(err, l.adoptBulk(number, l.disk.PathJoin(dir, name), head))
		}
	}
	// What was removed must not come back: its offsets are given out again.
	return errors.Join(err, syncDirectory(l.disk, dir))
}

func (l *Log) newBulk(first uint64) {
	l.bulk = bulk.New(l.disk, l.disk.PathJoin(l.dir, storeName), first, int(l.memtableBytes()), int(l.bulkCacheBytes()))
}

func (l *Log) adoptBulk(number uint64, path string, head bulk.Address) error {
	f := l.bulkFiles[number]
	if f == nil {
		return l.bulk.Retire(number, 0)
	}
	info, err := l.options.FS.Stat(path)
	if err != nil {
		return err
	}
	// A file ends with padding, which belongs to no claim.
	if unclaimed := info.Size() - f.sizeBytes; unclaimed >= bulk.Alignment {
		f.sizeBytes, f.deadBytes = info.Size(), unclaimed
	}
	l.bulkBytes.Add(f.sizeBytes)
	if number == head.File && info.Size() > int64(head.Offset) {
		// These records were never acknowledged. A salvage must not take them
		// for the entries that get their offsets.
		return l.bulk.Erase(head, info.Size())
	}
	return nil
}

func (l *Log) loadClaims() (head bulk.Address, err error) {
	value, closer, err := l.db.Get([]byte{headKey})
	if errors.Is(err, pebble.ErrNotFound) {
		return head, nil
	} else if err != nil {
		return head, err
	}
	head, ok := bulk.ParseAddress(value)
	if err := closer.Close(); err != nil {
		return head, err
	} else if !ok {
		return head, fmt.Errorf("the end of the bulk files: %w", errDamaged)
	}
	return head, l.scan([]byte{claimPrefix}, nil, func(key, value []byte) error {
		if len(key) < 8 || len(value) != claimBytes {
			return fmt.Errorf("a claim on a bulk file: %w", errDamaged)
		}
		c := l.claimIn(binary.BigEndian.Uint64(key), string(key[8:]))
		c.from, c.to, c.sizeBytes = integerAt(value, 0), integerAt(value, 1), integerAt(value, 2)
		c.file.sizeBytes += c.sizeBytes
		return nil
	})
}
