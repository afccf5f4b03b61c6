package parquet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

const (
	// A file with a longer footer is not copied.
	copiedFooterBytesMax = 16 << 20
	// copyBytes is all of a file's pages that is in memory while it is copied.
	copyBytes = 256 << 10
	// Our pages' headers have no bounds, and are shorter than this.
	headerBytesMax = 64
)

// ErrDamaged is a file whose pages are not as they were written.
var ErrDamaged = errors.New("the file is damaged")

// Original is a file whose row groups can be copied into another as they are.
type Original struct {
	content io.ReaderAt
	schema  *delta.Type
	footer  *format.FileMetaData
	totals  []total
}

// OpenOriginal returns nil unless File wrote the file, with row groups of a fair size,
// and stored it just as it would this schema. A Reader may still read the file, or say what is wrong.
func OpenOriginal(content io.ReaderAt, sizeBytes int64, schema *delta.Type, layout delta.Layout) *Original {
	var tail [4 + len(magic)]byte
	end := sizeBytes - int64(len(tail))
	if n, _ := content.ReadAt(tail[:], end); n < len(tail) || string(tail[4:]) != magic {
		return nil
	}
	footerBytes := int64(binary.LittleEndian.Uint32(tail[:]))
	if footerBytes > min(end, copiedFooterBytesMax) {
		return nil
	}
	footer := make([]byte, footerBytes)
	if n, _ := content.ReadAt(footer, end-footerBytes); n < len(footer) {
		return nil
	}
	o := &Original{content: content, schema: schema}
	if o.footer, o.totals = unseal(footer); o.footer == nil {
		return nil
	}
	root := columns.New(schema).Root
	if checkSchema(root) != nil {
		return nil
	}
	wanted, err := newFileSchema(root, layout)
	if err != nil || !sameElements(wanted.elements, o.footer.Schema) || len(o.totals) != len(wanted.stored) || !o.fills(end-footerBytes) {
		return nil
	}
	return o
}

func sameElements(a, b []format.SchemaElement) bool {
	x, xErr := thrift.Marshal(new(thrift.CompactProtocol), a)
	y, yErr := thrift.Marshal(new(thrift.CompactProtocol), b)
	return xErr == nil && yErr == nil && bytes.Equal(x, y)
}

// fills reports whether the chunks lie back to back from the file's magic to its footer.
func (o *Original) fills(footerOffset int64) bool {
	offset := int64(len(magic))
	for _, group := range o.footer.RowGroups {
		if group.FileOffset != offset || len(group.Columns) != len(o.totals) {
			return false
		}
		for i := range group.Columns {
			offset += group.Columns[i].MetaData.TotalCompressedSize
		}
		if offset != group.FileOffset+group.TotalCompressedSize {
			return false
		}
	}
	return offset == footerOffset && len(o.footer.RowGroups) > 0
}

// Rows is the number of rows in the file.
func (o *Original) Rows() int64 { return o.footer.NumRows }

// Columns is the number of column chunks in all its row groups.
func (o *Original) Columns() int { return len(o.footer.RowGroups) * len(o.totals) }

// Copy appends the row groups of o, which must have been opened with the file's layout and
// must not be used again. It checks each page on its way, and calls pause after each row group.
func (f *File) Copy(o *Original, pause func() error) error {
	if !f.admits(o.schema, len(o.footer.RowGroups)) {
		return f.err
	}
	f.begin()
	pages, headerSums := bufio.NewReaderSize(nil, copyBytes), make([]int64, len(o.totals))
	for _, group := range o.footer.RowGroups {
		// Reading a row group writes it.
		shift := f.sizeBytes - group.FileOffset
		pages.Reset(io.TeeReader(io.NewSectionReader(o.content, group.FileOffset, group.TotalCompressedSize), pageSink{f}))
		for i := range group.Columns {
			m := &group.Columns[i].MetaData
			headerSum, err := checkPages(pages, m.TotalCompressedSize)
			if headerSums[i] += headerSum; err != nil || f.err != nil {
				return f.failDamaged(m, err)
			}
			if m.DataPageOffset += shift; m.DictionaryPageOffset != 0 {
				m.DictionaryPageOffset += shift
			}
		}
		group.FileOffset, group.Ordinal = group.FileOffset+shift, int16(len(f.rowGroups))
		f.rows, f.rowGroups = f.rows+group.NumRows, append(f.rowGroups, group)
		if f.err = pause(); f.err != nil {
			return f.err
		}
	}
	for i, t := range o.totals {
		m := &o.footer.RowGroups[0].Columns[i].MetaData
		if headerSums[i] != t.headerSum {
			return f.failDamaged(m, errors.New("its pages' headers do not match their checksum"))
		}
		f.totals[i].nullRows += t.nullRows
		f.totals[i].headerSum += t.headerSum
		f.totals[i].bounds.merge(m.Type, &t.bounds)
	}
	return nil
}

// failDamaged blames a column of the original, unless it was the writing that failed.
func (f *File) failDamaged(m *format.ColumnMetaData, cause error) error {
	if f.err == nil {
		f.err = fmt.Errorf("%w: column %q: %s", ErrDamaged, strings.Join(m.PathInSchema, "."), cause.Error())
	}
	return f.err
}

type pageSink struct{ file *File }

func (s pageSink) Write(p []byte) (int, error) {
	s.file.write(p)
	return len(p), s.file.err
}

// checkPages reads a chunk of sizeBytes, holds each page against its checksum, and returns the sum of its headers.
func checkPages(pages *bufio.Reader, sizeBytes int64) (headerSum int64, _ error) {
	for sizeBytes > 0 {
		// The row group may end sooner, and then a header that is cut off fails to parse.
		start, _ := pages.Peek(headerBytesMax)
		reader := new(thrift.CompactProtocol).NewReaderFromBytes(start)
		var header format.PageHeader
		if err := thrift.NewDecoder(reader).Decode(&header); err != nil {
			return 0, fmt.Errorf("a page's header: %w", err)
		}
		headerSum += sumOfHeader(start[:reader.BytesRead()])
		headerBytes, _ := pages.Discard(reader.BytesRead()) // they are in the buffer
		if sum, err := sumNext(pages, int(header.CompressedPageSize)); err != nil {
			return 0, err
		} else if sum != uint32(header.CRC) {
			return 0, errors.New("a page does not match its checksum")
		}
		sizeBytes -= int64(headerBytes) + int64(header.CompressedPageSize)
	}
	if sizeBytes != 0 {
		return 0, errors.New("its pages do not add up to what the footer says")
	}
	return headerSum, nil
}

func sumNext(pages *bufio.Reader, sizeBytes int) (sum uint32, _ error) {
	if sizeBytes <= 0 {
		return 0, errors.New("a page has no size")
	}
	for sizeBytes > 0 {
		part, err := pages.Peek(min(sizeBytes, max(1, pages.Buffered())))
		if err != nil {
			return 0, fmt.Errorf("reading a page: %w", err)
		}
		sum, sizeBytes = crc32.Update(sum, crc32.IEEETable, part), sizeBytes-len(part)
		_, _ = pages.Discard(len(part))
	}
	return sum, nil
}
