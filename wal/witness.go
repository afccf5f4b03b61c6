package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// The witness is a file outside Pebble that says how far the log is known to
// have been synced.
//
// Pebble takes damage in its newest log file for a torn tail, and drops all
// that follows, unless a later record says that the spot had been synced. Its
// count of synced bytes leaves out full blocks, so with large values it seldom
// does. Nor can it notice a log file that is cut short or gone.
//
// The witness is written after the syncs that it tells of, so it needs none of
// its own: it can lag, but never lead.
const (
	witnessName     = "SYNCED"
	witnessInterval = 100 * time.Millisecond
	markBytes       = 8 + 8
)

// mark is a place in the sequence of groups.
type mark struct {
	groups      uint64
	clockMicros int64
}

func (m mark) append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, m.groups), uint64(m.clockMicros))
}

func parseMark(data []byte) mark {
	return mark{binary.BigEndian.Uint64(data), int64(binary.BigEndian.Uint64(data[8:]))}
}

func (m mark) time() string { return time.UnixMicro(m.clockMicros).UTC().Format(time.RFC3339Nano) }

func readMark(db *pebble.DB) (stored mark, err error) {
	value, closer, err := db.Get([]byte{markKey})
	if errors.Is(err, pebble.ErrNotFound) {
		return stored, nil
	} else if err != nil {
		return stored, err
	}
	if len(value) == markBytes {
		stored = parseMark(value)
	}
	return stored, closer.Close()
}

// checkWitness fails if the store has less than was once synced.
func (l *Log) checkWitness() error {
	stored, err := readMark(l.db)
	if err != nil {
		return err
	}
	l.groups, l.clockMicros = stored.groups, max(l.clockMicros, stored.clockMicros)

	witnessed, err := l.readWitness()
	if err == nil && witnessed.groups > stored.groups {
		return fmt.Errorf("the WAL is damaged: it has %d of at least %d synced writes, and lacks the records acknowledged from %s to %s; %s",
			stored.groups, witnessed.groups, stored.time(), witnessed.time(), damageAdvice)
	}
	return err
}

// readWitness takes a missing or torn file as saying nothing.
func (l *Log) readWitness() (mark, error) {
	file, err := l.options.FS.Open(l.disk.PathJoin(l.dir, witnessName))
	if errors.Is(err, fs.ErrNotExist) {
		return mark{}, nil
	} else if err != nil {
		return mark{}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, markBytes+4))
	if err := errors.Join(err, file.Close()); err != nil {
		return mark{}, err
	}
	if len(data) < markBytes+4 || crc32.ChecksumIEEE(data[:markBytes]) != binary.BigEndian.Uint32(data[markBytes:]) {
		return mark{}, nil
	}
	return parseMark(data), nil
}

// witness writes the marks that publish offers, until it closes both channels.
func (l *Log) witness(marks <-chan mark, finished <-chan struct{}) {
	file, err := l.disk.OpenReadWrite(l.disk.PathJoin(l.dir, witnessName), vfs.WriteCategoryUnspecified)
	l.check(err)
	for m := range marks {
		data := m.append(nil)
		_, err := file.WriteAt(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0)
		l.check(err)
		select {
		case <-time.After(witnessInterval):
		case <-finished:
		}
	}
	l.check(errors.Join(file.Sync(), file.Close()))
}

// offer replaces a value that has not been taken yet. Its callers take turns.
func offer[T any](c chan T, latest T) {
	select {
	case <-c:
	default:
	}
	c <- latest
}
