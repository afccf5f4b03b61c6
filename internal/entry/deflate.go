package entry

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/pierrec/lz4/v4"
)

const (
	deflateBlockBytes = 64 << 10
	xerialVersions    = "\x00\x00\x00\x01\x00\x00\x00\x01"
)

// deflater compresses a stream with the codecs of legacy sets, in the forms that
// every Kafka consumer reads. It makes each codec when that is first needed.
type deflater struct {
	// out is what the codecs write to, so that they don't keep a batch alive.
	out    struct{ io.Writer }
	codec  io.WriteCloser // nil unless a compressed stream is under way
	blocks *bufio.Writer
	gzip   *gzip.Writer
	lz4    *lz4.Writer
	xerial xerialWriter
}

func (f *deflater) start(codec Codec, out io.Writer) (_ io.Writer, err error) {
	f.out.Writer = out
	switch codec {
	case Gzip:
		if f.gzip == nil {
			f.gzip = gzip.NewWriter(nil)
		}
		f.gzip.Reset(&f.out)
		f.codec = f.gzip
	case LZ4:
		if f.lz4 == nil {
			f.lz4 = lz4.NewWriter(nil)
		}
		f.lz4.Reset(&f.out)
		f.codec, err = f.lz4, f.lz4.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
	case Snappy:
		f.xerial.out, f.codec = &f.out, &f.xerial
		_, err = out.Write(slices.Concat(xerialMagic, []byte(xerialVersions)))
	default:
		return out, nil
	}
	if f.blocks == nil {
		f.blocks = bufio.NewWriterSize(nil, deflateBlockBytes)
	}
	f.blocks.Reset(f.codec)
	return f.blocks, err
}

func (f *deflater) finish() error {
	if f.codec == nil {
		return nil
	}
	if err := f.blocks.Flush(); err != nil {
		return err
	}
	return f.codec.Close()
}

func (f *deflater) forget() { f.out.Writer, f.codec = io.Discard, nil }

// xerialWriter writes the blocks that follow xerial's header.
type xerialWriter struct {
	out   io.Writer
	block []byte
}

func (w *xerialWriter) Write(p []byte) (int, error) {
	if w.block == nil {
		w.block = make([]byte, 4+snappy.MaxEncodedLen(deflateBlockBytes))
	}
	for chunk := range slices.Chunk(p, deflateBlockBytes) {
		size := len(snappy.Encode(w.block[4:], chunk))
		binary.BigEndian.PutUint32(w.block, uint32(size))
		if _, err := w.out.Write(w.block[:4+size]); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (*xerialWriter) Close() error { return nil }
