package partition

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// pieceBytes is where a piece ends, unless one row is larger.
const pieceBytes = 128 << 10

// Share is the rows of a buffer that belong to one partition.
type Share struct {
	Key Key
	// Refusal, if the caller sets it, keeps the rows from being packed.
	Refusal error
	// Pieces are the rows in their order, once packed, and SizeBytes their size.
	Pieces    [][]byte
	SizeBytes int
	// Apart says that the pieces share their allocation with no other share's.
	Apart bool
}

// Split is a buffer's rows by partition.
type Split struct {
	// Shares are in the order of their first rows, and Of has each row's index among them.
	Shares []Share
	Of     []int32
}

// Split calls admit for each partition that it meets, and stops if that returns false.
func (s *Scheme) Split(b *columns.Buffer, admit func(*Share) bool) (_ Split, whole bool) {
	cursors := make([]columns.Cursor, len(s.columns))
	for i, c := range s.columns {
		cursors[i].Leaf = b.Root.Children[c.index].Leaves[0]
	}
	split, known := Split{Of: make([]int32, b.Rows)}, map[Key]int32{}
	var key, previous []byte
	for row := range split.Of {
		key, previous = previous[:0], key
		for i := range cursors {
			key = appendNext(key, &cursors[i])
		}
		if row > 0 && bytes.Equal(key, previous) {
			split.Of[row] = split.Of[row-1]
			continue
		}
		index, found := known[Key(key)]
		if !found {
			share := Share{Key: Key(key)}
			if share.Refusal = s.check(share.Key); !admit(&share) {
				return Split{}, false
			}
			index, split.Shares = int32(len(split.Shares)), append(split.Shares, share)
			known[share.Key] = index
		}
		split.Of[row] = index
	}
	return split, true
}

// check refuses a partition that the log cannot name: its values are JSON strings.
func (s *Scheme) check(key Key) error {
	for i, stored := range key.parts() {
		if c := s.columns[i]; c.Type.Kind == delta.Binary && !utf8.Valid(stored) {
			return fmt.Errorf("the value of the partition column %q is not UTF-8, which Delta's log needs it to be", c.Name)
		}
	}
	return nil
}

// Pack fills in the pieces of the buffer that was split. They share one allocation, but
// for the shares that apart picks, by their index, once their sizes are known.
func (s Split) Pack(b *columns.Buffer, apart func(index int) bool) {
	sizes, totalBytes := make([]int, b.Rows), 0
	b.PackedSizes(sizes)
	for row, index := range s.Of {
		if share := &s.Shares[index]; share.Refusal == nil {
			share.SizeBytes += sizes[row]
		}
	}
	// open has each share's unfinished piece, with room for all that follows it.
	open := make([][]byte, len(s.Shares))
	for i := range s.Shares {
		share := &s.Shares[i]
		if share.Apart = share.Refusal == nil && apart(i); share.Apart {
			open[i] = make([]byte, 0, share.SizeBytes)
		} else {
			totalBytes += share.SizeBytes
		}
	}
	room := make([]byte, totalBytes)
	for i, share := range s.Shares {
		if !share.Apart {
			open[i], room = room[:0:share.SizeBytes], room[share.SizeBytes:]
		}
	}
	cursors := b.Cursors()
	for _, index := range s.Of {
		share := &s.Shares[index]
		if share.Refusal != nil {
			for i := range cursors {
				cursors[i].SkipRow()
			}
			continue
		}
		piece := columns.AppendRow(open[index], cursors)
		if len(piece) >= pieceBytes || len(piece) == cap(piece) {
			share.Pieces, piece = append(share.Pieces, piece), piece[len(piece):]
		}
		open[index] = piece
	}
}
