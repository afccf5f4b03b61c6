package parquet

import (
	"errors"
	"io"
	"math"
	"strings"
	"testing"

	"lakeward/internal/delta"
)

func TestFooterCutsLongBounds(t *testing.T) {
	a := func(n int) string { return strings.Repeat("a", n) }
	for _, c := range []struct {
		name             string
		kind             delta.Kind
		value, low, high string
	}{
		{"empty", delta.String, "", "", ""},
		{"fits", delta.String, a(64), a(64), a(64)},
		{"too long", delta.String, a(65), a(64), a(63) + "b"},
		{"inside a character", delta.String, a(63) + "é", a(63), a(62) + "b"},
		{"last character", delta.String, a(60) + "\U0010ffffz", a(60) + "\U0010ffff", a(59) + "b"},
		{"before the surrogates", delta.String, a(61) + "\ud7ffz", a(61) + "\ud7ff", a(60) + "b"},
		{"last byte", delta.Binary, a(63) + "\xffz", a(63) + "\xff", a(62) + "b"},
		{"nothing above", delta.Binary, strings.Repeat("\xff", 65), "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := column(of(c.kind), c.value)
			data, _ := writeFile(t, b.Root.Type, b)
			got := checkFile(t, data, b).Metadata().RowGroups[0].Columns[0].MetaData.Statistics
			if string(got.MinValue) != c.low || string(got.MaxValue) != c.high {
				t.Errorf("bounds are %q and %q, want %q and %q", got.MinValue, got.MaxValue, c.low, c.high)
			}
		})
	}
}

func TestOneNaNTakesTheBoundsOfTheWholeFile(t *testing.T) {
	first, second := column(of(delta.Double), 1.0, 2.0), column(of(delta.Double), math.NaN())
	data, summary := writeFile(t, first.Root.Type, first, second, first)
	checkFile(t, data, first, second, first)
	if got := summary.Columns[0]; got.Min != nil || got.Max != nil {
		t.Errorf("bounds are %v and %v", got.Min, got.Max)
	}
}

func TestOnlyExactTypesInviteDictionaryFilters(t *testing.T) {
	b := bufferOf(structOf(of(delta.String), of(delta.Double)), series(100, func(int) any { return []any{"a", 0.0} })...)
	data, _ := writeFile(t, b.Root.Type, b)
	chunks := checkFile(t, data, b).Metadata().RowGroups[0].Columns
	if text, float := chunks[0].MetaData.EncodingStats, chunks[1].MetaData.EncodingStats; len(text) != 2 || len(float) != 0 {
		t.Errorf("page counts are %v for strings and %v for floats", text, float)
	}
}

// failingWriter fails its nth call, and only that one.
type failingWriter struct{ n int }

var errDiskFull = errors.New("disk full")

func (w *failingWriter) Write(p []byte) (int, error) {
	if w.n--; w.n == 0 {
		return 0, errDiskFull
	}
	return len(p), nil
}

func TestCloseReportsAnyFailedWrite(t *testing.T) {
	b := column(of(delta.Long), int64(1))
	for n := 1; n <= 4; n++ {
		f := NewFile(&failingWriter{n}, b.Root.Type, delta.Layout{})
		_, appendErr := f.Append(encode(t, b)), f.Append(encode(t, b))
		if _, err := f.Close(); !errors.Is(err, errDiskFull) || n < 4 && !errors.Is(appendErr, errDiskFull) {
			t.Errorf("after write %d failed, Append returned %v and Close %v", n, appendErr, err)
		}
	}
}

func TestAppendRefuses(t *testing.T) {
	b := column(of(delta.Long), int64(1))
	closed, full := NewFile(io.Discard, b.Root.Type, delta.Layout{}), NewFile(io.Discard, b.Root.Type, delta.Layout{})
	if _, err := closed.Close(); err != nil {
		t.Fatal(err)
	}
	full.rowGroups, _ = extend(full.rowGroups, RowGroupsMax)
	for want, f := range map[string]*File{
		"schema differs":     NewFile(io.Discard, structOf(of(delta.Timestamp)), delta.Layout{}),
		"has no columns":     NewFile(io.Discard, structOf(), delta.Layout{}),
		"already closed":     closed,
		"more than 32767 ro": full,
	} {
		if err := f.Append(encode(t, b)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
