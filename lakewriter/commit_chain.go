package lakewriter

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"lakeward/internal/delta"
)

// note is what each commit says of itself beyond its txn.
type note struct {
	// From is the offset at which the commit's range starts. The notes form a
	// chain, which shows that no commit is missing.
	From int64 `json:"from"`
	// To is where a range that was written again ends; any other ends at its txn.
	To int64 `json:"to,omitzero"`
	// Rejected is the staged file of the range's rejected records.
	Rejected *delta.File `json:"rejected,omitempty"`
}

func (n note) String() string {
	text, _ := json.Marshal(n) // strings and integers always marshal
	return string(text)
}

// againSource is the application id of ranges that are written again behind
// later ones. Its txn counts them, so that each lands once.
func againSource(source string) string { return "again/" + source }

// link is one of our commits.
type link struct {
	note
	version              int64
	again                bool
	lateRows, futureRows int64
}

// chain is what a stretch of the table's log says of a source.
type chain struct {
	// links are in the order of their offsets. The first whole of them follow the
	// confirmed offset without a gap, up to reached.
	links   []link
	whole   int
	reached int64
	// lastMissing is the newest version that the log no longer has, or -1.
	lastMissing int64
}

func (t *table) readChain(ctx context.Context, p progress, firstVersion, lastVersion int64) (chain, error) {
	c := chain{reached: p.Offset, lastMissing: -1}
	err := delta.ScanCommits(ctx, t.store, t.name, firstVersion, lastVersion, func(version int64, commit *delta.CommitRecord) {
		if commit == nil {
			c.lastMissing = version
			return
		}
		for _, source := range []string{p.Source, againSource(p.Source)} {
			l := link{version: version, again: source != p.Source, lateRows: commit.LateRows, futureRows: commit.FutureRows}
			txn, ours := commit.Txns[source]
			if !ours || json.Unmarshal([]byte(commit.Notes[source]), &l.note) != nil {
				continue
			}
			if !l.again {
				l.To = txn
			}
			if l.To > p.Offset {
				c.links = append(c.links, l)
			}
		}
	})
	slices.SortStableFunc(c.links, func(a, b link) int { return cmp.Compare(a.From, b.From) })
	for ; c.whole < len(c.links) && c.links[c.whole].From == c.reached; c.whole++ {
		c.reached = c.links[c.whole].To
	}
	return c, err
}

// cleanedAfter reports whether clean-up may have taken a commit that followed the links.
func (c chain) cleanedAfter(links []link) bool {
	return c.lastMissing >= 0 && !slices.ContainsFunc(links, func(l link) bool { return !l.again && l.version > c.lastMissing })
}

// span is a stretch of offsets.
type span struct{ from, to int64 }

// overwritten returns the first range whose commit is gone although its version
// is not, and that the txn has passed over. It is nil if there is none.
func (c chain) overwritten() *span {
	if c.whole == len(c.links) || c.links[c.whole].From < c.reached || c.cleanedAfter(c.links[:c.whole]) {
		return nil
	}
	return &span{c.reached, c.links[c.whole].From}
}
