package wal

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// SetMemo stores a memo: state that is too plentiful to be loaded. Memos lie in
// files of their own, are looked up one at a time, and are never changed.
func (tx *Tx) SetMemo(key, value []byte) {
	tx.scratch = append(append(tx.scratch[:0], memoPrefix), key...)
	tx.log.check(tx.log.group().batch.Set(tx.scratch, value, nil))
}

// DropMemos removes the memos whose keys sort before the given one.
func (tx *Tx) DropMemos(before []byte) {
	tx.log.check(tx.log.group().batch.DeleteRange([]byte{memoPrefix}, append([]byte{memoPrefix}, before...), nil))
}

// Memo returns a copy of a memo's value, or nil. It may read the disk. A memo
// whose append is not yet durable may or may not be found.
func (l *Log) Memo(key []byte) ([]byte, error) {
	if err := l.enter(); err != nil {
		return nil, err
	}
	defer l.users.Done()
	value, closer, err := l.db.Get(append([]byte{memoPrefix}, key...))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the WAL in %q: %w", l.dir, err)
	}
	return append([]byte{}, value...), closer.Close()
}

// measureMemos notes how much of the tables is memos, which are neither backlog nor garbage.
func (l *Log) measureMemos() {
	if sizeBytes, err := l.db.EstimateDiskUsage([]byte{memoPrefix}, []byte{memoPrefix + 1}); err == nil {
		l.memoBytes.Store(int64(sizeBytes))
	}
}
