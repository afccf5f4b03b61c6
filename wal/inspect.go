package wal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrInUse is what Inspect returns for a directory that a server holds.
var ErrInUse = errors.New("a server holds it")

// Inspection is what can be read of a log that is not open. No server can open
// the directory until Close.
type Inspection struct {
	// ID is empty if it cannot be read. Salvage stores ID and State as the
	// caller leaves them.
	ID    string
	State map[string][]byte
	// Topics are sorted by name.
	Topics []*Remains
	// Damage says what is wrong with the files. It is empty for a sound log.
	Damage []string
	// TornWrites counts readable writes behind a tear in the newest log file.
	// Nothing says that they were synced, so Open drops them.
	TornWrites int

	dir    string
	lock   io.Closer
	files  fileSet
	verify func(Entry) error
	newest mark
}

// Inspect reads every entry that has not expired, going on past any damage, and
// changes nothing. An entry that verify refuses counts as lost. The error
// matches fs.ErrNotExist if dir holds no log yet.
func Inspect(ctx context.Context, dir string, verify func(Entry) error) (*Inspection, error) {
	in := &Inspection{dir: dir, verify: verify}
	if err := in.run(ctx); err != nil {
		return nil, fmt.Errorf("data directory %q: %w", dir, errors.Join(err, in.Close()))
	}
	return in, nil
}

// Close releases the directory.
func (in *Inspection) Close() error {
	if in.lock == nil {
		return nil
	}
	return in.lock.Close()
}

func (in *Inspection) run(ctx context.Context) (err error) {
	if in.lock, err = lockShared(filepath.Join(in.dir, lockName)); err != nil {
		return err
	}
	l := &Log{dir: in.dir, options: Options{FS: vfs.Default, MemoryBytes: memoryBytesDefault}, disk: &fusedFS{FS: vfs.Default}}
	exists, err := inspect(vfs.Default, in.dir)
	if err == nil && !exists {
		return fs.ErrNotExist
	} else if err == nil {
		_, err = l.readIdentity()
	}
	if errors.Is(err, errIdentity) {
		in.Damage = append(in.Damage, identityName+" is damaged or missing")
	} else if err != nil {
		return err
	}
	in.ID = l.id
	witnessed, err := l.readWitness()
	if err != nil {
		return err
	}
	all, err := listFiles(filepath.Join(in.dir, storeName))
	if err != nil {
		return err
	}

	// First the log as Open would see it, so that what a crash leaves behind,
	// such as half a table, is not taken for damage.
	live, err := l.liveFiles()
	switch {
	case errors.Is(err, fs.ErrPermission):
		return err
	case err != nil:
		in.Damage = append(in.Damage, "the store does not open: "+strings.Join(strings.Fields(err.Error()), " "))
	default:
		live.bulk = all.bulk
		damage, err := in.read(ctx, live, witnessed)
		if err != nil || len(damage) == 0 {
			return err
		}
		in.Damage = append(in.Damage, damage...)
	}

	// Files that the store has given up may still hold what it has lost. What
	// was said of missing writes and entries is then said anew.
	in.Damage = slices.DeleteFunc(in.Damage, func(text string) bool { return strings.HasPrefix(text, lostWritesText) })
	damage, err := in.read(ctx, all, witnessed)
	for _, text := range damage {
		if !slices.Contains(in.Damage, text) {
			in.Damage = append(in.Damage, text)
		}
	}
	if len(in.Damage) == 0 {
		in.Damage = []string{"the store has let go of synced writes, which its files still hold"}
	}
	return err
}

// read replaces the findings with what a set of files holds.
func (in *Inspection) read(ctx context.Context, files fileSet, witnessed mark) (damage []string, err error) {
	s := newSummary()
	if err := files.walk(ctx, false, s.add, func(string) {}); err != nil {
		return nil, err
	}
	files.lastBulkGroup = max(s.newest.groups, witnessed.groups)
	in.files, in.State, in.newest, in.TornWrites = files, s.values(statePrefix), s.newest, 0
	in.newest.clockMicros = max(in.newest.clockMicros, witnessed.clockMicros)

	reader, topics := in.collect(s.topics, nil)
	err = files.walk(ctx, true, func(it item) error {
		if it.torn && it.key[0] == markKey {
			in.TornWrites++
		}
		return reader(it)
	}, func(text string) { damage = append(damage, text) })
	if err != nil {
		return nil, err
	}
	damage = append(damage, s.lostWrites(witnessed)...)
	in.Topics = nil
	attachHolds(topics, s.values(openPrefix))
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		t := topics[name]
		in.Topics = append(in.Topics, t)
		if t.findLosses(in.newest.clockMicros); len(t.Lost) > 0 && t.Lost[len(t.Lost)-1].To > t.Start || t.LostHeld(t.Start) > 0 {
			damage = append(damage, fmt.Sprintf("entries of topic %q cannot be read from the store", name))
		}
		if t.Forgo(t.Start); t.Unretained > 0 {
			damage = append(damage, fmt.Sprintf("retained entries of topic %q cannot be read from the store; they are committed, so no record is lost", name))
		}
	}
	return damage, nil
}

// collect returns a visitor that gathers the sound entries of each topic and hold.
// It passes each to keep, if given, once: several files may hold the same entry.
func (in *Inspection) collect(known map[string]counters, keep func(string, *stored) error) (func(item) error, map[string]*Remains) {
	topics := map[string]*Remains{}
	for name, c := range known {
		topics[name] = &Remains{Name: name, Start: c.Start, End: c.End, kept: c.Kept, floor: c.Floor, next: c.next}
	}
	return func(it item) error {
		name, e, ok := parseEntry(it.key, it.value)
		if !ok || it.torn {
			return nil
		}
		t := topics[name]
		if t == nil {
			t = &Remains{Name: name}
			topics[name] = t
		}
		t.End = max(t.End, e.Offset+int64(e.Count))
		in.newest.clockMicros = max(in.newest.clockMicros, e.TimeMicros)
		// The record that an address points to is visited in its turn.
		if e.Offset >= t.kept && !e.inBulk() && in.sound(name, &e) && t.add(&e) && keep != nil {
			return keep(name, &e)
		}
		return nil
	}, topics
}

func (in *Inspection) sound(name string, e *stored) bool {
	if !isHoldName(name) {
		return e.own || in.verify(e.Entry) == nil
	}
	held, ok := e.unwrap()
	return ok && in.verify(held) == nil
}
