package main

import (
	"io"
	"os"

	"golang.org/x/term"
)

// style is the parameter of the escape sequence that turns it on.
type style string

const (
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// screen is what an output can show. A pipe, a file and a dumb terminal have the zero value.
type screen struct {
	width  int
	colour bool
}

func screenOf(out io.Writer) screen {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return screen{}
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return screen{}
	}
	if width <= 0 {
		width = 80 // A terminal that was never told its size.
	}
	return screen{width: width, colour: os.Getenv("NO_COLOR") == ""}
}

func (s screen) paint(with style, text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[" + string(with) + "m" + text + "\x1b[0m"
}

// verdictStyle is the colour of a table's state, or of a finding's status.
func verdictStyle(verdict string) style {
	switch verdict {
	case "ok":
		return green
	case "parked", "problem":
		return red
	}
	return yellow
}
