package wal

import (
	"errors"

	"lakeward/wal/internal/bulk"
)

const slabBytes = 1 << 20

// Loan reads entries whose data is needed beyond their visit. Large, fresh ones
// are lent out of the log's own memory, and the others are copied. The zero value
// is ready. It is for one goroutine at a time, and reuses its memory.
type Loan struct {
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
	for ; loan.filling < len(loan.slabs); loan.filling++ {
		if slab := loan.slabs[loan.filling]; len(data) <= cap(slab)-len(slab) {
			break
		} else if len(slab) == 0 {
			loan.slabs[loan.filling] = make([]byte, 0, slabSize(data))
			break
		}
	}
	if loan.filling == len(loan.slabs) {
		loan.slabs = append(loan.slabs, make([]byte, 0, slabSize(data)))
	}
	slab := append(loan.slabs[loan.filling], data...)
	loan.slabs[loan.filling] = slab
	return slab[len(slab)-len(data) : len(slab) : len(slab)]
}

// slabSize leaves room for more of the same, so that little is wasted at a slab's end.
func slabSize(data []byte) int { return max(slabBytes, min(4*len(data), 4*slabBytes), len(data)) }

// Return ends the validity of all that was kept. It must follow any Keep.
func (loan *Loan) Return() {
	loan.reader.Release()
	for i, slab := range loan.slabs {
		if loan.slabs[i] = slab[:0]; cap(slab) > 4*slabBytes {
			loan.slabs[i] = nil
		}
	}
	loan.filling = 0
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
	for {
		value, err := l.readBulk(loan, e.address, loan.key)
		if err == nil {
			e.Data = value[entryHeaderBytes:]
			return nil
		}
		// It may have been moved since the iterator was opened.
		current, closer, getErr := l.db.Get(loan.key)
		if getErr != nil {
			return err
		}
		moved, decodeErr := decodeEntry(loan.key, current)
		if errors.Join(decodeErr, closer.Close()) != nil || !moved.inBulk() || moved.address == e.address {
			return err
		}
		e.address = moved.address
		loan.reader.Rest()
	}
}
