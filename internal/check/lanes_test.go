package check

import (
	"os"
	"path/filepath"
	"testing"

	"lakeward/internal/cluster/lane"
	"lakeward/internal/store/lakes"
	"lakeward/wal"
)

func TestADirectoryWithLakeDurability(t *testing.T) {
	c := newConfig(t)
	lanes := func(report func(Finding)) { Lanes(t.Context(), c, report) }
	wantReport(t, `^$`, lanes)

	lake, options := lakes.Open(c.Defaults.Lake), lane.Options{WAL: wal.Options{MemoryBytes: 3 << 20}}
	d, err := lane.OpenDirectory(t.Context(), lake, c.Data, options)
	must(t, err)
	defer func() { must(t, d.Close()) }()
	l, err := lane.Claim(t.Context(), lake, 0, d.Path(0), options)
	must(t, err)
	defer func() { _ = l.Close() }()
	wantReport(t, `^ok .*whole; nothing is pending\n$`, lanes)
	must(t, l.Log().Append(func(tx *wal.Tx) { tx.Add("orders", 1, make([]byte, 100)) }).Wait(t.Context()))

	wantReport(t, `^ok it was last used with --durability lake`, func(report func(Finding)) { WAL(t.Context(), c, "", report) })
	wantReport(t, `^problem .*nothing to salvage`, func(report func(Finding)) { WAL(t.Context(), c, t.TempDir(), report) })
	wantReport(t, `^note .*100 B pending, which a server with disk durability does not commit`, lanes)
	c.Cluster.InLake = true
	wantReport(t, `^ok .*100 B pending\n$`, lanes)

	must(t, os.Truncate(filepath.Join(c.Defaults.Lake, "_lakeward/wal/0/000000000001/000000000001"), 100))
	wantReport(t, `^problem .*000000000001: the lane is damaged: it fails its checksum`, lanes)
}
