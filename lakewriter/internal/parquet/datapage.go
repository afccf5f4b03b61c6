package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/lakewriter/internal/columns"
)

// A page stays within both limits unless it holds a single row. Values of a
// fixed width reach the limit on slots first.
const (
	maxPageBytes = 1 << 20
	maxPageSlots = maxPageBytes / columns.WideDecimalBytes
)

// span is the slots and the values of a leaf that go into one page. Repeated
// values count once for each row.
type span struct{ slot, slotEnd, value, valueEnd int }

// nextPage returns the page after previous, which ends where a row does.
func nextPage(l *columns.Leaf, previous span, encoding format.Encoding) span {
	slot, value := previous.slotEnd, previous.valueEnd
	end := min(slot+maxPageSlots, len(l.Def))
	if l.Storage == columns.Bytes && encoding == format.Plain {
		end = slot + slotsThatFit(l, l.Def[slot:end], value)
	}
	if l.MaxRep > 0 && end < len(l.Rep) {
		if last := bytes.LastIndexByte(l.Rep[slot+1:end+1], 0); last >= 0 {
			end = slot + 1 + last
		} else if next := bytes.IndexByte(l.Rep[end:], 0); next >= 0 {
			end += next
		} else {
			end = len(l.Rep)
		}
	}
	return span{slot, end, value, value + count(l.Def[slot:end], l.MaxDef)}
}

// slotsThatFit counts the leading slots of defs, at least one, whose plain
// values stay within maxPageBytes. The first of those values is first.
func slotsThatFit(l *columns.Leaf, defs []uint8, first int) int {
	ends := l.Ends[first : first+count(defs, l.MaxDef)]
	if len(ends) == 0 {
		return len(defs)
	}
	start := int(ends[0]) - len(l.Value(first))
	fit := sort.Search(len(ends), func(i int) bool { return int(ends[i])-start+4*(i+1) > maxPageBytes })
	if fit == len(ends) {
		return len(defs)
	}
	slots := 0
	for ; fit > 0 || defs[slots] != l.MaxDef; slots++ {
		if defs[slots] == l.MaxDef {
			fit--
		}
	}
	return max(1, slots)
}

// buildDataPage puts the levels and values of one page in e.pages.body.
func (e *Encoder) buildDataPage(l *columns.Leaf, v *values, p span, encoding format.Encoding, runs *runCursor) error {
	e.pages.body = e.pages.body[:0]
	if l.MaxRep > 0 {
		if err := e.appendLevels(l.Rep[p.slot:p.slotEnd], l.MaxRep); err != nil {
			return err
		}
	}
	if l.MaxDef > 0 {
		if err := e.appendLevels(l.Def[p.slot:p.slotEnd], l.MaxDef); err != nil {
			return err
		}
	}

	body, n := e.pages.body, p.valueEnd-p.value
	e.pages.valuesAt = len(body)
	e.encoded = e.encoded[:0]
	var err error
	switch {
	case encoding == format.RLEDictionary:
		indexes := rle.Encoding{BitWidth: e.dictionary.indexBits()}
		body = append(body, byte(indexes.BitWidth))
		switch {
		case v.repeated:
			body = runs.appendIndexes(body, e.dictionary.indexes, n, indexes.BitWidth)
		case e.dictionary.entries.len() == 1 && n > 0:
			body = appendRun(body, 0, n, indexes.BitWidth)
		case n > 0:
			e.encoded, err = indexes.EncodeInt32(e.encoded, e.dictionary.indexes[p.value:p.valueEnd])
		}
	case v.repeated:
		body = runs.appendBooleans(body, v.words, n)
	case encoding == format.Plain:
		body = v.appendPlain(body, p.value, p.valueEnd)
	case v.physical == format.Int32:
		e.narrow, _ = extend(e.narrow[:0], n)
		for i, w := range v.words[p.value:p.valueEnd] {
			e.narrow[i] = int32(w)
		}
		e.encoded, err = deltaEncoding.EncodeInt32(e.encoded, e.narrow)
	default:
		e.encoded, err = deltaEncoding.EncodeInt64(e.encoded, v.words[p.value:p.valueEnd])
	}
	body = append(body, e.encoded...)
	e.pages.body = body
	return err
}

var (
	deltaEncoding delta.BinaryPackedEncoding
	// levelEncodings is indexed by bit width.
	levelEncodings = func() (encodings [9]rle.Encoding) {
		for width := range encodings {
			encodings[width].BitWidth = width
		}
		return encodings
	}()
)

func (e *Encoder) appendLevels(levels []uint8, maxLevel uint8) (err error) {
	width := bits.Len8(maxLevel)
	if count(levels, levels[0]) == len(levels) {
		e.encoded = appendRun(e.encoded[:0], int32(levels[0]), len(levels), width)
	} else if e.encoded, err = levelEncodings[width].EncodeLevels(e.encoded, levels); err != nil {
		return err
	}
	e.pages.body = binary.LittleEndian.AppendUint32(e.pages.body, uint32(len(e.encoded)))
	e.pages.body = append(e.pages.body, e.encoded...)
	return nil
}
