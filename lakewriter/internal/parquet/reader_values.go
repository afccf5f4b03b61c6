package parquet

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strings"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// source moves one of a file's columns into its leaf. Without add, it only gives
// its levels to the leaves of fields that the file lacks.
type source struct {
	stored *library.Column
	leaves []*columns.Leaf
	levels []int
	repMax int
	add    addFunc

	pages   library.Pages
	page    library.Page
	values  library.ValueReader
	batch   [64]library.Value
	pending []library.Value
}

// addFunc adds a value that is not null, or says that the leaf cannot hold it.
type addFunc func(v library.Value, rep uint8) bool

// wrap drops the error's identity: an io.EOF from within a column is not the file's end.
func (s *source) wrap(err error) error {
	return fmt.Errorf("column %q: %s", strings.Join(s.stored.Path(), "."), err.Error())
}

// fill reports whether a value is pending.
func (s *source) fill() (bool, error) {
	for len(s.pending) == 0 && s.pages != nil {
		if s.values == nil {
			s.release()
			page, err := s.pages.ReadPage()
			if errors.Is(err, io.EOF) {
				return false, nil
			} else if err != nil {
				return false, err
			}
			s.page, s.values = page, page.Values()
		}
		n, err := s.values.ReadValues(s.batch[:])
		if s.pending = s.batch[:n]; errors.Is(err, io.EOF) {
			s.values = nil
		} else if err != nil {
			return false, err
		}
	}
	return len(s.pending) > 0, nil
}

func (s *source) readRow() (sizeBytes int, err error) {
	for first := true; ; first = false {
		more, err := s.fill()
		switch {
		case err != nil:
			return 0, err
		case !more && first:
			return 0, errors.New("it has fewer values than the file has rows")
		case !more, !first && s.pending[0].RepetitionLevel() == 0:
			return sizeBytes, nil
		}
		v := s.pending[0]
		s.pending = s.pending[1:]
		rep, def := v.RepetitionLevel(), s.levels[min(v.DefinitionLevel(), len(s.levels)-1)]
		switch leaf := s.leaves[0]; {
		case rep > s.repMax:
		case def == forbidden:
			return 0, errors.New("it has a null, which the table's schema forbids")
		case s.add != nil && def == int(leaf.MaxDef):
			before := len(leaf.Data)
			if !s.add(v, uint8(rep)) {
				return 0, fmt.Errorf("it has a value that %s cannot hold exactly", leaf.Type)
			}
			sizeBytes += 10 + len(leaf.Data) - before
		default:
			for _, l := range s.leaves {
				l.Slot(uint8(def), uint8(rep))
			}
			sizeBytes += 2 * len(s.leaves)
		}
	}
}

func (s *source) release() {
	if s.page != nil {
		library.Release(s.page)
		s.page = nil
	}
}

func (s *source) close() {
	if s.release(); s.pages != nil {
		_ = s.pages.Close() // it only returns buffers
	}
	s.pages, s.values, s.pending = nil, nil, nil
}

// converter returns nil unless the stored type is a way to store the leaf's.
func converter(l *columns.Leaf, stored library.Type) addFunc {
	var logical format.LogicalTypeValue
	if annotation := stored.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	kind := stored.Kind()
	ints := func(read func(library.Value) (int64, bool)) addFunc {
		return func(v library.Value, rep uint8) bool {
			n, ok := read(v)
			l.AddInt(n, rep)
			return ok
		}
	}
	if _, ok := logical.(*format.NullType); ok {
		return func(library.Value, uint8) bool { return false }
	}
	switch l.Type.Kind {
	case delta.Boolean:
		if kind == library.Boolean {
			return ints(func(v library.Value) (int64, bool) {
				if v.Boolean() {
					return 1, true
				}
				return 0, true
			})
		}
	case delta.Byte, delta.Short, delta.Integer, delta.Long:
		annotation, _ := logical.(*format.IntType)
		if (kind == library.Int32 || kind == library.Int64) && (logical == nil || annotation != nil && annotation.IsSigned) {
			spare := map[delta.Kind]int{delta.Byte: 56, delta.Short: 48, delta.Integer: 32}[l.Type.Kind]
			return ints(func(v library.Value) (int64, bool) { n := integer(v); return n, n<<spare>>spare == n })
		}
	case delta.Date:
		if _, ok := logical.(*format.DateType); ok {
			return ints(func(v library.Value) (int64, bool) { return integer(v), true })
		}
	case delta.Timestamp:
		if read := microseconds(kind, logical); read != nil {
			return ints(read)
		}
	case delta.Float, delta.Double:
		if kind == library.Float {
			return func(v library.Value, rep uint8) bool { l.AddFloat(float64(v.Float()), rep); return true }
		}
		if kind == library.Double && l.Type.Kind == delta.Double {
			return func(v library.Value, rep uint8) bool { l.AddFloat(v.Double(), rep); return true }
		}
	case delta.String, delta.Binary:
		if _, decimal := logical.(*format.DecimalType); !decimal && (kind == library.ByteArray || kind == library.FixedLenByteArray) {
			return func(v library.Value, rep uint8) bool { l.AddBytes(v.ByteArray(), rep); return true }
		}
	case delta.Decimal:
		if annotation, ok := logical.(*format.DecimalType); ok && int(annotation.Scale) == l.Type.Scale {
			return decimals(l)
		}
	}
	return nil
}

func integer(v library.Value) int64 {
	if v.Kind() == library.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func microseconds(kind library.Kind, logical format.LogicalTypeValue) func(library.Value) (int64, bool) {
	const julianEpochDay, dayMicros = 2440588, 24 * 60 * 60 * 1_000_000
	if kind == library.Int96 {
		return func(v library.Value) (int64, bool) {
			words := v.Int96()
			days, nanos := int64(int32(words[2]))-julianEpochDay, int64(words[1])<<32|int64(words[0])
			return days*dayMicros + nanos/1000, nanos%1000 == 0 && max(days, -days) < math.MaxInt64/dayMicros
		}
	}
	annotation, ok := logical.(*format.TimestampType)
	if !ok {
		return nil
	}
	switch annotation.Unit.Value.(type) {
	case *format.MilliSeconds:
		return func(v library.Value) (int64, bool) { n := v.Int64() * 1000; return n, n/1000 == v.Int64() }
	case *format.MicroSeconds:
		return func(v library.Value) (int64, bool) { return v.Int64(), true }
	case *format.NanoSeconds:
		return func(v library.Value) (int64, bool) { return v.Int64() / 1000, v.Int64()%1000 == 0 }
	}
	return nil
}

func decimals(l *columns.Leaf) addFunc {
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(l.Type.Precision)), nil)
	one := big.NewInt(1)
	var n, modulus big.Int
	var wide [columns.WideDecimalBytes]byte
	return func(v library.Value, rep uint8) bool {
		if v.Kind() == library.Int32 || v.Kind() == library.Int64 {
			n.SetInt64(integer(v))
		} else if stored := v.ByteArray(); n.SetBytes(stored).Sign() != 0 && stored[0] >= 0x80 {
			n.Sub(&n, modulus.Lsh(one, uint(8*len(stored))))
		}
		switch {
		case n.CmpAbs(limit) >= 0:
			return false
		case l.Storage == columns.Ints:
			l.AddInt(n.Int64(), rep)
			return true
		case n.Sign() < 0:
			n.Add(&n, modulus.Lsh(one, 8*columns.WideDecimalBytes))
		}
		l.AddBytes(n.FillBytes(wide[:]), rep)
		return true
	}
}
