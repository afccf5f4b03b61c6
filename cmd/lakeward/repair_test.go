package main

import (
	"strings"
	"testing"
	"time"

	"lakeward/internal/repair"
)

func TestTheProgressBarIsInPlaceOnlyOnATerminal(t *testing.T) {
	const line = "[##########          ]  50% rewriting, 1.0 KiB of 2.0 KiB"
	for width, want := range map[int]string{0: line + "\n", 80: eraseLine + line + eraseLine} {
		var out strings.Builder
		bar := newProgressBar(&out)
		bar.width, bar.interval = width, 0
		bar.show(repair.Progress{Step: "rewriting", DoneBytes: 1024, TotalBytes: 2048})
		if bar.end(); out.String() != want {
			t.Errorf("at width %d: %q", width, &out)
		}
	}
}

func TestMomentsAsPeopleTypeThem(t *testing.T) {
	want := time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"2026-01-31", " 2026-01-31t00:00:00z\r\n", "2026-01-31 02:00:00.000+02", "2026-01-31T01:00+01:00", "2H"} {
		if got, err := parseMoment("--since", text, want.Add(2*time.Hour)); err != nil || !got.Equal(want) {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
}
