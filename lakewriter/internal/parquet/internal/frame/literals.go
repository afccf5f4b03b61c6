package frame

import "github.com/klauspost/compress/huff0"

// literalWriter writes a block's literals section (RFC 8878, section 3.1.1.3.1).
type literalWriter struct {
	pairs   *pairCoder
	general *huff0.Scratch
}

// append uses Huffman coding if it is asked to and that saves a sixteenth.
func (w *literalWriter) append(dst, literals []byte, huffman bool) []byte {
	const (
		// Raw literals have a size of 20 bits. Coded ones are in four streams, with two sizes of 18.
		raw, rawHeaderBytes     = 0 | 3<<2, 3
		coded, codedHeaderBytes = 2 | 3<<2, 5
	)
	start := len(dst)
	if huffman && len(literals) >= bytesToCompressMin {
		dst = w.appendCoded(append(dst, make([]byte, codedHeaderBytes)...), literals)
		if size := len(dst) - start - codedHeaderBytes; size > 0 && size < len(literals)-len(literals)/16 {
			putLittleEndian(dst[start:start+codedHeaderBytes], coded|uint64(len(literals))<<4|uint64(size)<<22)
			return dst
		}
	}
	dst = append(dst[:start], make([]byte, rawHeaderBytes)...)
	putLittleEndian(dst[start:], raw|uint64(len(literals))<<4)
	return append(dst, literals...)
}

// appendCoded appends a Huffman table and four streams, or nothing.
func (w *literalWriter) appendCoded(dst, literals []byte) []byte {
	if len(literals) >= pairedBytesMin {
		if w.pairs == nil {
			w.pairs = new(pairCoder)
		}
		coded, ok := w.pairs.append(dst, literals)
		if ok {
			return coded
		}
		dst = coded[:len(dst)]
	}
	if w.general == nil {
		w.general = &huff0.Scratch{Reuse: huff0.ReusePolicyNone, WantLogLess: 4}
	}
	coded, _, err := huff0.Compress4X(literals, w.general)
	if err != nil {
		return dst
	}
	return append(dst, coded...)
}
