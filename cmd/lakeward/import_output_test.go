package main

import (
	"strings"
	"testing"

	"lakeward/internal/importer"
)

func TestImportProgressIsInPlaceOnlyOnATerminal(t *testing.T) {
	for width, want := range map[int]string{
		0:  "1,000 records copied (25%), 3,000 offsets to go\nnote \\u001b\n4,000 records copied, caught up\n",
		21: eraseLine + "1,000 records copied" + eraseLine + "note \\u001b\n" + eraseLine + "4,000 records copied" + eraseLine,
	} {
		var out strings.Builder
		d := newImportDisplay(&out)
		d.width, d.interval = width, 0
		d.progress(importer.Progress{Records: 1000, OffsetsCopied: 1000, OffsetsToCopy: 3000})
		d.notice("note \x1b")
		d.progress(importer.Progress{Records: 4000, OffsetsCopied: 4000})
		d.progress(importer.Progress{Records: 4000, OffsetsCopied: 4000})
		if d.end(); out.String() != want {
			t.Errorf("width %d: got %q, want %q", width, out.String(), want)
		}
	}
}
