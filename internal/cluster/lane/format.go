package lane

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// docs/storage-format.md has the diagrams.
const (
	magic         = "LWAL"
	formatVersion = 1
	headerBytes   = len(magic) + 1 + 1 + 1 + 4 + 4*8
	checksumBytes = 4
	// sealBytes is the size of a seal, and of no other object: all others have a body.
	sealBytes = int64(headerBytes + checksumBytes)
)

type kind byte

const (
	kindID      kind = 'I'
	kindClaim   kind = 'C'
	kindOpening kind = 'O' // an epoch's segment 0
	kindSegment kind = 'G'
	kindSeal    kind = 'S'
	kindFloor   kind = 'F'
	kindPart    kind = 'P'
)

// flagOnDisk marks the seal of an owner that has copied the lane to a data directory.
const flagOnDisk = 1

var errDamaged = errors.New("the lane is damaged")

// Damaged reports whether a claim failed for a missing or changed object, which no other claimer could get past.
func Damaged(err error) bool { return errors.Is(err, errDamaged) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// position is a place in a lane. Epochs count from 1, and their segments from 0.
type position struct{ epoch, number int64 }

func (p position) before(q position) bool {
	return p.epoch < q.epoch || p.epoch == q.epoch && p.number < q.number
}

// header starts every object. It repeats the object's name, so that none passes for another.
type header struct {
	kind  kind
	flags byte
	lane  int
	position
	// durable is how many of the epoch's segments its owner knew to be durable.
	// A snapshot's part has its serial as its number, and its index here.
	durable      int64
	backlogBytes int64
}

func (h header) append(dst []byte) []byte {
	dst = append(append(dst, magic...), formatVersion, byte(h.kind), h.flags)
	return appendIntegers(binary.BigEndian.AppendUint32(dst, uint32(h.lane)), h.epoch, h.number, h.durable, h.backlogBytes)
}

func appendChecksum(object []byte) []byte {
	return binary.BigEndian.AppendUint32(object, crc32.Checksum(object, castagnoli))
}

func (h header) encode(body []byte) []byte {
	return appendChecksum(append(h.append(make([]byte, 0, int(sealBytes)+len(body))), body...))
}

type object struct {
	header
	body []byte
}

func parseObject(data []byte) (o object, err error) {
	if int64(len(data)) < sealBytes || string(data[:len(magic)]) != magic {
		return o, fmt.Errorf("%w: it is cut short, or not one of Lakeward's", errDamaged)
	}
	content, fields := data[:len(data)-checksumBytes], data[len(magic):]
	if crc32.Checksum(content, castagnoli) != binary.BigEndian.Uint32(data[len(content):]) {
		return o, fmt.Errorf("%w: it fails its checksum", errDamaged)
	}
	if fields[0] != formatVersion {
		return o, fmt.Errorf("it has format version %d and this build reads %d; run a newer Lakeward", fields[0], formatVersion)
	}
	o.kind, o.flags, o.lane, o.body = kind(fields[1]), fields[2], int(binary.BigEndian.Uint32(fields[3:])), content[headerBytes:]
	if !parseIntegers(content[headerBytes-4*8:headerBytes], &o.epoch, &o.number, &o.durable, &o.backlogBytes) || (o.kind == kindSeal) != (len(o.body) == 0) {
		return object{}, fmt.Errorf("%w: its header is malformed", errDamaged)
	}
	return o, nil
}

// snapshot is where a replay starts. Its parts lie in the folder of from's epoch.
type snapshot struct {
	from position
	// serial counts the epoch's snapshots from 1. Number 0 was brought from a data directory.
	serial, parts int64
	// through is how many segments of that epoch a replay needs to make it whole.
	through int64
	// stateBytes is about how much of it is not entries.
	stateBytes int64
}

// opening is the body of an epoch's first segment.
type opening struct {
	// after is the seal at which the last epoch that had an opening ends.
	after position
	// parts, if any, are a snapshot that replaces all that came before.
	parts int64
}

func (o opening) append(dst []byte) []byte {
	return appendIntegers(dst, o.after.epoch, o.after.number, o.parts)
}

func parseOpening(body []byte) (o opening, ok bool) {
	ok = parseIntegers(body, &o.after.epoch, &o.after.number, &o.parts)
	return o, ok
}

func (s snapshot) append(dst []byte) []byte {
	return appendIntegers(dst, s.serial, s.parts, s.through, s.stateBytes)
}

func parseFloor(o object) (s snapshot, ok bool) {
	s.from = o.position
	ok = parseIntegers(o.body, &s.serial, &s.parts, &s.through, &s.stateBytes)
	return s, ok
}

func appendIntegers(dst []byte, integers ...int64) []byte {
	for _, n := range integers {
		dst = binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	return dst
}

// parseIntegers wants data to be just these integers, and none to be negative.
func parseIntegers(data []byte, integers ...*int64) bool {
	if len(data) != 8*len(integers) {
		return false
	}
	for i, n := range integers {
		if *n = int64(binary.BigEndian.Uint64(data[8*i:])); *n < 0 {
			return false
		}
	}
	return true
}
