package bulk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"
)

const (
	// Suffix ends the name of every file.
	Suffix = ".bulk"
	// AddressBytes is the size of a stored Address.
	AddressBytes = 8 + 4 + 4
	// A record starts with | checksum 4 | offset 4 | size 4 | key length 4 | group 8 |.
	headerBytes = 24
)

// ErrDamaged says that a record is cut short or fails its checksum.
var ErrDamaged = errors.New("the record is cut short or fails its checksum")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Address is where a record is.
type Address struct {
	File         uint64
	Offset, Size int
}

// End is the offset behind the record.
func (a Address) End() int { return a.Offset + a.Size }

// ValueBytes returns the size of the value, given its key.
func (a Address) ValueBytes(key []byte) int { return a.Size - headerBytes - len(key) }

// Append adds the stored form of a to dst.
func (a Address) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, a.File)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, uint32(a.Offset)), uint32(a.Size))
}

// ParseAddress reverses Append.
func ParseAddress(data []byte) (a Address, ok bool) {
	if len(data) != AddressBytes {
		return a, false
	}
	return Address{binary.BigEndian.Uint64(data), int(binary.BigEndian.Uint32(data[8:])), int(binary.BigEndian.Uint32(data[12:]))}, true
}

// Name returns the name of a file.
func Name(file uint64) string { return fmt.Sprintf("%06d%s", file, Suffix) }

// ParseName reverses Name.
func ParseName(name string) (file uint64, ok bool) {
	file, err := strconv.ParseUint(strings.TrimSuffix(name, Suffix), 10, 64)
	return file, err == nil && name == Name(file)
}

// Record says what it holds and who wrote it, so that it can be salvaged without the index.
type Record struct {
	Group      uint64
	Key, Value []byte
}

// checksum starts from the file's number, so that what a reused file held before is not sound.
func checksum(file uint64, record []byte) uint32 {
	return crc32.Update(uint32(file), castagnoli, record[4:])
}

// layOut fills in all of a record but its checksum, and returns the room for its value.
func layOut(record []byte, a Address, group uint64, key []byte) (value []byte) {
	binary.BigEndian.PutUint32(record[4:], uint32(a.Offset))
	binary.BigEndian.PutUint32(record[8:], uint32(a.Size))
	binary.BigEndian.PutUint32(record[12:], uint32(len(key)))
	binary.BigEndian.PutUint64(record[16:], group)
	return record[headerBytes+copy(record[headerBytes:], key):]
}

// split takes a record that is known to be sound.
func split(record []byte) Record {
	value := headerBytes + int(binary.BigEndian.Uint32(record[12:]))
	return Record{binary.BigEndian.Uint64(record[16:]), record[headerBytes:value], record[value:len(record):len(record)]}
}

// soundBytes returns the size of the sound record that data starts with, or 0.
func soundBytes(data []byte, file uint64, offset int) int {
	if len(data) < headerBytes || binary.BigEndian.Uint32(data[4:]) != uint32(offset) {
		return 0
	}
	size, keyBytes := int64(binary.BigEndian.Uint32(data[8:])), int64(binary.BigEndian.Uint32(data[12:]))
	if size < headerBytes+keyBytes || size > int64(len(data)) || checksum(file, data[:size]) != binary.BigEndian.Uint32(data) {
		return 0
	}
	return int(size)
}

// Scan visits every sound record of a file. After padding or damage it finds the
// next one byte by byte, so only a failed read is an error.
func Scan(from io.ReaderAt, sizeBytes int64, file uint64, visit func(Record) bool) (failure error) {
	const stepBytes = 64 << 10
	data := make([]byte, sizeBytes)
	for at := 0; at < len(data); at += stepBytes {
		if _, err := from.ReadAt(data[at:min(at+stepBytes, len(data))], int64(at)); err != nil && !errors.Is(err, io.EOF) {
			failure = err
		}
	}
	for at := 0; at < len(data); {
		size := soundBytes(data[at:], file, at)
		if size > 0 && !visit(split(data[at:at+size])) {
			return nil
		}
		at += max(size, 1)
	}
	return failure
}
