package frame

import (
	"encoding/binary"
	"fmt"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Content is what a page holds after its levels.
type Content uint8

const (
	// Packed is bit-packed indexes, deltas or booleans, which seldom shrink much.
	Packed Content = iota
	// Doubles is values of eight bytes.
	Doubles
	// Strings is values that each follow their length, which takes four bytes.
	Strings
	// Other is any other plain values.
	Other
)

const (
	// A page below bytesToCompressMin cannot pay for the compressor's tables.
	bytesToCompressMin = 256

	// BlockBytes is the most that a block holds, and the farthest that a match reaches.
	BlockBytes = 128 << 10

	rawBlock, compressedBlock = 0, 2
	blockHeaderBytes          = 3
)

// A quick search of so many of a page's last bytes, where the values are, shows what a full one would save.
var probeBytes = [...]int{Packed: 1 << 10, Doubles: 1 << 10, Strings: 4 << 10, Other: 4 << 10}

// Compressor holds the scratch memory for making frames. The zero value is ready.
type Compressor struct {
	full      *zstd.Encoder
	probe     []byte
	matcher   *matcher
	sequences sequenceWriter
	literals  literalWriter
}

// Append appends page as one frame. Its values start at valuesAt. That and content
// only guide the search: the frame is right whatever they are.
func (c *Compressor) Append(dst, page []byte, content Content, valuesAt int) ([]byte, error) {
	if len(page) < bytesToCompressMin {
		return c.appendUnmatched(dst, page, len(page)), nil
	}
	sample, worthwhile := page[max(0, len(page)-probeBytes[content]):], 7.0/8
	if content == Packed {
		worthwhile = 1.0 / 2
	}
	c.probe = s2.Encode(c.probe[:cap(c.probe)], sample)
	ratio := float64(len(c.probe)) / float64(len(sample))

	if content == Doubles || content == Strings {
		// Doing worse than the probe shows matches that are not at the values' starts.
		matched, ok := c.appendMatched(dst, page, content, valuesAt)
		if ok && float64(len(matched)-len(dst)) <= ratio*float64(len(page)) {
			return matched, nil
		}
		dst = matched[:len(dst)]
	}
	if ratio > worthwhile && content == Strings {
		// Ids and base64 have no matches, but use few of a byte's values. Levels would spoil that.
		return c.appendUnmatched(dst, page, valuesAt), nil
	} else if ratio > worthwhile {
		return c.appendUnmatched(dst, page, len(page)), nil
	}
	if c.full == nil {
		var err error
		c.full, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(BlockBytes), zstd.WithEncoderCRC(false))
		if err != nil {
			return dst, fmt.Errorf("starting zstd: %w", err)
		}
	}
	return c.full.EncodeAll(page, dst), nil
}

// appendUnmatched appends a frame without matches, Huffman coded from codedAt on.
func (c *Compressor) appendUnmatched(dst, page []byte, codedAt int) []byte {
	const noSequences = 0
	dst = appendFrameHeader(dst, len(page))
	for last := false; !last; {
		block, start := page[:min(len(page), BlockBytes)], len(dst)
		if dst = append(dst, 0, 0, 0); codedAt > 0 {
			block = block[:min(len(block), codedAt)]
		} else {
			dst = append(c.literals.append(dst, block, true), noSequences)
		}
		page, codedAt, last = page[len(block):], codedAt-len(block), len(block) == len(page)
		dst = endBlock(dst, start, block, last)
	}
	return dst
}

// appendMatched appends a frame with matches at the values' starts, unless there are few.
func (c *Compressor) appendMatched(dst, page []byte, content Content, next int) (_ []byte, ok bool) {
	if c.matcher == nil {
		c.matcher = new(matcher)
	}
	m := c.matcher
	dst = appendFrameHeader(dst, len(page))
	for last := false; !last; {
		if next, ok = m.match(page, content, next); !ok {
			return dst, false
		}
		block := page[:min(len(page), BlockBytes)]
		page, last = page[len(block):], len(block) == len(page)
		start := len(dst)
		if dst = append(dst, 0, 0, 0); m.found >= sequencesMin {
			dst = c.literals.append(dst, m.literals[:m.kept], content == Strings)
			dst = c.sequences.append(dst, m.sequences[:m.found])
		}
		dst, next = endBlock(dst, start, block, last), next-len(block)
	}
	return dst, true
}

func appendFrameHeader(dst []byte, sizeBytes int) []byte {
	const (
		magic               = "\x28\xb5\x2f\xfd"
		fourByteContentSize = 2 << 6
		window128KiB        = (17 - 10) << 3
	)
	dst = append(append(dst, magic...), fourByteContentSize, window128KiB)
	return binary.LittleEndian.AppendUint32(dst, uint32(sizeBytes))
}

// endBlock fills in the header at start. If nothing follows that, or nothing shorter
// than the block, it stores the block as it is.
func endBlock(dst []byte, start int, block []byte, last bool) []byte {
	kind, size := compressedBlock, len(dst)-start-blockHeaderBytes
	if size == 0 || size >= len(block) {
		dst, kind, size = append(dst[:start+blockHeaderBytes], block...), rawBlock, len(block)
	}
	header := kind<<1 | size<<3
	if last {
		header |= 1
	}
	putLittleEndian(dst[start:start+blockHeaderBytes], uint64(header))
	return dst
}

func putLittleEndian(dst []byte, value uint64) {
	for i := range dst {
		dst[i] = byte(value >> (8 * i))
	}
}
