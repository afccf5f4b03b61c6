package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// sealedFile is writeFile as if the row groups were of a fair size.
func sealedFile(t failer, schema *delta.Type, buffers ...*columns.Buffer) []byte {
	t.Helper()
	var out bytes.Buffer
	f := NewFile(&out, schema, delta.Layout{})
	f.fairRows = 1
	for _, b := range buffers {
		if g, err := shared.Encode(b); err != nil || f.Append(g) != nil {
			t.Fatalf("writing a row group: %v, %v", err, f.err)
		}
	}
	if _, err := f.Close(); err != nil {
		t.Fatalf("closing: %v", err)
	}
	return out.Bytes()
}

func originalOf(data []byte, schema *delta.Type) *Original {
	return OpenOriginal(bytes.NewReader(data), int64(len(data)), schema, delta.Layout{})
}

func noPause() error { return nil }

func TestCopyingGivesTheFileThatEncodingWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schema, r := drawStruct(t, 3), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		var out bytes.Buffer
		f := NewFile(&out, schema, delta.Layout{})
		var all []*columns.Buffer
		var rows [][]any
		for _, counts := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]int{1, 17, 200}), 1, 2), 1, 3).Draw(t, "files") {
			var buffers []*columns.Buffer
			for _, count := range counts {
				b, more := randomRows(r, schema, count)
				buffers, rows = append(buffers, b), append(rows, more...)
			}
			all = append(all, buffers...)
			if rapid.IntRange(0, 3).Draw(t, "way") < 3 {
				_ = f.Copy(originalOf(sealedFile(t, schema, buffers...), schema), noPause) // Close reports it
				continue
			}
			for _, b := range buffers {
				g, _ := shared.Encode(b)
				_ = f.Append(g)
			}
		}
		summary, err := f.Close()
		if want, _ := writeFile(t, schema, all...); err != nil || !bytes.Equal(out.Bytes(), want) {
			t.Fatalf("the files differ: %v", err)
		}
		checkSummary(t, summary, out.Len(), schema, rows)
	})
}

func TestOnlyFairFilesOfTheSameSchemaAreCopied(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	long := structOf(of(delta.Long))
	file := func(b ...*columns.Buffer) []byte { data, _ := writeFile(t, b[0].Root.Type, b...); return data }
	many, few := column(of(delta.Long), series(fairRows, func(int) any { return int64(1) })...), column(of(delta.Long), int64(1))
	heavy := column(of(delta.Binary), series(fairBytes/8/4, func(int) any {
		return string(binary.BigEndian.AppendUint64(nil, r.Uint64())) + fmt.Sprintf("%x%x%x", r.Uint64(), r.Uint64(), r.Uint64())
	})...)
	renamed, required := structOf(of(delta.Long)), structOf(of(delta.Long))
	renamed.Fields[0].Name, required.Fields[0].Nullable = "other", false
	for name, c := range map[string]struct {
		data   []byte
		schema *delta.Type
		want   bool
	}{
		"many rows":      {file(many), long, true},
		"many bytes":     {file(heavy), heavy.Root.Type, true},
		"few rows":       {file(few), long, false},
		"few on average": {file(many, few), long, false},
		"another type":   {file(many), structOf(of(delta.Timestamp)), false},
		"another column": {file(many), structOf(of(delta.Long), of(delta.Long)), false},
		"another name":   {file(many), renamed, false},
		"not null":       {file(many), required, false},
		"shifted":        {append([]byte{0}, file(many)...), long, false},
		"too short":      {[]byte(magic), long, false},
	} {
		if got := originalOf(c.data, c.schema) != nil; got != c.want {
			t.Errorf("%s: copied: %v", name, got)
		}
	}
}

func variedFile(t failer) ([]byte, *delta.Type) {
	schema := structOf(of(delta.Long), arrayOf(of(delta.String)), of(delta.Double))
	b := bufferOf(schema, series(40, func(i int) any {
		return []any{int64(i), []any{strings.Repeat("a", i%3)}, math.Sqrt(float64(i))}
	})...)
	return sealedFile(t, schema, b, b), schema
}

// A flip that is not refused must not reach the copy. Our reader overlooks some that others do not.
func TestCopyingHidesNoFlippedBit(t *testing.T) {
	data, schema := variedFile(t)
	copied := func(data []byte) (_ []byte, refused bool) {
		o := originalOf(data, schema)
		if o == nil {
			return nil, true
		}
		var out bytes.Buffer
		f := NewFile(&out, schema, delta.Layout{})
		f.fairRows = 1
		if err := f.Copy(o, noPause); err != nil {
			_, closeErr := f.Close()
			return nil, errors.Is(err, ErrDamaged) && closeErr != nil
		}
		_, _ = f.Close()
		return out.Bytes(), false
	}
	// Every bit of a dictionary's header, and one of each other byte.
	dictionaryAt := int(originalOf(data, schema).footer.RowGroups[0].Columns[1].MetaData.DictionaryPageOffset)
	for bit := range 8 * len(data) {
		if at := bit / 8; bit%8 != at%8 && (at < dictionaryAt || at > dictionaryAt+headerBytesMax) {
			continue
		}
		damaged := bytes.Clone(data)
		damaged[bit/8] ^= 1 << (bit % 8)
		if again, refused := copied(damaged); !refused && !bytes.Equal(again, data) {
			t.Errorf("a flip of bit %d in byte %d of %d was copied", bit%8, bit/8, len(data))
		}
	}
}

// A footer's bounds are whatever the records held.
func TestAValueIsNotTakenForASeal(t *testing.T) {
	b := column(of(delta.Binary), "a", sealKey+"\x18\x0cDA=="+blankSum)
	data, _ := writeFile(t, b.Root.Type, b)
	footer := data[len(data)-8-int(binary.LittleEndian.Uint32(data[len(data)-8:])) : len(data)-8]
	at := bytes.LastIndex(footer, []byte(blankSum))
	copy(footer[at:], sumOf(footer[:at]))
	if m, _ := unseal(footer); m != nil {
		t.Error("the footer was taken for a sealed one")
	}
}

func TestCopyTellsItsOwnFailuresFromDamage(t *testing.T) {
	data, schema := variedFile(t)
	for _, c := range []struct {
		to    io.Writer
		pause func() error
	}{{&failingWriter{2}, noPause}, {io.Discard, func() error { return errDiskFull }}} {
		if err := NewFile(c.to, schema, delta.Layout{}).Copy(originalOf(data, schema), c.pause); !errors.Is(err, errDiskFull) || errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzCopy(f *testing.F) {
	data, schema := variedFile(f)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var out bytes.Buffer
		file := NewFile(&out, schema, delta.Layout{})
		if o := originalOf(data, schema); o != nil && file.Copy(o, noPause) == nil {
			if !slices.ContainsFunc(file.rowGroups, func(g format.RowGroup) bool { return g.NumRows == 40 }) || !bytes.HasPrefix(data[len(magic):], out.Bytes()[len(magic):]) {
				t.Error("the copy differs")
			}
		}
	})
}
