package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxRowBytes is how large one row can make a page: its header holds sizes
	// in 32 bits, and snappy may add a sixth.
	maxRowBytes = math.MaxInt32 / 7 * 6
	// A page is compressed if that saves one part in minSavingDivisor. Less is
	// not worth every reader's time.
	minSavingDivisor = 16
)

// pageWriter compresses pages and puts headers before them.
//
// Every chunk names snappy as its codec, and a page that snappy does not shrink
// is stored as one literal. Choosing by chunk would be legal, but parquet-go
// reads a whole column with the codec of its first row group.
type pageWriter struct {
	// body is the next page, uncompressed.
	body []byte

	compressed []byte
	header     format.PageHeader
	marshalled bytes.Buffer
	marshaller *thrift.Encoder
}

func (w *pageWriter) writeDictionaryPage(g *RowGroup, c *chunk, entries int) error {
	w.header = format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(entries), Encoding: format.Plain}),
	}
	err := w.write(g, c)
	c.dictionaryBytes = c.sizeBytes
	return err
}

func (w *pageWriter) writeDataPage(g *RowGroup, c *chunk, p span) error {
	slots := p.slotEnd - p.slot
	w.header = format.PageHeader{
		Type: format.DataPage,
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues:               int32(slots),
			Encoding:                c.encoding,
			DefinitionLevelEncoding: format.RLE,
			RepetitionLevelEncoding: format.RLE,
			// parquet-go writes this count even if it is left at zero.
			Statistics: format.Statistics{NullCount: int64(slots - (p.valueEnd - p.value))},
		}),
	}
	c.dataPages++
	return w.write(g, c)
}

// write adds the page to g and its sizes to c.
func (w *pageWriter) write(g *RowGroup, c *chunk) error {
	if len(w.body) > maxRowBytes {
		return fmt.Errorf("one row has %d bytes in it, more than a Parquet page holds; send smaller records", len(w.body))
	}
	// Trying is cheap: the encoder skips ahead ever faster while it finds no matches.
	w.compressed = s2.EncodeSnappy(slices.Grow(w.compressed[:0], s2.MaxEncodedLen(len(w.body))), w.body)
	if saved := len(w.body) - len(w.compressed); saved > 0 && saved < len(w.body)/minSavingDivisor {
		w.compressed = appendSnappyLiteral(w.compressed[:0], w.body)
	}
	w.header.UncompressedPageSize = int32(len(w.body))
	w.header.CompressedPageSize = int32(len(w.compressed))
	w.header.CRC = int32(crc32.ChecksumIEEE(w.compressed))

	if w.marshaller == nil {
		w.marshaller = thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(&w.marshalled))
	}
	w.marshalled.Reset()
	if err := w.marshaller.Encode(&w.header); err != nil {
		return fmt.Errorf("encoding a page header: %w", err)
	}
	g.data = append(append(g.data, w.marshalled.Bytes()...), w.compressed...)
	c.sizeBytes += w.marshalled.Len() + len(w.compressed)
	c.uncompressedBytes += w.marshalled.Len() + len(w.body)
	return nil
}

// appendSnappyLiteral appends a snappy block that holds body, which is not empty, as it is.
func appendSnappyLiteral(dst, body []byte) []byte {
	const literalWithFourByteLength = 63 << 2
	dst = append(binary.AppendUvarint(dst, uint64(len(body))), literalWithFourByteLength)
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(body)-1)), body...)
}
