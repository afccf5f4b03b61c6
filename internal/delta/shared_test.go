package delta

import (
	"encoding/json"
	"io/fs"
	"testing"
)

func (l *lake) openShared() *Table {
	l.t.Helper()
	table, err := OpenWith(l.t.Context(), l, testDir, Options{Shared: true})
	must(l.t, err)
	return table
}

func TestASharedTableFarBehindStartsFromTheCheckpoint(t *testing.T) {
	l := newLake(t)
	busy := l.grow(l.open(), 1)
	idle := l.openShared()
	l.grow(busy, behindMax+10)
	l.checkpoint(behindMax + 5)
	reads := 0
	l.onGet = func(string) error { reads++; return nil }
	must(t, idle.Refresh(t.Context()))
	if idle.Version() != busy.Version() || reads > 20 {
		t.Errorf("it came to version %d in %d reads", idle.Version(), reads)
	}
}

func TestASharedTableKnowsItsOwnCommitAmongTheWinners(t *testing.T) {
	l := newLake(t)
	table := l.grow(l.openShared(), 1)
	// A store's client has repeated the put, unseen.
	l.onPut = func(_ string, put func() error) error {
		must(t, put())
		return fs.ErrExist
	}
	l.grow(table, 1)
	equal(t, "version", l.open().Version(), 1)
}

func TestAMissedCheckpointIsMadeUpFor(t *testing.T) {
	l := newLake(t)
	table := l.grow(l.openShared(), 1)
	var due []int64
	for table.Version() < 215 {
		if table.Version()%100 == 99 {
			l.grow(l.open(), 1)
			must(t, table.Refresh(t.Context()))
		}
		if l.grow(table, 1); table.CheckpointDue() {
			due = append(due, table.Version())
		}
	}
	equal(t, "checkpoints", due, []int64{210})
}

func TestExtends(t *testing.T) {
	long, text := &Type{Kind: Long}, &Type{Kind: String}
	a, b := nullable("a", long), nullable("b", text)
	keyed := a
	keyed.Metadata = map[string]json.RawMessage{"lakeward.name": []byte(`"A a"`)}
	base := structOf(a, nullable("list", arrayOf(structOf(a))))
	for _, c := range []struct {
		schema *Type
		want   bool
	}{
		{structOf(a, b, nullable("list", arrayOf(structOf(a, b)))), true},
		{structOf(a), false},
		{structOf(keyed, base.Fields[1]), false},
		{structOf(a, nullable("list", arrayOf(structOf(nullable("a", text))))), false},
		{structOf(a, base.Fields[1], Field{Name: "required", Type: long}), false},
		{nil, false},
	} {
		equal(t, c.schema.String(), c.schema.Extends(base), c.want)
	}
}
