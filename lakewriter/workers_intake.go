package lakewriter

import (
	"fmt"

	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/decode"
	"lakeward/wal"
)

// intake is the entries of one chunk, from their reading until they are decoded.
type intake struct {
	chunkBytes int64
	loan       wal.Loan
	entries    []wal.Entry
	sizeBytes  int64
	behind     wal.Cursor // of the last entry
}

func (in *intake) release() {
	in.loan.Return()
	clear(in.entries)
	in.entries, in.sizeBytes = in.entries[:0], 0
}

// read borrows entries from the WAL until they weigh a chunk, or one that ends a
// transaction or is outside any has reached the pass's stop. It returns their weight.
func (in *intake) read(p *pass, limit int64) (weightBytes int64, err error) {
	in.loan.AheadBytes = int64(float64(in.chunkBytes) / max(p.pace.weightPerByte, 1))
	var parseErr error
	err = in.loan.ReadAt(p.log, p.name, p.next, limit, func(e wal.Entry, behind wal.Cursor) bool {
		var parsed entry.Entry
		if parsed, parseErr = entry.Parse(e.Data); parseErr != nil {
			parseErr = damaged(e, parseErr)
			return false
		}
		weight := int64(max(parsed.InflatedBytes, len(e.Data)) + e.Count*decode.RowWeightBytes)
		if len(in.entries) > 0 && weightBytes+weight > in.chunkBytes {
			return false
		}
		weightBytes += weight
		e.Data = in.loan.Keep(e.Data)
		in.entries, in.sizeBytes = append(in.entries, e), in.sizeBytes+int64(len(e.Data))
		in.behind = behind
		return behind.Offset < p.stop || behind.Held > 0
	})
	switch {
	case err != nil:
		return 0, err
	case len(in.entries) == 0 && parseErr != nil:
		return 0, parseErr
	case len(in.entries) == 0:
		return 0, fmt.Errorf("the WAL has no entry at offset %d", p.next.Offset)
	}
	return weightBytes, nil
}
