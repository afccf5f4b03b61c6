package decode

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/jsonscan"
)

// sheet reads JSON records into strips. readMembers takes the usual members. Any other is lent
// to the general path, and a record with a fault is read again by that alone, so the sheet judges nothing.
type sheet struct {
	// fields has the root first, and each field before those inside it.
	fields []field
	byNode map[*node]*field
	// direct are the fields whose leaves are filled row by row, required those that
	// take no null, and times those whose text is converted at the end of a row.
	direct, required, times []*field
	// leaves counts those that are filled from cells.
	leaves int

	// row is the current record's in the strips.
	row int
	// The next rest records are not tried. penalty grows while records are given up.
	rest, penalty int

	progress
	// text is a copy of the record, followed by zeros.
	text []byte
}

// op is the kind of value that readMembers takes for a field.
type op uint8

const (
	opNumber op = iota
	opString
	opBoolean
	opStruct
	// opList is followed by the field of its element.
	opList
	opNone
)

// keyBytesMax is the longest key that readMembers finds, with its quotes and colon.
const keyBytesMax = 32

// field is a node outside any list. Fields name each other by their distance in bytes
// from the root, as assembly may not write pointers.
type field struct {
	// The first cache line has all that a number needs, the strip's bits included.
	key [keyBytesMax]byte
	// keyBits has a bit for each of the key's bytes.
	keyBits uint32
	// next is the field that came after this one the last time.
	next uint32
	// keyAt is the key's position in the current record.
	keyAt    uint32
	op       op
	keyBytes uint8
	// shortBytes is the length up to which any number fits. whole is all ones if it may have no point.
	shortBytes, whole uint8

	// Seen has the rows that had the key.
	columns.Strip

	// data is where strings are appended.
	data *[]byte
	// A struct's table has its fields from their keyHash>>shift on, up to a zero.
	table         *uint32
	shift, depth  uint16
	first, parent uint32
	// count is how many elements of the current row's list are in its element's cells,
	// or -1 if the general path has added them.
	count int32

	node           *node
	above, element *field
	time           []byte
}

// The layout of a field, as far as the assembler is not told it.
const (
	fieldBytes    = unsafe.Sizeof(field{})
	nextOffset    = uint32(unsafe.Offsetof(field{}.next))
	seenOffset    = unsafe.Offsetof(field{}.Strip) + unsafe.Offsetof(columns.Strip{}.Seen)
	presentOffset = unsafe.Offsetof(field{}.Strip) + unsafe.Offsetof(columns.Strip{}.Present)
	cellsOffset   = unsafe.Offsetof(field{}.Strip) + unsafe.Offsetof(columns.Strip{}.Cells)
)

const (
	// shortNumberBytes of digits are always exact in a double.
	shortNumberBytes = 15
	// stringRoom is how much readMembers wants free behind a string: a vector, and an escape at its end.
	stringRoom   = 40
	timeBytesMax = 48
)

// newSheet returns nil if readMembers would find none of the root's fields.
func newSheet(root *node) *sheet {
	if !opens(root, 0) {
		return nil
	}
	h := &sheet{fields: make([]field, 0, countFields(root)), byNode: map[*node]*field{}}
	h.add(root, nil)
	return h
}

// countFields returns a bound, so that the fields never move.
func countFields(n *node) int {
	count := 1
	if n.kind == delta.Array {
		return 2
	}
	for _, child := range n.children {
		count += countFields(child)
	}
	return count
}

func findable(n *node) bool { return n.quoted != "" && len(n.quoted) <= keyBytesMax }

func opens(n *node, depth int) bool {
	// Close to the limit, the general path does the counting.
	return n.kind == delta.Struct && depth < jsonscan.DepthMax-2 && slices.ContainsFunc(n.children, findable)
}

func (h *sheet) push(n *node) *field {
	h.fields = append(h.fields, field{node: n, op: opNone})
	return &h.fields[len(h.fields)-1]
}

// place returns the number by which other fields name f.
func (h *sheet) place(f *field) uint32 {
	// unsafe: both are elements of one slice.
	return uint32(uintptr(unsafe.Pointer(f)) - uintptr(unsafe.Pointer(&h.fields[0])))
}

func (h *sheet) fieldAt(place uint32) *field { return &h.fields[place/uint32(fieldBytes)] }

func (h *sheet) add(n *node, above *field) *field {
	f := h.push(n)
	if h.byNode[n] = f; above == nil {
		f.Strip = *columns.NewStrip(n.column)
	} else {
		above.Hold(&f.Strip, n.column)
		f.above, f.parent, f.depth = above, h.place(above), above.depth+1
		if !n.column.Nullable {
			h.required = append(h.required, f)
		}
	}
	if findable(n) {
		f.keyBytes, f.keyBits = uint8(copy(f.key[:], n.quoted)), 1<<len(n.quoted)-1
	}
	switch {
	case opens(n, int(f.depth)):
		f.op = opStruct
		var children []*field
		for _, child := range n.children {
			children = append(children, h.add(child, f))
		}
		h.index(f, children)
	case n.kind == delta.Timestamp:
		f.op, f.data, f.time = opString, &f.time, make([]byte, 0, timeBytesMax+stringRoom)
		h.times, h.leaves = append(h.times, f), h.leaves+1
	case n.leaf != nil:
		h.leaves++
		f.chooseOp()
	default:
		if h.direct = append(h.direct, f); n.kind == delta.Array {
			if element := h.push(n.children[0]); element.chooseOp() {
				f.op, f.element = opList, element
			}
		}
	}
	return f
}

// shortBytes has the length up to which every number fits a kind.
var shortBytes = map[delta.Kind]uint8{delta.Double: shortNumberBytes, delta.Long: shortNumberBytes, delta.Integer: 9, delta.Short: 4, delta.Byte: 2}

func (f *field) chooseOp() bool {
	switch kind := f.node.kind; {
	case kind == delta.String:
		f.op, f.data = opString, &f.node.leaf.Data
	case kind == delta.Boolean:
		f.op = opBoolean
	case shortBytes[kind] > 0:
		if f.op, f.shortBytes = opNumber, shortBytes[kind]; kind != delta.Double {
			f.whole = 0xff
		}
	}
	return f.op != opNone
}

// index makes a struct's table, and expects its fields in their order. A field that
// readMembers cannot find is never expected, as its empty key would match any.
func (h *sheet) index(f *field, children []*field) {
	// A sparse table makes a second probe, which the processor cannot foresee, rare.
	sizeBits := bits.Len(uint(8 * len(children)))
	table := make([]uint32, 1<<sizeBits+len(children))
	f.table, f.shift = &table[0], uint16(64-sizeBits)
	for range 2 { // The first round finds the field that the last is followed by.
		for _, child := range slices.Backward(children) {
			if child.next = f.first; child.keyBits != 0 {
				f.first = h.place(child)
			}
		}
	}
	for _, child := range children {
		if child.keyBits != 0 {
			from := table[keyHash(child.key)>>f.shift:]
			from[slices.Index(from, 0)] = h.place(child)
		}
	}
}

const keyHashFactor = 0x1e3779b97f4a7c15

// keyHash is what readMembers makes of a key's bytes up to its second quote.
func keyHash(key [keyBytesMax]byte) uint64 {
	clear(key[1+bytes.IndexByte(key[1:], '"'):])
	var sum uint64
	for i := 0; i < keyBytesMax; i += 8 {
		sum += bits.RotateLeft64(binary.LittleEndian.Uint64(key[i:]), 13*i/8)
	}
	return sum * keyHashFactor
}

func (h *sheet) heldBytes() int { return cap(h.fields)*int(fieldBytes+128) + cap(h.text) }
