package main

import (
	"strings"
	"testing"
)

func TestTheBarOnATerminal(t *testing.T) {
	var out strings.Builder
	d := newSendDisplay(&out)
	d.width = 50
	d.checked("a long name\x1b.csv", 1, 4)
	d.notice("a notice")
	d.sent(1500, 3000)
	d.end()
	d.sent(3000, -1)
	want := eraseLine + `[#####---------------]  25% checking "a long name` + eraseLine + "a notice\n" +
		eraseLine + "[##########----------]  50% 1,500 of 3,000 record" + eraseLine
	if out.String() != want {
		t.Errorf("got  %q\nwant %q", out.String(), want)
	}
}
