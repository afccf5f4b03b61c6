package main

import (
	"strings"
	"testing"
)

func TestCellsCannotSteerTheTerminalOrTheLayout(t *testing.T) {
	var out strings.Builder
	if err := printColumns(&out, [][]string{{"a\x1b[2J\tb\n", "\u202eé\x9b"}}); err != nil {
		t.Fatal(err)
	}
	if want := `a\u001b[2J\u0009b\u000a  \u202e` + "é\ufffd\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
