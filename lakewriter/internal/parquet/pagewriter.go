package parquet

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/parquet-go/parquet-go/format"

	"lakeward/lakewriter/internal/parquet/internal/frame"
)

// rowBytesMax is how large one row can make a page. Its header holds sizes in
// 32 bits, and framing adds a little.
const rowBytesMax = math.MaxInt32 - 1<<20

// pageWriter compresses pages and puts headers before them. Pages that do not shrink are
// zstd frames too. Choosing the codec by chunk would be legal, but parquet-go reads a
// whole column with that of its first row group.
type pageWriter struct {
	// body is the next page, uncompressed.
	body []byte
	// valuesAt is where its levels end.
	valuesAt int

	compressor frame.Compressor
	compressed []byte
}

func (w *pageWriter) writeDictionaryPage(g *RowGroup, c *chunk, entries int) error {
	content := contentOf(c.physical, format.Plain)
	// Beside their indexes, so few numbers are not worth a search.
	if !isBytes(c.physical) && entries <= c.values/16 {
		content = frame.Packed
	}
	err := w.write(g, c, content, format.DictionaryPage, int32(entries), int32(format.Plain))
	c.dictionaryBytes = c.sizeBytes
	return err
}

func (w *pageWriter) writeDataPage(g *RowGroup, c *chunk, p span) error {
	c.dataPages++
	return w.write(g, c, contentOf(c.physical, c.encoding), format.DataPage,
		int32(p.slotEnd-p.slot), int32(c.encoding), int32(format.RLE), int32(format.RLE))
}

func contentOf(physical format.Type, encoding format.Encoding) frame.Content {
	switch {
	case encoding != format.Plain || physical == format.Boolean:
		return frame.Packed
	case physical == format.Double:
		return frame.Doubles
	case physical == format.ByteArray:
		return frame.Strings
	}
	return frame.Other
}

// write adds the page to g and its sizes to c. details are the first fields of its kind's own header.
func (w *pageWriter) write(g *RowGroup, c *chunk, content frame.Content, kind format.PageType, details ...int32) error {
	if len(w.body) > rowBytesMax {
		return fmt.Errorf("one row has %d bytes in it, more than a Parquet page holds; send smaller records", len(w.body))
	}
	var err error
	if w.compressed, err = w.compressor.Append(w.compressed[:0], w.body, content, w.valuesAt); err != nil {
		return err
	}
	start := len(g.data)
	g.data = appendFields(g.data, int32(kind), int32(len(w.body)), int32(len(w.compressed)), int32(crc32.ChecksumIEEE(w.compressed)))
	// The checksum is field 4, a data page's own header field 5, and a dictionary page's field 7.
	step := byte(1)
	if kind == format.DictionaryPage {
		step = 3
	}
	g.data = append(appendFields(append(g.data, step<<4|thriftStruct), details...), thriftStop, thriftStop)
	headerBytes := len(g.data) - start
	c.headerSum += sumOfHeader(g.data[start:])
	g.data = append(g.data, w.compressed...)
	c.sizeBytes += headerBytes + len(w.compressed)
	c.uncompressedBytes += headerBytes + len(w.body)
	return nil
}

// In Thrift's compact protocol a field starts with its distance from the one before, and its type.
// Marshalling a header by reflection would take as long as encoding a small page.
const thriftStop, thriftInt32, thriftStruct = 0, 5, 12

func appendFields(dst []byte, fields ...int32) []byte {
	for _, field := range fields {
		dst = binary.AppendVarint(append(dst, 1<<4|thriftInt32), int64(field))
	}
	return dst
}
