package parquet

import (
	"encoding/binary"
	"fmt"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

const (
	// A page below minBytesToCompress cannot pay for the compressor's tables.
	minBytesToCompress = 256
	// A page gets the full search for matches if a quick one saves one part in
	// minSavingDivisor of its last probeBytes, where the values are.
	probeBytes       = 4 << 10
	minSavingDivisor = 8

	windowBytes = 128 << 10
)

// compressor turns pages into zstd frames, spending effort only where it pays.
// Snappy would be quicker, but has no entropy coding: it leaves ids at their
// full size and decimal fractions a quarter larger.
//
// Pages that do not shrink are frames too. Choosing the codec by chunk would be
// legal, but parquet-go reads a whole column with that of its first row group.
type compressor struct {
	full    *zstd.Encoder
	huffman *huff0.Scratch
	probe   []byte
}

// appendFrame appends body, compressed. holdsBytes is for plain strings or binaries.
func (c *compressor) appendFrame(dst, body []byte, holdsBytes bool) ([]byte, error) {
	if len(body) < minBytesToCompress {
		return c.appendLiterals(dst, body, false), nil
	}
	sample := body[max(0, len(body)-probeBytes):]
	c.probe = s2.Encode(c.probe[:cap(c.probe)], sample)
	// Ids and base64 have no matches, but use few of a byte's values.
	if len(c.probe) > len(sample)-len(sample)/minSavingDivisor {
		return c.appendLiterals(dst, body, holdsBytes), nil
	}
	if c.full == nil {
		var err error
		c.full, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(windowBytes), zstd.WithEncoderCRC(false))
		if err != nil {
			return dst, fmt.Errorf("starting zstd: %w", err)
		}
	}
	return c.full.EncodeAll(body, dst), nil
}

// appendLiterals appends a frame without matches (RFC 8878, section 3.1.1),
// with or without Huffman coding. The zstd package cannot be told to skip its
// search, which on UUIDs takes three quarters of its time and saves 4%.
func (c *compressor) appendLiterals(dst, body []byte, huffman bool) []byte {
	const (
		frameMagic          = "\x28\xb5\x2f\xfd"
		fourByteContentSize = 2 << 6
		window128KiB        = (17 - 10) << 3

		rawBlock, compressedBlock = 0, 2
		// Huffman-coded literals in four streams, with two sizes of 18 bits.
		literalsKind, literalsHeaderBytes = 2 | 3<<2, 5
		noSequences                       = 0
	)
	dst = append(append(dst, frameMagic...), fourByteContentSize, window128KiB)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(body)))
	for last := 0; last == 0; {
		block := body[:min(len(body), windowBytes)]
		if body = body[len(block):]; len(body) == 0 {
			last = 1
		}
		var coded []byte
		if huffman {
			coded = c.huffmanCode(block)
		}
		if coded == nil {
			dst = append(appendLittleEndian(dst, uint64(last|rawBlock<<1|len(block)<<3), 3), block...)
			continue
		}
		dst = appendLittleEndian(dst, uint64(last|compressedBlock<<1|(literalsHeaderBytes+len(coded)+1)<<3), 3)
		dst = appendLittleEndian(dst, literalsKind|uint64(len(block))<<4|uint64(len(coded))<<22, literalsHeaderBytes)
		dst = append(append(dst, coded...), noSequences)
	}
	return dst
}

// huffmanCode returns nil unless it saves a sixteenth of the block.
func (c *compressor) huffmanCode(block []byte) []byte {
	if len(block) < minBytesToCompress {
		return nil
	}
	if c.huffman == nil {
		c.huffman = &huff0.Scratch{Reuse: huff0.ReusePolicyNone, WantLogLess: 4}
	}
	coded, _, err := huff0.Compress4X(block, c.huffman)
	if err != nil {
		return nil
	}
	return coded
}

func appendLittleEndian(dst []byte, value uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, value)[:len(dst)+size]
}
