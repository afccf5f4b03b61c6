package wal

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"lakeward/wal/internal/bulk"
)

const (
	// slabBytes is large beside an entry that is stored in Pebble.
	slabBytes     = 1 << 20
	aheadBytesMin = 1 << 20
)

// Loan reads entries whose data is needed beyond their visit. Large ones are
// mostly lent out of the log's own memory, and the rest are copied. The zero value
// is ready. It is for one goroutine at a time, and reuses its memory.
type Loan struct {
	// AheadBytes is about how much a ReadAt will visit. What of that is not in
	// memory is read from the disk at once.
	AheadBytes int64

	reader bulk.Reader
	key    []byte
	// inBulk says that the entry being visited came through reader.
	inBulk bool
	// The slabs below filling are full.
	slabs   [][]byte
	filling int
}

// Keep takes the data of the entry that is being visited, and returns it in a form
// that is valid until Return.
func (loan *Loan) Keep(data []byte) []byte {
	if loan.inBulk && loan.reader.Keep() {
		return data
	}
	if len(data) > slabBytes/4 {
		return bytes.Clone(data)
	}
	if loan.filling < len(loan.slabs) && len(loan.slabs[loan.filling])+len(data) > slabBytes {
		loan.filling++
	}
	if loan.filling == len(loan.slabs) {
		loan.slabs = append(loan.slabs, make([]byte, 0, slabBytes))
	}
	loan.slabs[loan.filling] = append(loan.slabs[loan.filling], data...)
	slab := loan.slabs[loan.filling]
	return slab[len(slab)-len(data) : len(slab) : len(slab)]
}

// Return ends the validity of all that was kept. It must follow any Keep.
func (loan *Loan) Return() {
	loan.reader.Release()
	for i, slab := range loan.slabs {
		loan.slabs[i] = slab[:0]
	}
	loan.filling = 0
}

// fetch makes sure that the entry under an iterator is in memory, and with it those
// that follow up to the loan's AheadBytes, of which the visit has had visitedBytes.
func (l *Log) fetch(loan *Loan, iter *pebble.Iterator, e *stored, visitedBytes int64) {
	if loan.reader.Has(l.bulk, e.address) {
		return
	}
	records := []bulk.Address{e.address}
	// An error here is met again when its entry's turn comes.
	if ahead, err := iter.Clone(pebble.CloneOptions{}); err == nil {
		wantedBytes := max(loan.AheadBytes-visitedBytes, aheadBytesMin) - e.sizeBytes()
		for ahead.SeekGE(iter.Key()); wantedBytes > 0 && ahead.Next(); {
			next, err := storedAt(ahead)
			// The fetch for a release's hold would drop what was read beyond it.
			if err != nil || next.released.entries > 0 || next.inBulk() && loan.reader.Has(l.bulk, next.address) {
				break
			}
			if wantedBytes -= max(next.sizeBytes(), entryHeaderBytes); next.inBulk() {
				records = append(records, next.address)
			}
		}
		_ = ahead.Close()
	}
	loan.reader.Fetch(l.bulk, records)
}

// readBulk stops the log on damage, as Pebble does: such a disk must not be given more.
func (l *Log) readBulk(loan *Loan, a bulk.Address, key []byte) ([]byte, error) {
	value, err := loan.reader.Read(l.bulk, a, key)
	if errors.Is(err, bulk.ErrDamaged) {
		l.failure.set(err)
	}
	return value, err
}

// resolve reads the data of an entry that is in a bulk file.
func (l *Log) resolve(e *stored, name string, loan *Loan) error {
	loan.key = appendEntryKey(loan.key[:0], name, e.Offset+int64(e.Count)-1)
	value, err := l.readMoved(e, loan.key, loan)
	if err == nil {
		e.Data = value[entryHeaderBytes:]
	}
	return err
}

// readMoved is readBulk for an entry that may have been moved since its iterator was opened.
func (l *Log) readMoved(e *stored, key []byte, loan *Loan) ([]byte, error) {
	for {
		value, err := l.readBulk(loan, e.address, key)
		if err == nil {
			return value, nil
		}
		current, closer, getErr := l.db.Get(key)
		if getErr != nil {
			return nil, err
		}
		moved, decodeErr := decodeEntry(key, current)
		if errors.Join(decodeErr, closer.Close()) != nil || !moved.inBulk() || moved.address == e.address {
			return nil, err
		}
		e.address = moved.address
	}
}
