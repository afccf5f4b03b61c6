package main

import (
	"strings"
	"testing"

	"lakeward/internal/importer"
)

func TestImportShowsProgressOnlyOnATerminal(t *testing.T) {
	for width, want := range map[int]string{
		0:  "note \\u001b\n",
		49: eraseLine + "[#####---------------]  25% 1,000 records copied" + eraseLine + "note \\u001b\n" + eraseLine + "4,000 records copied, caught up" + eraseLine,
	} {
		var out strings.Builder
		d := &importDisplay{progress: &progress{out: &out, width: width}}
		d.copied(importer.Progress{Records: 1000, OffsetsCopied: 1000, OffsetsToCopy: 3000})
		d.notice("note \x1b")
		d.copied(importer.Progress{Records: 4000, OffsetsCopied: 4000})
		if d.end(); out.String() != want {
			t.Errorf("width %d: got %q, want %q", width, out.String(), want)
		}
	}
}

func TestCountsThatDifferAreAProblemInJSONToo(t *testing.T) {
	var out strings.Builder
	cmd := newImportCommand()
	cmd.SetOut(&out)
	if err := cmd.ParseFlags([]string{"--json"}); err != nil {
		t.Fatal(err)
	}
	err := printComparisons(cmd, []importer.Comparison{{Topic: "t", Partition: 1, From: 2, To: 9, Source: 7, Stored: 5}}, true)
	const want = `{"topic":"t","partition":1,"from_offset":2,"to_offset":9,"source_records":7,"stored_records":5,"removed_records":0,"differs":true}` + "\n"
	if got := out.String(); got != want || err == nil || reportFailure(&out, err) != 5 {
		t.Errorf("got %s%v", got, err)
	}
}
