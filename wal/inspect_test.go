package wal

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/record"
)

// payload fills a table's block by itself, and can be found in a file.
func payload(i int) []byte { return bytes.Repeat(fmt.Appendf(nil, "<%03d>", i), 14<<10) }

// twentyEntries leaves entries 0 to 9 in tables and 10 to 19 in a log file. Entry
// i has offsets 2i and 2i+1 and the time 1000+i, and entry 0 is trimmed.
func twentyEntries(t *testing.T, bulkEntryBytes int) (dir, id string) {
	dir = t.TempDir()
	var now atomic.Int64
	now.Store(1000)
	l, err := Open(dir, Options{MemoryBytes: 48 << 20, bulkEntryBytes: bulkEntryBytes, Now: func() time.Time { return time.UnixMicro(now.Load()) }, reclaimInterval: time.Hour})
	must(t, err)
	for range 5 { // Pebble's first memtables are small.
		must(t, l.db.Flush())
	}
	for i := range 20 {
		commit(t, l, func(tx *Tx) {
			tx.Add("a", 2, payload(i))
			tx.Set([]byte("last"), fmt.Append(nil, i))
			tx.SetMemo([]byte{byte(i)}, []byte("memo"))
			tx.Set([]byte("gone"), nil)
			tx.Delete([]byte("gone"))
			discard(tx, "a", 2)
		})
		if now.Add(1); i == 9 {
			must(t, l.db.Flush())
			must(t, l.db.Compact(t.Context(), []byte("a"), []byte("z"), false))
		}
	}
	must(t, l.Close())
	return dir, l.ID()
}

// edit changes the file that holds some text. If change returns nil, it is removed.
func edit(pattern, text string, change func(data []byte, at int) []byte) func(*testing.T, string) {
	return func(t *testing.T, dir string) {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			must(t, err)
			if at := bytes.Index(data, []byte(text)); at < 0 {
				continue
			} else if data = change(data, at); data == nil {
				must(t, os.Remove(path))
			} else {
				must(t, os.WriteFile(path, data, 0o600))
			}
			return
		}
		t.Fatalf("no %s holds %q", pattern, text)
	}
}

// flushedLogsGone removes the log files that Pebble keeps for reuse.
func flushedLogsGone(t *testing.T, dir string) {
	paths, _ := filepath.Glob(dir + "/wal/*.log")
	for _, path := range paths[:len(paths)-1] {
		must(t, os.Remove(path))
	}
}

func flip(data []byte, at int) []byte   { data[at] ^= 1; return data }
func cut(data []byte, at int) []byte    { return data[:at] }
func cutTail(data []byte, _ int) []byte { return data[:len(data)-20] }
func remove([]byte, int) []byte         { return nil }

func fingerprint(t *testing.T, dir string) (files []string) {
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		data, _ := os.ReadFile(path)
		files = append(files, fmt.Sprint(path, info.ModTime(), sha256.Sum256(data)))
		return err
	}))
	return files
}

func acceptAll(Entry) error { return nil }

func TestInspectAndSalvage(t *testing.T) {
	type steps = []func(*testing.T, string)
	refusedStart := func(t *testing.T, dir string) {
		_, err := Open(dir, Options{MemoryBytes: 24 << 20})
		wantError(t, err, "run 'lakeward check'")
	}
	original, id := twentyEntries(t, inPebble)
	bulkOriginal, bulkID := twentyEntries(t, 0)
	for name, c := range map[string]struct {
		steps  steps
		damage string
		lost   []Loss
		// missing counts the entries that vanish from the end.
		missing int
	}{
		"sound":               {},
		"no lock files":       {steps: steps{edit("LOCK", "", remove), edit("wal/LOCK", "", remove)}},
		"half a stray table":  {steps: steps{func(t *testing.T, dir string) { must(t, os.WriteFile(dir+"/wal/000099.sst", payload(0), 0o600)) }}},
		"unsynced torn tail":  {steps: steps{edit("wal/*.log", "<018>", flip), edit("SYNCED", "", remove)}, missing: 2},
		"trimmed table block": {steps: steps{edit("wal/*.sst", "<000>", flip)}, damage: "1 of its blocks"},
		"two table blocks": {
			steps{edit("wal/*.sst", "<003>", flip), edit("wal/*.sst", "<005>", flip), flushedLogsGone},
			"2 of its blocks", []Loss{{6, 8, 1002, 1004}, {10, 12, 1004, 1006}}, 0,
		},
		"table block that an old log file still has": {steps: steps{edit("wal/*.sst", "<003>", flip)}, damage: "1 of its blocks"},
		"missing table": {
			steps{edit("wal/*.sst", "<003>", remove), flushedLogsGone, refusedStart},
			"does not open", []Loss{{2, 20, 0, 1010}}, 0,
		},
		"log chunk": {steps{edit("wal/*.log", "<014>", flip)}, "writes are missing: 1,", []Loss{{28, 30, 1013, 1015}}, 0},
		"log chunk after a refused start": {
			steps{edit("wal/*.log", "<014>", flip), refusedStart}, "writes are missing: 1,", []Loss{{28, 30, 1013, 1015}}, 0,
		},
		"cut log":                  {steps{edit("wal/*.log", "<017>", cut)}, "missing: 3, from 1970-01-01T00:00:00.001016Z to 1970-01-01T00:00:00.001019Z", nil, 3},
		"missing log":              {steps{edit("wal/*.log", "<017>", remove)}, "writes are missing: 10,", nil, 10},
		"bulk, sound":              {},
		"bulk, trimmed record":     {steps: steps{edit("wal/*.bulk", "<000>", flip)}},
		"bulk record":              {steps{edit("wal/*.bulk", "<014>", flip)}, `topic "a" cannot be read`, []Loss{{28, 30, 1013, 1015}}, 0},
		"bulk file cut":            {steps{edit("wal/*.bulk", "<018>", cut)}, `topic "a" cannot be read`, []Loss{{36, 40, 1017, 1019}}, 0},
		"bulk file missing":        {steps{edit("wal/*.bulk", "", remove), refusedStart}, `topic "a" cannot be read`, []Loss{{2, 40, 0, 1019}}, 0},
		"bulk, addresses lost":     {steps: steps{edit("wal/*.log", "last\x0214", flip)}, damage: "writes are missing: 1,"},
		"bulk, unsynced torn tail": {steps: steps{edit("wal/*.log", "last\x0218", flip), edit("SYNCED", "", remove)}, missing: 2},
		"bulk, records that never reached Pebble": {
			steps{edit("wal/*.log", "last\x0218", cut), edit("SYNCED", "", remove), edit("wal/MANIFEST-*", "leveldb", flip)}, "does not open", nil, 2,
		},
		"manifest":       {steps: steps{edit("wal/MANIFEST-*", "leveldb", flip), refusedStart}, damage: "does not open"},
		"cut manifest":   {steps: steps{edit("wal/MANIFEST-*", "", cutTail), flushedLogsGone}, damage: "does not open"},
		"FORMAT":         {steps: steps{edit("FORMAT", "{", flip), refusedStart}, damage: "FORMAT is damaged"},
		"missing FORMAT": {steps: steps{edit("FORMAT", "", remove), refusedStart}, damage: "FORMAT is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, original, id := t.TempDir(), original, id
			if strings.HasPrefix(name, "bulk") {
				original, id = bulkOriginal, bulkID
			}
			must(t, os.CopyFS(dir, os.DirFS(original)))
			for _, step := range c.steps {
				step(t, dir)
			}
			before := fingerprint(t, dir)
			in, err := Inspect(t.Context(), dir, acceptAll)
			must(t, err)
			defer func() { must(t, in.Close()) }()
			if damage := strings.Join(in.Damage, "\n"); !strings.Contains(damage, c.damage) || c.damage == "" && damage != "" {
				t.Errorf("the damage is %q, want %q", damage, c.damage)
			}
			equal(t, in.Topics[0].Lost, c.lost)

			target := filepath.Join(t.TempDir(), "new")
			must(t, in.Salvage(t.Context(), target, func(Loss) []byte { return []byte("lost") }))
			equal(t, fingerprint(t, dir), before)
			l, err := Open(target, Options{MemoryBytes: memoryBytesMin})
			must(t, err)
			defer func() { must(t, l.Close()) }()
			equal(t, l.ID() == id, !strings.Contains(name, "FORMAT"))
			equal(t, readState(t, l, ""), map[string]string{"last": fmt.Sprint(19 - c.missing)})
			next, position := int64(2), int64(0)
			for _, e := range readAll(t, l, "a", 2) {
				want := Entry{next, 2, 0, 1000 + next/2, payload(int(next / 2))}
				if i := slices.IndexFunc(c.lost, func(loss Loss) bool { return loss.From == next }); i >= 0 {
					want = Entry{next, int(c.lost[i].To - next), 0, c.lost[i].BeforeMicros, []byte("lost")}
				}
				next, position = next+int64(want.Count), position+int64(len(want.Data))
				equal(t, []int64{e.Offset, int64(e.Count), e.Position, e.TimeMicros}, []int64{want.Offset, int64(want.Count), position, want.TimeMicros})
				equal(t, bytes.Equal(e.Data, want.Data), true)
			}
			equal(t, l.Extent("a"), Extent{Start: 2, End: int64(40 - 2*c.missing), EndPosition: position, Kept: 2})
		})
	}
}

func TestInspectReadsAStoresFirstLogFile(t *testing.T) {
	dir := t.TempDir()
	l, err := Open(dir, Options{})
	must(t, err)
	commit(t, l, func(tx *Tx) { tx.Add("a", 1, payload(0)) })
	must(t, l.Close())
	in, err := Inspect(t.Context(), dir, acceptAll)
	must(t, errors.Join(err, in.Close()))
	equal(t, in.Damage, nil)
	equal(t, in.Topics[0].ReadableBytes(), int64(len(payload(0))))
}

func TestRefusedEntriesAreLostUnlessForgone(t *testing.T) {
	dir, _ := twentyEntries(t, 0)
	in, err := Inspect(t.Context(), dir, func(e Entry) error {
		if e.Offset == 4 || e.Offset == 10 || e.Offset == 12 {
			return errors.New("refused")
		}
		return nil
	})
	must(t, err)
	defer func() { must(t, in.Close()) }()
	a := in.Topics[0]
	equal(t, a.Lost, []Loss{{4, 6, 1001, 1003}, {10, 14, 1004, 1007}})
	a.Forgo(12)
	equal(t, a.Lost, []Loss{{12, 14, 1004, 1007}})
	a.Forgo(50)
	equal(t, []int64{a.Start, a.End, int64(len(a.Lost))}, []int64{50, 50, 0})

	wantError(t, in.Salvage(t.Context(), filepath.Join(dir, "a", "b"), nil), "inside the original")
	wantError(t, in.Salvage(t.Context(), dir, nil), "not empty")
}

func TestUnfinishedSalvageIsRefused(t *testing.T) {
	dir, _ := twentyEntries(t, 0)
	failing := false
	in, err := Inspect(t.Context(), dir, func(e Entry) error {
		if failing && e.Offset == 8 {
			return errors.New("refused")
		}
		return nil
	})
	must(t, err)
	defer func() { must(t, in.Close()) }()
	failing = true
	target := t.TempDir()
	wantError(t, in.Salvage(t.Context(), target, nil), "second reading")
	_, err = Open(target, Options{})
	wantError(t, err, "did not finish")
}

func TestOldLogFileDoesNotOverruleCompactedState(t *testing.T) {
	s := newSummary()
	for _, it := range []item{
		{key: []byte("m"), value: mark{groups: 5}.append(nil)},
		{key: []byte("sa"), value: []byte("compacted")},
		{key: []byte("sb"), value: []byte("compacted")},
		{key: []byte("sa"), value: []byte("older"), sequence: 40, group: 4},
		{key: []byte("sb"), value: []byte("newer"), sequence: 60, group: 6},
	} {
		must(t, s.add(it))
	}
	equal(t, s.values(statePrefix), map[string][]byte{"a": []byte("compacted"), "b": []byte("newer")})
}

// FuzzScanGroups overwrites a stretch of a log file that Pebble wrote.
func FuzzScanGroups(f *testing.F) {
	var file bytes.Buffer
	var written [][]byte
	w := record.NewLogWriter(&file, 7, record.LogWriterConfig{WriteWALSyncOffsets: func() bool { return true }})
	for i, size := range []int{5, 100, 70_000, 30, 28_000, 9} {
		written = append(written, payload(i)[:size])
		_, err := w.WriteRecord(written[i])
		must(f, err)
	}
	must(f, w.Close())
	f.Add(uint32(30), []byte{1})
	f.Add(uint32(40_000), []byte{0})
	f.Fuzz(func(t *testing.T, at uint32, noise []byte) {
		scanGroup(noise, func(it item) bool {
			if len(it.key) > 0 {
				parseEntry(it.key, it.value)
			}
			return true
		})
		data := bytes.Clone(file.Bytes())
		copy(data[int(at)%len(data):], noise)
		found := 0
		must(t, scanGroups(bytes.NewReader(data), int64(len(data)), 7, func(group []byte) bool {
			found++
			equal(t, slices.ContainsFunc(written, func(w []byte) bool { return bytes.Equal(w, group) }), true)
			return true
		}))
		if len(noise) == 1 && found < len(written)-1 {
			t.Fatalf("one byte cost %d groups", len(written)-found)
		}
	})
}
