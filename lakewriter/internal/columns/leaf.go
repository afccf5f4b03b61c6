package columns

import "lakeward/internal/delta"

// Storage says which of a leaf's slices holds its values.
type Storage uint8

const (
	// Ints holds booleans (0 or 1), integers, dates in days, timestamps in
	// microseconds, and unscaled decimals of up to IntDecimalDigitsMax digits.
	Ints Storage = iota
	// Floats holds doubles, and floats that are already rounded to 32 bits.
	Floats
	// Bytes holds strings, binaries and wider decimals, which take
	// WideDecimalBytes each, unscaled, in big-endian two's complement.
	Bytes
)

// The two forms of a decimal.
const (
	IntDecimalDigitsMax = 18
	WideDecimalBytes    = 16
)

// Leaf is one primitive column. It has one slot in Def for each value, null
// and empty list; only slots at MaxDef have a value.
type Leaf struct {
	// The fields that most values touch come first, to share a cache line.
	MaxDef, MaxRep uint8
	Storage        Storage
	Def            []uint8

	Floats []float64
	Ints   []int64
	// Value i is Data[Ends[i-1]:Ends[i]].
	Data []byte
	Ends []uint32

	// Repeats is empty unless the leaf is filled by Repeat. Then stored value i
	// stands for Repeats[i] values in a row.
	Repeats []int32

	// Rep is as long as Def if MaxRep is above 0, and empty otherwise.
	Rep []uint8

	Type *delta.Type
	// Path is the column's path in Parquet, with "list", "element" and so on.
	Path []string

	// rows counts the zeros in Rep.
	rows int
}

func storageOf(t *delta.Type) Storage {
	switch {
	case t.Kind == delta.Float, t.Kind == delta.Double:
		return Floats
	case t.Kind == delta.String, t.Kind == delta.Binary, t.Kind == delta.Variant,
		t.Kind == delta.Decimal && t.Precision > IntDecimalDigitsMax:
		return Bytes
	default:
		return Ints
	}
}

// Slot adds a slot. At MaxDef the caller adds its value too.
func (l *Leaf) Slot(def, rep uint8) {
	l.Def = append(l.Def, def)
	if l.MaxRep > 0 {
		l.Rep = append(l.Rep, rep)
		if rep == 0 {
			l.rows++
		}
	}
}

// AddInt adds a value to a leaf of Ints.
func (l *Leaf) AddInt(v int64, rep uint8) {
	l.Ints = append(l.Ints, v)
	l.Slot(l.MaxDef, rep)
}

// AddFloat adds a value to a leaf of Floats.
func (l *Leaf) AddFloat(v float64, rep uint8) {
	l.Floats = append(l.Floats, v)
	l.Slot(l.MaxDef, rep)
}

// AddBytes adds a value to a leaf of Bytes.
func (l *Leaf) AddBytes(v []byte, rep uint8) {
	l.Data = append(l.Data, v...)
	l.EndBytes(rep)
}

// EndBytes makes a value of what was appended to Data since the last value.
func (l *Leaf) EndBytes(rep uint8) {
	l.Ends = append(l.Ends, uint32(len(l.Data)))
	l.Slot(l.MaxDef, rep)
}

// Repeat makes the value just added stand for count rows. The leaf must be
// outside any list, and all its values must be added this way.
func (l *Leaf) Repeat(count int) {
	l.Repeats = append(l.Repeats, int32(count))
	l.Fill(l.MaxDef, count-1)
}

// Fill adds count slots at one level to Def, which is all that a leaf outside any list needs.
func (l *Leaf) Fill(def uint8, count int) {
	start := len(l.Def)
	l.Def = append(l.Def, make([]uint8, count)...)
	if added := l.Def[start:]; count > 0 && def > 0 {
		added[0] = def
		for done := 1; done < count; {
			done += copy(added[done:], added[:done])
		}
	}
}

// Pad adds slots at one level, each a row, until the leaf has so many rows. It adds no values.
func (l *Leaf) Pad(def uint8, rows int) {
	if l.MaxRep == 0 {
		l.Fill(def, rows-len(l.Def))
		return
	}
	l.Fill(def, rows-l.rows)
	l.Rep, l.rows = append(l.Rep, make([]uint8, rows-l.rows)...), rows
}

// TrimData drops what was appended to Data since the last value.
func (l *Leaf) TrimData() {
	end := uint32(0)
	if len(l.Ends) > 0 {
		end = l.Ends[len(l.Ends)-1]
	}
	l.Data = l.Data[:end]
}

// Value returns stored value i of a leaf of Bytes.
func (l *Leaf) Value(i int) []byte {
	if i == 0 {
		return l.Data[:l.Ends[0]]
	}
	return l.Data[l.Ends[i-1]:l.Ends[i]]
}

// truncate drops everything after the given number of rows, which must not cut
// into repeated values.
func (l *Leaf) truncate(rows int) {
	keep := min(rows, len(l.Def))
	if l.MaxRep > 0 {
		for keep = len(l.Rep); l.rows > rows; {
			keep--
			if l.Rep[keep] == 0 {
				l.rows--
			}
		}
		l.Rep = l.Rep[:keep]
	}
	values := 0
	for _, def := range l.Def[keep:] {
		if def == l.MaxDef {
			values++
		}
	}
	l.Def = l.Def[:keep]
	switch l.Storage {
	case Ints:
		l.Ints = l.Ints[:len(l.Ints)-values]
	case Floats:
		l.Floats = l.Floats[:len(l.Floats)-values]
	case Bytes:
		l.Ends = l.Ends[:len(l.Ends)-values]
		l.TrimData()
	}
}

func (l *Leaf) reset() {
	l.Def, l.Rep, l.Repeats = l.Def[:0], l.Rep[:0], l.Repeats[:0]
	l.Ints, l.Floats, l.Data, l.Ends = l.Ints[:0], l.Floats[:0], l.Data[:0], l.Ends[:0]
	l.rows = 0
}
