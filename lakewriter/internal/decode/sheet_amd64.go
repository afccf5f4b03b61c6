package decode

import (
	"math"

	"golang.org/x/sys/cpu"

	"lakeward/lakewriter/internal/columns"
)

// Without these the general path reads every record.
var readsMembers = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// readMembers reads members into one row of the cells, until the root ends or it meets one
// that it does not take. text is a padded copy of source, which is not read: what lies
// ahead bytes further on is fetched into the cache.
//
// It is in assembly for the vectors, which find a token's end and convert its digits
// without a branch, and because its state just fits the registers.
//
//go:noescape
func readMembers(c *progress, from stage, root *field, row int, text, source *byte, ahead int) stage

// A field takes an odd number of cache lines, which spreads the fields over all of a cache's sets, or this does not compile.
var _ = [1]struct{}{}[fieldBytes%128-64]

const listCellBytes = 8 * columns.StripRows //nolint:unused // readMembers uses it

// numberShape is how to convert the short numbers that have one length, place of the point and sign.
type numberShape struct {
	// digits picks them, and moves the last to the vector's end.
	digits [16]byte
	// least is what they come to at least, unless they start with a zero that JSON forbids.
	// No digits reach that of a shape which is not a number's.
	least   uint64
	divisor float64
}

// A number without a point has it at its length.
var numberShapes [shortNumberBytes + 1][shortNumberBytes + 1][2]numberShape

// scanTables are what readMembers compares with and looks up.
type scanTables struct {
	quotes, backslashes, lastControls [32]byte
	// A key's mask starts as far before the middle as the key is long.
	keyMasks [2 * keyBytesMax]byte
	// Adding toLowest makes '-' the least signed byte, and '9' lastNumeric.
	toLowest, lastNumeric, points, zeros, pastNine, tens [16]byte
	hundreds, myriads                                    [8]uint16
	powers                                               [20]uint64
	// unescaped is 0, and hex negative, for a byte that is not one.
	unescaped [256]byte
	hex       [256]int8
}

var scanning scanTables

func init() {
	t := &scanning
	for i := range 32 {
		t.quotes[i], t.backslashes[i], t.lastControls[i], t.keyMasks[i] = '"', '\\', ' '-1, 0xff
	}
	for i := range 16 {
		t.toLowest[i], t.lastNumeric[i], t.points[i], t.zeros[i], t.pastNine[i] = 0x80-'-', 0x80+'9'-'-', '.', '0', 0x80-10
		t.tens[i], t.hundreds[i/2], t.myriads[i/2] = [2]byte{10, 1}[i%2], [2]uint16{100, 1}[i/2%2], [2]uint16{10000, 1}[i/2%2]
	}
	for i, power := 0, uint64(1); i < len(t.powers); i, power = i+1, power*10 {
		t.powers[i] = power
	}
	t.unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
	for c := range t.hex {
		t.hex[c] = -1
	}
	for i := range 16 {
		t.hex["0123456789abcdef"[i]], t.hex["0123456789ABCDEF"[i]] = int8(i), int8(i)
	}
	for length := range numberShapes {
		for point := range length + 1 {
			for sign := range 2 {
				numberShapes[length][point][sign] = shapeOf(length, point, sign)
			}
		}
	}
}

func shapeOf(length, point, sign int) (s numberShape) {
	whole, decimals := point-sign, max(length-point-1, 0)
	if whole < 1 || point == length-1 {
		return numberShape{least: math.MaxUint64}
	}
	const none = 0x80
	for to, from := len(s.digits)-1, length-1; to >= 0; to, from = to-1, from-1 {
		if from == point {
			from--
		}
		if s.digits[to] = none; from >= sign {
			s.digits[to] = byte(from)
		}
	}
	if whole > 1 {
		s.least = scanning.powers[whole+decimals-1]
	}
	s.divisor = float64(scanning.powers[decimals]) * float64(1-2*sign)
	return s
}
