package lakereader

import (
	"encoding/binary"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

func vectorOf(t testing.TB, bitmap *roaring64.Bitmap) []byte {
	t.Helper()
	data, err := bitmap.ToPortableBytes()
	if err != nil {
		t.Fatal(err)
	}
	return append(binary.LittleEndian.AppendUint32(nil, vectorMagic), data...)
}

func TestVectorOfTooManyRowsIsRefused(t *testing.T) {
	for _, rows := range [][]uint64{{1 << 32}, {1, 1 << 32}} {
		if _, err := parseVector(vectorOf(t, roaring64.BitmapOf(rows...))); err == nil {
			t.Errorf("%v: no error", rows)
		}
	}
}

func FuzzVector(f *testing.F) {
	runs := roaring64.BitmapOf(1, 70_000)
	runs.AddRange(10, 5000)
	runs.RunOptimize()
	for _, bitmap := range []*roaring64.Bitmap{roaring64.New(), roaring64.BitmapOf(3, 4, 29), runs} {
		f.Add(vectorOf(f, bitmap))
	}
	f.Add([]byte("0123456789%nSc0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if raw, err := decodeZ85(string(data)); err == nil && len(raw)*5 != len(data)*4 {
			t.Errorf("%d characters gave %d bytes", len(data), len(raw))
		}
		deleted, err := parseVector(data)
		if err != nil || deleted.GetCardinality() > 1<<16 {
			return
		}
		rows := deleted.ToArray()
		for i, row := range rows {
			if !deleted.Contains(row) || row > deleted.Maximum() || i > 0 && row <= rows[i-1] {
				t.Fatalf("the bitmap contradicts itself at row %d", row)
			}
		}
	})
}
