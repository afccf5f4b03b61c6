package wal

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2"
)

// A log travels as a run of operations on its keys. Each says what a key holds from
// then on, whatever it held before, so applying some twice does no harm.
const (
	opSet         = 1
	opDelete      = 2
	opDeleteRange = 3 // Its value is the end.
)

var errChanges = errors.New("its changes are malformed")

func appendOp(dst []byte, op byte, key, value []byte) []byte {
	dst = append(binary.AppendUvarint(append(dst, op), uint64(len(key))), key...)
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func cutOp(data []byte) (op byte, key, value, rest []byte, err error) {
	op, rest = data[0], data[1:]
	for _, field := range []*[]byte{&key, &value} {
		length, n := binary.Uvarint(rest)
		if n <= 0 || length > uint64(len(rest)-n) {
			return 0, nil, nil, nil, errChanges
		}
		*field, rest = rest[n:n+int(length)], rest[n+int(length):]
	}
	if op < opSet || op > opDeleteRange || !portable(key) || op == opDeleteRange && (len(value) == 0 || value[0] != key[0]) {
		return 0, nil, nil, nil, errChanges
	}
	return op, key, value, rest, nil
}

// portable tells the keys that mean the same in any directory.
func portable(key []byte) bool { return len(key) > 0 && key[0] != claimPrefix && key[0] != headKey }

// Copy emits the log in parts of about partBytes, for Options.Restore. It leaves out
// expired entries, and those whose time is beyond untilMicros. A part is valid during emit.
//
// The log goes on meanwhile, so the copy is of no single moment. It is whole when it is
// followed by the Changes of every group whose ClockMicros is beyond untilMicros, and of
// every group from before the call until it returns. All that it holds is durable by then.
func (l *Log) Copy(ctx context.Context, untilMicros int64, partBytes int, emit func(part []byte) error) error {
	if err := l.enter(); err != nil {
		return err
	}
	defer l.users.Done()
	// A replica may have a group before Pebble has.
	if err := l.Append(func(*Tx) {}).Wait(ctx); err != nil {
		return err
	}
	c := exporter{log: l, untilMicros: untilMicros, partBytes: partBytes, from: []byte{0}}
	for c.from != nil {
		if err := errors.Join(ctx.Err(), c.fill()); err != nil {
			return err
		}
		if len(c.part) > 0 {
			if err := emit(c.part); err != nil {
				return err
			}
		}
	}
	return l.Append(func(*Tx) {}).Wait(ctx)
}

type exporter struct {
	log         *Log
	untilMicros int64
	partBytes   int
	loan        Loan
	part        []byte
	from        []byte // the next key; nil at the end
}

// fill makes the next part. It has an iterator of its own, which pins Pebble's memtables.
func (c *exporter) fill() error {
	l := c.log
	iter, err := l.db.NewIter(&pebble.IterOptions{LowerBound: c.from})
	if err != nil {
		return err
	}
	defer iter.Close() //nolint:errcheck // It repeats iter.Error.
	defer c.loan.reader.Rest()
	c.part, c.from = c.part[:0], nil
	for ok := iter.First(); ok; {
		key := iter.Key()
		if len(c.part) >= c.partBytes {
			c.from = bytes.Clone(key)
			break
		}
		value, err := iter.ValueAndErr()
		if err != nil {
			return err
		}
		var skipTo []byte
		if key[0] == entryPrefix {
			if value, skipTo, err = c.entry(iter, value); err != nil {
				return err
			}
		}
		if skipTo != nil {
			ok = iter.SeekGE(skipTo)
			continue
		}
		if portable(key) {
			c.part = appendOp(c.part, opSet, key, value)
		}
		ok = iter.Next()
	}
	return iter.Error()
}

// entry returns the whole value of the entry under an iterator, or else the key at which to go on.
func (c *exporter) entry(iter *pebble.Iterator, value []byte) (whole, skipTo []byte, err error) {
	l, key := c.log, iter.Key()
	name, e, ok := parseEntry(key, value)
	if !ok {
		return nil, nil, errDamaged
	}
	switch kept := l.Extent(name).Kept; {
	case e.Offset < kept:
		return nil, appendEntryKey(nil, name, kept), nil
	case e.TimeMicros > c.untilMicros:
		return nil, appendEntryKey(nil, name, math.MaxInt64), nil
	case !e.inBulk():
		return value, nil, nil
	}
	if !c.loan.reader.Has(l.bulk, e.address) {
		// Reading ahead must stay among this name's entries.
		own, err := iter.Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{LowerBound: key, UpperBound: appendEntryKey(nil, name, math.MaxInt64)}})
		if err != nil {
			return nil, nil, err
		}
		if own.First() {
			l.fetch(&c.loan, own, &e, 0)
		}
		_ = own.Close() // An error is met again below.
	}
	if whole, err = l.readMoved(&e, key, &c.loan); err == nil {
		return whole, nil, nil
	}
	// A bulk file goes only when the end of its entries is durable.
	_, closer, getErr := l.db.Get(key)
	if getErr == nil {
		_ = closer.Close() // It only lets go of the value.
	}
	if errors.Is(getErr, pebble.ErrNotFound) || e.Offset < l.Extent(name).Kept {
		return nil, append(bytes.Clone(key), 0), nil
	}
	return nil, nil, err
}

// StoredBytes returns about how much of entries a Copy would emit.
func (l *Log) StoredBytes(untilMicros int64) (sizeBytes int64, err error) {
	if err := l.enter(); err != nil {
		return 0, err
	}
	defer l.users.Done()
	l.mu.Lock()
	sizeBytes = l.heldBytes
	l.mu.Unlock()
	for _, name := range l.Topics() {
		extent := l.Extent(name)
		first, found, err := l.findFirst(name, extent.Kept, extent.End, func(e *stored) bool { return e.TimeMicros > untilMicros })
		if err != nil {
			return 0, err
		} else if found {
			extent.EndPosition = first.Position - first.sizeBytes()
		}
		sizeBytes += extent.EndPosition - extent.KeptPosition
	}
	return sizeBytes, nil
}

// restore fills a new store. Nothing else is using the log yet.
func (l *Log) restore() error {
	l.newBulk(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.options.Restore(func(changes []byte) error {
		for len(changes) > 0 {
			op, key, value, rest, err := cutOp(changes)
			if err != nil {
				return err
			}
			l.restoreOp(op, key, value)
			if changes = rest; l.open.batch.Len() >= groupBytesTarget || l.open.bulkBytes >= groupBulkBytesTarget {
				l.applyRestored()
			}
		}
		return l.Err()
	})
	if l.applyRestored(); err != nil {
		return err
	}
	if l.options.Replica == nil {
		l.check(l.db.Flush())
	}
	return l.Err()
}

func (l *Log) restoreOp(op byte, key, value []byte) {
	batch := l.group().batch
	switch op {
	case opDelete:
		l.check(batch.Delete(key, nil))
	case opDeleteRange:
		l.check(batch.DeleteRange(key, value, nil))
	default:
		// A hold's entries stay in Pebble, where deleting them needs no claim to be dropped.
		if key[0] == entryPrefix {
			name, e, ok := parseEntry(key, value)
			if !ok || e.inBulk() {
				l.check(fmt.Errorf("a restored entry: %w", errChanges))
				return
			}
			if !e.own && !isHoldName(name) && e.dataBytes >= l.options.bulkEntryBytes {
				l.putBulk(name, &e.Entry, key, len(value), func(to []byte) { copy(to, value) })
				return
			}
		}
		l.check(batch.Set(key, value, nil))
	}
}

func (l *Log) applyRestored() {
	g := l.open
	if l.open = nil; g == nil {
		return
	}
	l.sealBulk(g)
	l.check(l.bulk.Write(g.stretches))
	l.check(l.db.Apply(g.batch, pebble.NoSync))
	l.check(g.batch.Close())
}

// dropRestoredClaims ends the claims of entries that expired while they were restored.
func (l *Log) dropRestoredClaims() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name := range l.claims {
		l.dropClaims(name, func(c *claim) bool { return l.expired(name, c.to-1) })
	}
}
