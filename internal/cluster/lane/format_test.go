package lane

import (
	"bytes"
	"testing"
)

// FuzzObject mends the checksum, so that what lies behind it is reached.
func FuzzObject(f *testing.F) {
	at := position{3, 7}
	for _, data := range [][]byte{
		header{kind: kindSeal, position: at}.encode(nil),
		header{kind: kindSegment, position: at, durable: 5}.encode([]byte("changes")),
		header{kind: kindPart, position: at}.encode([]byte("changes")),
		header{kind: kindOpening}.encode(opening{at, 2}.append(nil)),
		header{kind: kindFloor, position: at}.encode(snapshot{serial: 1, parts: 2}.append(nil)),
	} {
		f.Add(data[:len(data)-checksumBytes])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = appendChecksum(bytes.Clone(data))
		o, err := parseObject(data)
		if err != nil {
			return
		}
		if again := o.encode(o.body); !bytes.Equal(again, data) {
			t.Fatalf("%x is written as %x", data, again)
		}
		_ = o.name()
		data[len(data)/2] ^= 1
		if _, err := parseObject(data); err == nil {
			t.Fatal("a flipped bit passes")
		}
	})
}

func FuzzName(f *testing.F) {
	for _, name := range []string{claimName(1), segmentName(position{2, 3}), floorName(position{2, 3}, 4), partName(1, 2, 3), "1/+2"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		k, p, serial := parseName(name)
		written := map[kind]string{kindClaim: claimName(p.epoch), kindSegment: segmentName(p), kindFloor: floorName(p, serial)}
		if again, whole := written[k]; whole && again != name {
			t.Fatalf("%q passes for %q", name, again)
		}
	})
}
