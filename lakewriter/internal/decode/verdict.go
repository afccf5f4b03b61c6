package decode

import (
	"fmt"
	"strings"

	"lakeward/internal/delta"
)

// notesMax is how many of a record's rescued values its verdict names.
const notesMax = 4

// note is a rescued value. Its pointer is between two positions of the row's _rescued.
type note struct {
	from, to int
	why      string
	column   *delta.Type // if the value does not fit it
}

func (n note) String() string {
	if n.column != nil {
		return fmt.Sprintf("does not fit its column's type, %.200s", n.column)
	}
	return n.why
}

func (d *Decoder) note(n note) {
	if d.noted < notesMax {
		d.notes[d.noted] = n
	}
	d.noted++
}

// Verdict says why the last record was rejected, or what of it was rescued. It is
// empty for a clean row. A key that is about to earn a column counts as rescued.
func (d *Decoder) Verdict() string {
	if d.reason != "" || d.noted == 0 {
		return strings.ToValidUTF8(d.reason, "?")
	}
	var parts []string
	for _, n := range d.notes[:min(d.noted, notesMax)] {
		parts = append(parts, fmt.Sprintf("the value of %.200s %s", d.rescued[n.from:n.to], n))
	}
	if d.noted > notesMax {
		parts = append(parts, fmt.Sprintf("and %d more", d.noted-notesMax))
	}
	return strings.Join(parts, "; ")
}
