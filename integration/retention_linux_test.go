//go:build interop

package integration

import (
	"path/filepath"
	"testing"
	"time"
)

func TestInteropRetainedRecordsGiveWayOnASmallDisk(t *testing.T) {
	t.Parallel()
	if !ownMounts(t) {
		return
	}
	const diskMiB, rowsPerRound = 96, 250
	dir := t.TempDir()
	small := filepath.Join(dir, "small")
	mountSmallDisk(t, small, diskMiB)
	s := serve(t, dir, "--data", filepath.Join(small, "data"), "--memory=128MiB", "--commit-interval=20ms", "--retention-bytes=-1")
	s.produce("quiet", `{"n":1}`)
	// A row has about a KB. Each step waits for its commit, so that the backlog never fills the disk.
	tr := newTraffic(t)
	for tr.rows("events") < 1200*diskMiB {
		tr.start(s, events(rowsPerRound), 32, 5*time.Millisecond, "events")
		tr.wait()
		s.awaitDrained()
	}
	given, retained := s.metric(`lakeward_wal_retention_given_way_bytes_total{reason="disk_space"}`), s.metric(`lakeward_wal_retained_bytes{table="events"}`)
	if refused := tr.refused(""); refused > 0 || given == 0 {
		t.Errorf("%d batches were refused; %v bytes gave way, and %v are retained", refused, given, retained)
	}
	tr.conclude(s)
}
