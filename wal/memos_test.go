package wal

import "testing"

func TestMemosSurviveSalvageUntilTheyAreDropped(t *testing.T) {
	dir, _ := twentyEntries(t, 0)
	in, err := Inspect(t.Context(), dir, acceptAll)
	must(t, err)
	defer func() { must(t, in.Close()) }()
	target := t.TempDir()
	must(t, in.Salvage(t.Context(), target, nil))
	l, err := Open(target, Options{MemoryBytes: 1})
	must(t, err)
	defer func() { must(t, l.Close()) }()
	commit(t, l, func(tx *Tx) { tx.DropMemos([]byte{5}) })
	for i := range byte(21) {
		memo, err := l.Memo([]byte{i})
		must(t, err)
		equal(t, string(memo) == "memo", i >= 5 && i < 20)
	}
	equal(t, len(readAll(t, l, "a", 2)), 19)
}
