package repair

import (
	"errors"
	"fmt"
	"time"
)

// ChangesMax bounds the columns of one request.
const ChangesMax = 2000

// Request says what to repair. The zero value folds rescued values back in.
type Request struct {
	// Changes give columns new types first.
	Changes []Change `json:"changes,omitempty"`
	// Rejected sends rejected records through again, and does nothing else.
	Rejected bool `json:"rejected,omitempty"`
	Period
	DryRun bool `json:"dry_run,omitempty"`
}

// Change is a column, as ColumnName writes it, and the name of its new type.
type Change struct {
	Column string `json:"column"`
	Type   string `json:"type"`
}

// Period is the rows with Since <= _meta.ingested_at < Until. A zero time is no bound.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Bounded reports whether the period leaves out anything.
func (p Period) Bounded() bool { return !p.Since.IsZero() || !p.Until.IsZero() }

// Contains takes a time in microseconds since 1970.
func (p Period) Contains(micros int64) bool {
	at := time.UnixMicro(micros)
	return (p.Since.IsZero() || !at.Before(p.Since)) && (p.Until.IsZero() || at.Before(p.Until))
}

// Check refuses a request that contradicts itself.
func (r Request) Check() error {
	switch {
	case r.Rejected && len(r.Changes) > 0:
		return errors.New("a repair changes types or sends rejected records again, not both; change the types first")
	case len(r.Changes) > ChangesMax:
		return fmt.Errorf("a repair changes at most %d columns; name fewer", ChangesMax)
	case !r.Since.IsZero() && !r.Until.IsZero() && !r.Since.Before(r.Until):
		return errors.New("the period is empty; --since must be before --until")
	}
	return nil
}

// Progress is how far one step of a repair has come, in bytes of the table's files.
type Progress struct {
	Step       string `json:"step"`
	DoneBytes  int64  `json:"done_bytes"`
	TotalBytes int64  `json:"total_bytes"`
}

// Report is what a repair did, or in a dry run would do.
type Report struct {
	// Changed are the columns that got another type, and Added the new ones.
	Changed []Change `json:"changed,omitempty"`
	Added   []Change `json:"added,omitempty"`
	// Files counts the rewritten files.
	Files int64 `json:"files"`
	// Folded counts the values that left _rescued for a column, and Displaced the stored
	// ones that went the other way.
	Folded    int64 `json:"folded"`
	Displaced int64 `json:"displaced"`
	// Resent counts the rejected records that became rows.
	Resent int64 `json:"resent"`
	// Left is what is still rescued, by column, or still rejected, by reason.
	Left Leftovers `json:"left,omitempty"`
}

// Leftover counts values or records that have one cause.
type Leftover struct {
	Name    string `json:"name"`
	Count   int64  `json:"count"`
	Example string `json:"example,omitempty"`
}

// Leftovers has at most leftoversMax names, and then Others.
type Leftovers []Leftover

const leftoversMax = 50

// Others stands for the names that a list has no room for.
const Others = "(others)"

// Add counts under a name, and keeps the start of the first example.
func (l *Leftovers) Add(name string, count int64, example []byte) {
	for i := range *l {
		if known := &(*l)[i]; known.Name == name || i == leftoversMax {
			known.Count += count
			return
		}
	}
	if len(*l) == leftoversMax {
		name = Others
	}
	*l = append(*l, Leftover{name, count, fmt.Sprintf("%.200s", example)})
}

// Merge adds all of another list.
func (l *Leftovers) Merge(more Leftovers) {
	for _, m := range more {
		l.Add(m.Name, m.Count, []byte(m.Example))
	}
}

// Notice tells of a column whose values are being rescued.
type Notice struct {
	Column string `json:"column"`
	// Type is the column's, and Wants one that would hold the values too.
	Type   string `json:"type"`
	Wants  string `json:"wants"`
	Values int64  `json:"values"`
	// Command mends it.
	Command string `json:"command,omitempty"`
}

// ErrRefused is matched by the error of a request that changed nothing, and would fail again.
var ErrRefused = errors.New("the repair was refused")

type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }

// Refuse marks an error as ErrRefused.
func Refuse(err error) error { return refusal{err} }
