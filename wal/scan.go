package wal

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/rowblk"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble's framing, at the format version and with the table options of pebbleOptions.
const (
	// A table's block ends with | compression 1 | checksum 4 |.
	blockTrailerBytes = 5
	// A log file is pages of chunks, each of which starts with
	// | checksum 4 | length 2 | kind 1 | log number 4 |. Its kind is one of the
	// four below, plus 4 if a synced offset follows, as it does in all but a
	// store's first file.
	logPageBytes      = 32 << 10
	chunkHeaderBytes  = 11
	syncedOffsetBytes = 8

	chunkWhole = 5
	chunkFirst = 6
	chunkLast  = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func pebbleChecksum(data []byte) uint32 {
	return bits.RotateLeft32(crc32.Checksum(data, castagnoli), 17) + 0xa282ead8
}

// scanTable visits the keys of every sound block, and then reports the others.
func scanTable(ctx context.Context, path string, entries bool, visit func(item) bool) (err error) {
	defer recoverInto(&err)
	file, err := vfs.Default.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return err
	}
	reader, err := sstable.NewReader(ctx, readable, sstable.ReaderOptions{})
	if err != nil {
		return fmt.Errorf("its footer is damaged: %w", err)
	}
	defer func() { _ = reader.Close() }()
	layout, err := reader.Layout()
	if err != nil {
		return fmt.Errorf("its index is damaged: %w", err)
	}

	var buffer []byte
	damaged := 0
	read := func(h block.Handle) []byte {
		buffer = slices.Grow(buffer[:0], int(h.Length)+blockTrailerBytes)[:h.Length+blockTrailerBytes]
		_, err := file.ReadAt(buffer, int64(h.Offset))
		if err != nil || pebbleChecksum(buffer[:h.Length+1]) != binary.LittleEndian.Uint32(buffer[h.Length+1:]) {
			damaged++
			return nil
		}
		return buffer[:h.Length]
	}
	if layout.RangeDel.Length > 0 {
		read(layout.RangeDel)
	}
	// Entries sort first, so without them a table is read from its end.
	if !entries {
		slices.Reverse(layout.Data)
	}
	for _, h := range layout.Data {
		data := read(h.Handle)
		if data == nil {
			continue
		}
		more := true
		err := scanBlock(data, func(it item) bool {
			wanted := visit(it)
			more = more && wanted && (entries || it.key[0] != entryPrefix)
			return wanted
		})
		if err != nil {
			return err
		} else if !more {
			break
		}
	}
	if damaged > 0 {
		return fmt.Errorf("%d of its blocks cannot be read or fail their checksum", damaged)
	}
	return nil
}

func scanBlock(data []byte, visit func(item) bool) error {
	order := pebble.DefaultComparer
	iter, err := rowblk.NewIter(order.Compare, order.ComparePointSuffixes, order.Split, data, block.NoTransforms)
	if err != nil {
		return err
	}
	iter.SetHasValuePrefix(true)
	for kv := iter.First(); kv != nil; kv = iter.Next() {
		value, _, err := kv.Value(nil)
		if err != nil {
			return err
		}
		deleted := kv.Kind() != pebble.InternalKeyKindSet && kv.Kind() != pebble.InternalKeyKindSetWithDelete
		if !visit(item{key: kv.K.UserKey, value: value, deleted: deleted, sequence: uint64(kv.SeqNum())}) {
			break
		}
	}
	return iter.Close()
}

// scanLog visits the keys of every whole group in a log file. Whether any is
// missing shows in the groups' numbers, so only a failed read is an error.
func scanLog(path string, visit func(item) bool) error {
	number, err := strconv.ParseUint(strings.TrimSuffix(filepath.Base(path), ".log"), 10, 64)
	if err != nil {
		return nil //nolint:nilerr // It is not one of Pebble's files.
	}
	return withFile(path, func(file io.ReaderAt, sizeBytes int64) error {
		return scanGroups(file, sizeBytes, uint32(number), func(group []byte) bool { return scanGroup(group, visit) })
	})
}

// scanGroups finds the next sound chunk after damage, byte by byte. What an
// earlier use of a recycled file left behind has another log number.
func scanGroups(file io.ReaderAt, sizeBytes int64, number uint32, visit func([]byte) bool) (failure error) {
	var group []byte
	open := false
	buffer := make([]byte, logPageBytes)
	for at := int64(0); at < sizeBytes; at += logPageBytes {
		n, err := file.ReadAt(buffer, at)
		if err != nil && !errors.Is(err, io.EOF) {
			failure, open = err, false
			continue
		}
		for page := buffer[:n]; len(page) >= chunkHeaderBytes; {
			kind, start := page[6], chunkHeaderBytes
			if kind > chunkLast {
				kind, start = kind-4, start+syncedOffsetBytes
			}
			end := start + int(binary.LittleEndian.Uint16(page[4:]))
			if kind < chunkWhole || kind > chunkLast || binary.LittleEndian.Uint32(page[7:]) != number ||
				end > len(page) || pebbleChecksum(page[6:end]) != binary.LittleEndian.Uint32(page) {
				page, open = page[1:], false
				continue
			}
			if kind == chunkWhole || kind == chunkFirst {
				group, open = group[:0], true
			}
			if open {
				group = append(group, page[start:end]...)
			}
			if open && (kind == chunkWhole || kind == chunkLast) {
				if open = false; !visit(group) {
					return nil
				}
			}
			page = page[end:]
		}
	}
	return failure
}

// scanGroup passes over a batch that does not end with a mark, as all groups do.
func scanGroup(group []byte, visit func(item) bool) bool {
	if items, err := parseBatch(group); err == nil && len(items) > 0 {
		last := items[len(items)-1]
		if string(last.key) != string(markKey) || len(last.value) != markBytes {
			return true
		}
		for _, it := range items {
			if it.group = parseMark(last.value).groups; !visit(it) {
				return false
			}
		}
	}
	return true
}

// parseBatch leaves out range deletes, which only follow the counters.
func parseBatch(batch []byte) (items []item, err error) {
	defer recoverInto(&err)
	header, ok := batchrepr.ReadHeader(batch)
	if !ok {
		return nil, errDamaged
	}
	for reader, sequence := batchrepr.Read(batch), uint64(header.SeqNum); ; sequence++ {
		kind, key, value, ok, err := reader.Next()
		if !ok {
			return items, err
		}
		if kind == pebble.InternalKeyKindSet || kind == pebble.InternalKeyKindDelete {
			items = append(items, item{key: key, value: value, deleted: kind == pebble.InternalKeyKindDelete, sequence: sequence})
		}
	}
}
