package entry

import (
	"bytes"
	"reflect"
	"testing"
)

// checkPlainRecord fails unless nextAny makes the same of a record that nextPlain takes.
func checkPlainRecord(t *testing.T, data []byte) (taken bool) {
	t.Helper()
	plain, general := Reader{rest: data, firstTimestamp: 7}, Reader{rest: data, firstTimestamp: 7}
	var got, want Record
	if !plain.nextPlain(&got) {
		return false
	}
	ok := general.nextAny(&want)
	if want.headers = nil; !ok || !reflect.DeepEqual(got, want) || len(plain.rest) != len(general.rest) {
		t.Fatalf("%x: by words %+v, otherwise %+v, %v", data, got, want, general.err)
	}
	return true
}

func TestPlainRecordsAreReadAsAnyOther(t *testing.T) {
	for _, key := range [][]byte{nil, {}, []byte("k"), bytes.Repeat([]byte{0x80}, 70)} {
		for _, size := range []int{0, 1, 63, 64, 8200} {
			for _, millis := range []int64{1000, 0, 500_000} {
				var b Builder
				b.Add(1000, nil, nil)
				second := len(b.Batch())
				b.Add(millis, key, make([]byte, size))
				b.Add(0, nil, []byte("the last"))
				data := b.Batch()[second:]
				if !checkPlainRecord(t, data) {
					t.Fatalf("key %q, %d bytes, time %d: not taken", key, size, millis)
				}
				for i := range min(len(data), 100) {
					checkPlainRecord(t, data[:len(data)-i])
					was := data[i]
					for _, data[i] = range []byte{0, 1, 2, 0x7e, 0x7f, 0x80, 0xff, was + 2, was - 2, was} {
						checkPlainRecord(t, data)
					}
				}
			}
		}
	}
}

func FuzzPlainRecord(f *testing.F) {
	f.Add([]byte("\x10\x00\x02\x00\x02k\x02v\x00 and what follows"))
	f.Fuzz(func(t *testing.T, data []byte) { checkPlainRecord(t, data) })
}
