package parquet

import (
	"errors"
	"io"
	"slices"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// slotBytes and valueBytes are what a slot, and a value beside its bytes, count for in a Read.
const slotBytes, valueBytes = 2, 8

// storesAsItIs reports whether a column that converter accepts has the leaf's levels, and
// values that need neither a check nor a conversion.
func storesAsItIs(l *columns.Leaf, stored *library.Column, levels []int) bool {
	for level, mapped := range levels {
		if level != mapped {
			return false
		}
	}
	kind := stored.Type().Kind()
	switch l.Type.Kind {
	case delta.Boolean, delta.Date, delta.Float:
		return true
	case delta.Integer:
		return kind == library.Int32
	case delta.Long:
		return kind == library.Int32 || kind == library.Int64
	case delta.Timestamp, delta.TimestampNTZ:
		return kind == library.Int64 && isMicroseconds(stored.Type())
	case delta.Double:
		return kind == library.Double || kind == library.Float
	case delta.String, delta.Binary:
		return kind == library.ByteArray
	}
	return false
}

// leastBytes is what the current row group will take, if its dictionaries have only short values.
func (r *Reader) leastBytes() (sizeBytes int64) {
	for _, s := range r.sources {
		m := &r.file.Metadata().RowGroups[len(r.file.RowGroups())-len(r.groups)-1].Columns[s.stored.Index()].MetaData
		if sizeBytes += m.NumValues * slotBytes * int64(len(s.leaves)); s.add != nil {
			sizeBytes += (m.NumValues - m.Statistics.NullCount) * valueBytes
		}
		if s.add != nil && isBytes(m.Type) {
			sizeBytes += m.TotalUncompressedSize
		}
	}
	return sizeBytes
}

// readWhole reads the row group that has just begun, a column at a time. If that would take more
// than limitBytes, it adds nothing and begins the row group again.
func (r *Reader) readWhole(limitBytes int) (takenBytes int, err error) {
	r.mark.Set(r.buffer.Root)
	for _, s := range r.sources {
		taken, err := s.readChunk(r.left, limitBytes-takenBytes)
		if err != nil {
			return 0, s.wrap(err)
		}
		if takenBytes += taken; takenBytes > limitBytes {
			r.mark.Restore()
			r.Close()
			r.openChunks()
			return 0, nil
		}
	}
	r.buffer.Rows, r.left = r.buffer.Rows+int(r.left), 0
	return takenBytes, nil
}

// readChunk stops once it has counted more than limitBytes.
func (s *source) readChunk(rows int64, limitBytes int) (sizeBytes int, _ error) {
	for !s.asItIs && rows > 0 && sizeBytes <= limitBytes {
		taken, err := s.readRow()
		if err != nil {
			return 0, err
		}
		rows, sizeBytes = rows-1, sizeBytes+taken
	}
	for first := true; s.asItIs && sizeBytes <= limitBytes; first = false {
		page, err := s.pages.ReadPage()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
		s.page = page
		if rep := page.RepetitionLevels(); first && len(rep) > 0 && rep[0] != 0 {
			return 0, errors.New("it starts within a row")
		}
		taken, err := addPage(s.leaves[0], page, limitBytes-sizeBytes)
		rows, sizeBytes = rows-page.NumRows(), sizeBytes+taken
		if s.release(); err != nil {
			return 0, err
		}
	}
	if rows != 0 && sizeBytes <= limitBytes {
		return 0, errors.New("it has more or fewer values than the file has rows")
	}
	return sizeBytes, nil
}

// addPage returns the page's size, and may leave off if that is above limitBytes.
func addPage(l *columns.Leaf, page library.Page, limitBytes int) (sizeBytes int, _ error) {
	slots, def, rep := int(page.NumValues()), page.DefinitionLevels(), page.RepetitionLevels()
	n := slots
	if l.MaxDef > 0 {
		n = count(def, l.MaxDef)
	}
	if sizeBytes = slots*slotBytes + n*valueBytes; sizeBytes > limitBytes || slots == 0 {
		return sizeBytes, nil
	}
	switch {
	case l.MaxDef > 0 && !within(def, slots, l.MaxDef), l.MaxRep > 0 && !within(rep, slots, l.MaxRep):
		return 0, errors.New("a page has levels that its column cannot have")
	case l.MaxRep > 0:
		for i, level := range def {
			l.Slot(level, rep[i])
		}
	case l.MaxDef > 0:
		l.Def = append(l.Def, def...)
	default:
		l.Fill(0, slots)
	}
	if n == 0 {
		return sizeBytes, nil
	}

	// A page with too few values, or an index beyond its dictionary, panics, which Read reports.
	data := page.Data()
	var indexes []int32
	if dictionary := page.Dictionary(); dictionary != nil {
		indexes, data = exactly(data.Int32(), n), dictionary.Page().Data()
	}
	switch data.Kind() {
	case encoding.Boolean:
		packed := data.Boolean()
		for i := range n {
			if indexes != nil {
				i = int(indexes[i])
			}
			l.Ints = append(l.Ints, int64(packed[i/8]>>(uint(i)%8)&1))
		}
	case encoding.Int32:
		l.Ints = appendNumbers(l.Ints, data.Int32(), indexes, n)
	case encoding.Int64:
		l.Ints = appendNumbers(l.Ints, data.Int64(), indexes, n)
	case encoding.Float:
		l.Floats = appendNumbers(l.Floats, data.Float(), indexes, n)
	case encoding.Double:
		l.Floats = appendNumbers(l.Floats, data.Double(), indexes, n)
	default:
		content, offsets := data.ByteArray()
		sizeBytes += addByteArrays(l, content, offsets, indexes, n, limitBytes-sizeBytes)
	}
	return sizeBytes, nil
}

func within(levels []uint8, slots int, maxLevel uint8) bool {
	left := slots
	for level := int(maxLevel); level >= 0 && left > 0; level-- {
		left -= count(levels, uint8(level))
	}
	return len(levels) == slots && left == 0
}

// exactly is s[:n], but never reaches beyond the length of s.
func exactly[T any](s []T, n int) []T { return slices.Clip(s)[:n] }

func appendNumbers[To int64 | float64, From int32 | int64 | float32 | float64](dst []To, values []From, indexes []int32, n int) []To {
	dst, added := extend(dst, n)
	if indexes == nil {
		for i, v := range exactly(values, n) {
			added[i] = To(v)
		}
	}
	for i, index := range indexes {
		added[i] = To(values[index])
	}
	return dst
}

// addByteArrays returns the size of the values, and adds none if that is above limitBytes.
func addByteArrays(l *columns.Leaf, content []byte, offsets []uint32, indexes []int32, n, limitBytes int) int {
	var sizeBytes int64
	if indexes == nil {
		sizeBytes = int64(offsets[n] - offsets[0])
	}
	for _, index := range indexes {
		sizeBytes += int64(offsets[index+1] - offsets[index])
	}
	if sizeBytes > int64(limitBytes) {
		return limitBytes + 1
	}
	var ends []uint32
	l.Ends, ends = extend(l.Ends, n)
	data := slices.Grow(l.Data, int(sizeBytes))
	if indexes == nil {
		for i, end := range offsets[1 : n+1] {
			ends[i] = uint32(len(data)) + end - offsets[0]
		}
		data = append(data, content[offsets[0]:offsets[n]]...)
	}
	for i, index := range indexes {
		data = append(data, content[offsets[index]:offsets[index+1]]...)
		ends[i] = uint32(len(data))
	}
	l.Data = data
	return int(sizeBytes)
}
