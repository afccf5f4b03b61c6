package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/parquet/internal/frame"
)

// A page stays within these limits unless it holds a single row. Values of a
// fixed width reach the limit on slots first.
const (
	pageBytesMax = 1 << 20
	pageSlotsMax = pageBytesMax / columns.WideDecimalBytes
	// A page of plain strings is gone over several times, so it should stay in the cache.
	plainPageBytes = 2 * frame.BlockBytes
)

// span is the slots and the values of a leaf that go into one page. Repeated
// values count once for each row.
type span struct{ slot, slotEnd, value, valueEnd int }

// nextPage returns the page after previous, which ends where a row does.
func nextPage(l *columns.Leaf, previous span, encoding format.Encoding) span {
	slot, value := previous.slotEnd, previous.valueEnd
	end := min(slot+pageSlotsMax, len(l.Def))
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
// values stay within plainPageBytes. The first of those values is first.
func slotsThatFit(l *columns.Leaf, defs []uint8, first int) int {
	ends := l.Ends[first : first+count(defs, l.MaxDef)]
	if len(ends) == 0 {
		return len(defs)
	}
	start := int(ends[0]) - len(l.Value(first))
	fit := sort.Search(len(ends), func(i int) bool { return int(ends[i])-start+4*(i+1) > plainPageBytes })
	if fit == len(ends) {
		return len(defs)
	}
	// So many slots have no more values than fit.
	slots := fit
	for fit -= count(defs[:slots], l.MaxDef); fit > 0 || defs[slots] != l.MaxDef; slots++ {
		if defs[slots] == l.MaxDef {
			fit--
		}
	}
	return max(1, slots)
}

// buildDataPage puts the levels and values of one page in e.pages.body.
func (e *Encoder) buildDataPage(l *columns.Leaf, v *values, p span, encoding format.Encoding, runs *runCursor) error {
	body, n := appendLevels(appendLevels(e.pages.body[:0], l.Rep, p, l.MaxRep), l.Def, p, l.MaxDef), p.valueEnd-p.value
	e.pages.valuesAt = len(body)
	e.encoded = e.encoded[:0]
	var err error
	switch {
	case encoding == format.RLEDictionary:
		width := e.dictionary.indexBits()
		switch body = append(body, byte(width)); {
		case v.repeated:
			body = runs.appendIndexes(body, e.dictionary.indexes, n, width)
		case e.dictionary.entries.len() == 1 && n > 0:
			body = appendRun(body, 0, n, width)
		case n > 0:
			body = appendIndexes(body, e.dictionary.indexes[p.value:p.valueEnd], width)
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

var deltaEncoding delta.BinaryPackedEncoding

// appendLevels appends levels after their size, unless the column has none.
func appendLevels(dst []byte, levels []uint8, p span, maxLevel uint8) []byte {
	if maxLevel == 0 {
		return dst
	}
	start, width := len(dst), bits.Len8(maxLevel)
	if dst, levels = append(dst, 0, 0, 0, 0), levels[p.slot:p.slotEnd]; allSame(levels) {
		dst = appendRun(dst, int32(levels[0]), len(levels), width)
	} else {
		dst = appendHybrid(dst, levels, width, packLevels)
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}
