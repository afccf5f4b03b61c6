package columns

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"lakeward/lakewriter/internal/prefetch"
)

// StripRows is how many rows a strip holds: one for each bit of a word.
const StripRows = 64

// Cells are integers, the bits of floats, or the ends of values that are in Data already.
type Cells [StripRows]uint64

// Strip gathers the next rows of a node outside any list.
//
// Adding a row to every leaf writes to two distant places for each column, which neither a
// cache nor its prefetcher can follow. A decoder that fills strips writes each value to a
// place that it knows beforehand, and does nothing for a null. The buffer then adds the
// rows a column at a time.
type Strip struct {
	// Present has a bit for each row with a value. The other rows' cells are ignored.
	// Seen is the decoder's own, and is cleared along with it.
	Seen, Present uint64

	// leaf is set if the cells go to it.
	leaf  *Leaf
	node  *Node
	inner []*Strip
	*top
	Cells Cells
}

// top is what the strips below one root share.
type top struct {
	buffer *Buffer
	// numbers are their leaves of Ints and Floats.
	numbers []*Leaf
}

// NewStrip returns the strip of a buffer's root, or nil if the node is not one.
func NewStrip(root *Node) *Strip {
	if root.buffer == nil {
		return nil
	}
	return &Strip{node: root, top: &top{buffer: root.buffer}}
}

// Hold makes inner the strip of a node below s. Any struct between the two is present
// wherever s is. A list's or a map's strip has only its bits.
func (s *Strip) Hold(inner *Strip, n *Node) *Strip {
	if inner.node, inner.top = n, s.top; n.Children == nil && len(n.Leaves) > 0 {
		if inner.leaf = n.Leaves[0]; inner.leaf.Storage != Bytes {
			s.numbers = append(s.numbers, inner.leaf)
		}
	}
	s.inner = append(s.inner, inner)
	return inner
}

// Rest returns a copy of a node without the leaves that strips at or below s fill.
func (s *Strip) Rest(n *Node) *Node {
	filled := map[*Leaf]bool{}
	for all := []*Strip{s}; len(all) > 0; all = append(all[1:], all[0].inner...) {
		filled[all[0].leaf] = true
	}
	rest := *n
	rest.Leaves = slices.DeleteFunc(slices.Clone(n.Leaves), func(l *Leaf) bool { return filled[l] })
	return &rest
}

// Following returns the next of the strips that were made as one slice, which there must be.
//
// Many virtual machines forbid a read to overtake a write whose address is not known yet.
// A loop that finds each strip by a pointer waits for that before it reads on.
func (s *Strip) Following() *Strip { return (*Strip)(unsafe.Add(unsafe.Pointer(s), unsafe.Sizeof(*s))) }

// Set gives a row its value.
func (s *Strip) Set(row int, cell uint64) {
	s.Cells[row&(StripRows-1)] = cell
	s.Present |= 1 << (row & (StripRows - 1))
}

// Take moves the slot that has just been added to the leaf into a row, and says whether it has a value.
// A node that is not a leaf is only marked as present.
func (s *Strip) Take(row int) bool {
	if s.leaf == nil {
		s.Present |= 1 << row
		return true
	}
	cell, present := s.leaf.takeLast()
	if present {
		s.Set(row, cell)
	}
	return present
}

// Begin returns the place of the buffer's next row in the strips below this root. Until the buffer
// is settled their leaves lack the rows before it, and nothing else may add to them.
func (s *Strip) Begin() (row int) {
	b := s.buffer
	if b.strip != s || b.Rows-b.settled == StripRows {
		b.Settle()
		b.strip, b.settled = s, b.Rows
	}
	row = b.Rows - b.settled
	// Each row fetches the memory that a few of the strips will be added to.
	for i := row; i < len(s.numbers); i += StripRows {
		l := s.numbers[i]
		if prefetch.After(l.Def, StripRows-1, 1); l.Storage == Ints {
			prefetch.After(l.Ints, 7, StripRows)
		} else {
			prefetch.After(l.Floats, 7, StripRows)
		}
	}
	return row
}

// Settle adds the counted rows that strips hold to their leaves. Of a row that is
// not counted it leaves what DropPartialRow removes.
func (b *Buffer) Settle() {
	if b.strip != nil {
		b.strip.Present = math.MaxUint64
		b.strip.settle(b.settled, b.Rows-b.settled, levels{})
		b.strip = nil
	}
}

func (s *Strip) settle(before, rows int, own levels) {
	counted := uint64(math.MaxUint64) >> (StripRows - rows)
	for _, inner := range s.inner {
		above, step := &own, inner.node.Def-s.node.Def
		if step > 1 {
			between := own.raised(s.Present, step-1)
			above, step = &between, 1
		}
		if l := inner.leaf; l != nil {
			if len(l.Def) > before {
				l.takeLast() // The decoder gave up before Take.
			}
			if rows > 0 {
				l.addLevels(above, inner.Present, step, rows)
				l.addCells(&inner.Cells, inner.Present&counted)
			}
		} else if inner.inner != nil {
			inner.settle(before, rows, above.raised(inner.Present, step))
		}
		inner.Seen, inner.Present = 0, 0
	}
}

// levels are a node's definition levels in a strip, a byte for each row.
type levels [StripRows / 8]uint64

// spread has each bit of a byte in a byte of its own.
var spread = func() (words [256]uint64) {
	for b := range words {
		for bit := range 8 {
			words[b] |= uint64(b>>bit&1) << (8 * bit)
		}
	}
	return words
}()

func (v *levels) raised(rows uint64, step uint8) (raised levels) {
	for i := range raised {
		raised[i] = v[i] + spread[byte(rows>>(8*i))]*uint64(step)
	}
	return raised
}

func (l *Leaf) addLevels(above *levels, present uint64, step uint8, rows int) {
	def := slices.Grow(l.Def, StripRows)
	added := (*[StripRows]byte)(def[len(def) : len(def)+StripRows])
	for i := uint(0); i < uint(rows+7)/8; i, present = i+1, present>>8 {
		binary.LittleEndian.PutUint64(added[8*(i%8):], above[i%8]+spread[byte(present)]*uint64(step))
	}
	l.Def = def[:len(def)+rows]
}
