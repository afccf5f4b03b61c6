package avro

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/typed"
)

// The functions that read take the position of a value in the record and return the
// position after it, or failed.
const failed = -1

// hollowMax is how many values that take no bytes a record may have, beyond one for
// each of its bytes. Without it, five bytes could be millions of nulls.
const hollowMax = 1 << 16

// reader reads the parts of one record, and counts them against its limits.
type reader struct {
	data          []byte
	slots, hollow int
	// limit is the length at which JSON text is too long.
	limit int

	// The fault, and the fields around it from the inside out.
	problem string
	at      int
	path    []string
}

var (
	tooManySlots  = fmt.Sprintf("its arrays and maps hold more than %d values", typed.SlotsMax)
	tooManyHollow = fmt.Sprintf("it has more than %d values that take no bytes", hollowMax)
	tooDeep       = fmt.Sprintf("it nests deeper than %d levels", jsonscan.DepthMax)
	tooLong       = fmt.Sprintf("it is larger than %d MiB as JSON", typed.JSONBytesMax>>20)
)

const endsEarly = "it ends inside a value"

func (r *reader) begin(payload []byte) {
	r.data, r.slots, r.hollow, r.path = payload, 0, hollowMax+len(payload), r.path[:0]
}

func (r *reader) fail(at int, problem string) int {
	r.at, r.problem = at, problem
	return failed
}

func (r *reader) fault() error {
	where := ""
	for _, name := range r.path {
		where = "/" + name + where
	}
	if where != "" {
		where = fmt.Sprintf(", in %.200q", where)
	}
	return fmt.Errorf("the record does not match its Avro schema: %s, at byte %d of its data%s", r.problem, r.at, where)
}

func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

func (r *reader) long(i int) (int64, int) {
	b := r.data[i:]
	if len(b) > 0 && b[0] < 0x80 {
		return unzigzag(uint64(b[0])), i + 1
	}
	u, size := binary.Uvarint(b)
	switch {
	case size > 0:
		return unzigzag(u), i + size
	case size == 0:
		return 0, r.fail(i, endsEarly)
	default:
		return 0, r.fail(i, "a number has more than 64 bits")
	}
}

func (r *reader) int(i int) (int64, int) {
	v, end := r.long(i)
	if v != int64(int32(v)) {
		return 0, r.fail(i, "an int has more than 32 bits")
	}
	return v, end
}

// index reads which of count branches or symbols follows.
func (r *reader) index(i, count int, problem string) (int, int) {
	v, end := r.long(i)
	if end != failed && uint64(v) >= uint64(count) {
		return 0, r.fail(i, problem)
	}
	return int(v), end
}

// bytes reads a value of a shape's size.
func (r *reader) bytes(i, size int) ([]byte, int) {
	start, length := i, int64(size)
	switch size {
	case sizeRest:
		return r.data[i:], len(r.data)
	case sizePrefixed:
		if length, start = r.long(i); start == failed {
			return nil, failed
		}
	}
	switch {
	case length < 0:
		return nil, r.fail(i, "a length is negative")
	case length > int64(len(r.data)-start):
		return nil, r.fail(i, endsEarly)
	}
	end := start + int(length)
	return r.data[start:end], end
}

func (r *reader) text(i int) ([]byte, int) {
	text, end := r.bytes(i, sizePrefixed)
	if !utf8.Valid(text) {
		return nil, r.fail(end-len(text)+jsonscan.InvalidUTF8(text), "a string is not UTF-8")
	}
	return text, end
}

// block reads how many entries of an array or map follow, each of which costs some slots.
func (r *reader) block(i int, s *shape, cost int) (int, int) {
	signed, end := r.long(i)
	count := uint64(signed)
	if signed < 0 {
		// A size follows, for readers that skip.
		var size int64
		count = -count
		if size, end = r.long(end); end != failed && uint64(size) > uint64(len(r.data)-end) {
			return 0, r.fail(i, "a block is larger than the rest of the record")
		}
	}
	switch hollow := s.kind == kindArray && s.element.hollow; {
	case end == failed:
		return 0, failed
	case hollow && count > uint64(r.hollow):
		return 0, r.fail(i, tooManyHollow)
	case !hollow && count > uint64(len(r.data)-end):
		return 0, r.fail(i, "a block has more entries than the record has bytes left")
	}
	if r.slots += int(count) * cost; r.slots > typed.SlotsMax {
		return 0, r.fail(i, tooManySlots)
	}
	return int(count), end
}
