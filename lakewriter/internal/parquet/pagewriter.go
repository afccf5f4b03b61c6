package parquet

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/lakewriter/internal/parquet/internal/frame"
)

// maxRowBytes is how large one row can make a page. Its header holds sizes in
// 32 bits, and framing adds a little.
const maxRowBytes = math.MaxInt32 - 1<<20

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
	header     format.PageHeader
	marshalled bytes.Buffer
	marshaller *thrift.Encoder
}

func (w *pageWriter) writeDictionaryPage(g *RowGroup, c *chunk, entries int) error {
	w.header = format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(entries), Encoding: format.Plain}),
	}
	content := contentOf(c.physical, format.Plain)
	// Beside their indexes, so few numbers are not worth a search.
	if !isBytes(c.physical) && entries <= c.values/16 {
		content = frame.Packed
	}
	err := w.write(g, c, content)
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
	return w.write(g, c, contentOf(c.physical, c.encoding))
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

// write adds the page to g and its sizes to c.
func (w *pageWriter) write(g *RowGroup, c *chunk, content frame.Content) error {
	if len(w.body) > maxRowBytes {
		return fmt.Errorf("one row has %d bytes in it, more than a Parquet page holds; send smaller records", len(w.body))
	}
	var err error
	if w.compressed, err = w.compressor.Append(w.compressed[:0], w.body, content, w.valuesAt); err != nil {
		return err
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
