package main

import (
	"testing"
	"time"

	"lakeward/internal/repair"
)

func TestARepairsProgress(t *testing.T) {
	const want = "[##########----------]  50% rewriting, 1.0 KiB of 2.0 KiB"
	if got := describeRepair(repair.Progress{Step: "rewriting", DoneBytes: 1024, TotalBytes: 2048}); got != want {
		t.Errorf("got %q", got)
	}
}

func TestMomentsAsPeopleTypeThem(t *testing.T) {
	want := time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"2026-01-31", " 2026-01-31t00:00:00z\r\n", "2026-01-31 02:00:00.000+02", "2026-01-31T01:00+01:00", "2H", "2 hours ago"} {
		if got, err := parseMoment("--since", text, want.Add(2*time.Hour)); err != nil || !got.Equal(want) {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
}
