package entry

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"lakeward/internal/entry/internal/gunzip"
)

const (
	bufferBytesMin = 64 << 10
	// snappyRatioMax is above what the format can reach: 64 bytes from 3.
	snappyRatioMax = 22
	// xerialHeaderBytes is the magic and two version numbers.
	xerialHeaderBytes = 16
	// zstdSlackBytes is more than a block. The decoder calls a block that does
	// not fit its buffer corrupt, so only an error this far from the end is real.
	zstdSlackBytes = 129 << 10
)

var (
	xerialMagic   = []byte("\x82SNAPPY\x00")
	errOverLimit  = errors.New("over the limit")
	errBadFraming = errors.New("a snappy block's length is wrong")
)

// inflater grows its buffer as output appears, or to a claimed size that the
// input at hand could really inflate to.
type inflater struct {
	buffer []byte
	// handed is the last batch that a Handover gave in place of inflating.
	handed *[]byte
	source bytes.Reader
	gunzip *gunzip.Decoder
	gzip   *gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

func (f *inflater) inflate(codec Codec, data []byte, limit int) ([]byte, error) {
	f.buffer = f.buffer[:0]
	f.source.Reset(data)
	defer f.source.Reset(nil)
	var err error
	switch codec {
	case Uncompressed:
	case Gzip:
		err = f.inflateGzip(data, limit)
	case Snappy:
		err = f.inflateSnappy(data, limit)
	case LZ4:
		err = f.inflateLZ4(&f.source, limit)
	case Zstd:
		err = f.inflateZstd(data, limit)
	default:
		err = fmt.Errorf("codec %d is unknown", codec)
	}
	if codec != Uncompressed {
		data = f.buffer
	}
	return judgeInflated(data, limit, err)
}

// unwrap inflates the set in a compressed message.
func (f *inflater) unwrap(m message, magic byte, limit int) ([]byte, error) {
	if m.codec != LZ4 || magic != 0 {
		return f.inflate(m.codec, m.value, limit)
	}
	header, rest := mendLZ4(m.value)
	f.buffer = f.buffer[:0]
	f.source.Reset(rest)
	defer f.source.Reset(nil)
	err := f.inflateLZ4(io.MultiReader(bytes.NewReader(header), &f.source), limit)
	return judgeInflated(f.buffer, limit, err)
}

func judgeInflated(data []byte, limit int, err error) ([]byte, error) {
	if errors.Is(err, errOverLimit) || len(data) > limit {
		return nil, fmt.Errorf("%w: its records inflate to more than %d bytes; send smaller batches", ErrTooLarge, limit)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: its records do not inflate: %w", ErrInvalid, err)
	}
	return data, nil
}

// grow makes room for at least size bytes in all. It stops one byte past the
// limit, which is enough to tell a full buffer from too much output.
func (f *inflater) grow(size, limit int) {
	if size > cap(f.buffer) {
		size = min(max(size, 4*cap(f.buffer), bufferBytesMin), limit+1)
		f.buffer = append(make([]byte, 0, size), f.buffer...)
	}
}

func (f *inflater) drain(r io.Reader, limit int) error {
	for len(f.buffer) <= limit {
		f.grow(len(f.buffer)+1, limit)
		n, err := r.Read(f.buffer[len(f.buffer):min(cap(f.buffer), limit+1)])
		f.buffer = f.buffer[:len(f.buffer)+n]
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return errOverLimit
}

// inflateGzip leaves all that is unusual or damaged to the library.
func (f *inflater) inflateGzip(data []byte, limit int) error {
	if size, ok := gunzip.Size(data); ok && size <= limit {
		if f.gunzip == nil {
			f.gunzip = new(gunzip.Decoder)
		}
		f.grow(size+gunzip.SlackBytes, limit+gunzip.SlackBytes)
		if f.gunzip.Inflate(f.buffer[:size+gunzip.SlackBytes], data) {
			f.buffer = f.buffer[:size]
			return nil
		}
	}
	if f.gzip == nil {
		f.gzip = new(gzip.Reader)
	}
	if err := f.gzip.Reset(&f.source); err != nil {
		return err
	}
	return f.drain(f.gzip, limit)
}

func (f *inflater) inflateLZ4(frame io.Reader, limit int) error {
	if f.lz4 == nil {
		f.lz4 = lz4.NewReader(nil)
	}
	f.lz4.Reset(frame)
	return f.drain(f.lz4, limit)
}

// inflateSnappy takes one raw block (librdkafka, franz-go) or xerial's framing
// of many (Java, sarama).
func (f *inflater) inflateSnappy(data []byte, limit int) error {
	if len(data) < xerialHeaderBytes || !bytes.HasPrefix(data, xerialMagic) {
		return f.inflateSnappyBlock(data, limit)
	}
	for len(data) > 0 {
		if len(data) >= xerialHeaderBytes && bytes.HasPrefix(data, xerialMagic) {
			data = data[xerialHeaderBytes:] // Streams may be concatenated.
			continue
		}
		if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
			return errBadFraming
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		if err := f.inflateSnappyBlock(data[4:end], limit); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

func (f *inflater) inflateSnappyBlock(block []byte, limit int) error {
	size, err := snappy.DecodedLen(block)
	start := len(f.buffer)
	switch {
	case err != nil:
		return err
	case size/snappyRatioMax > len(block):
		return errBadFraming
	case size > limit-start:
		return errOverLimit
	}
	f.grow(start+size, limit)
	f.buffer = f.buffer[:start+size]
	_, err = snappy.Decode(f.buffer[start:], block)
	return err
}

// inflateZstd decodes in one call, which needs no window besides the output,
// and starts again with more room if the output does not fit.
func (f *inflater) inflateZstd(data []byte, limit int) (err error) {
	if f.zstd == nil {
		f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return err
		}
	}
	for size := min(len(data), limit) + 1; ; size = cap(f.buffer) - zstdSlackBytes + 1 {
		f.grow(size+zstdSlackBytes, limit+zstdSlackBytes)
		room := min(cap(f.buffer), limit+1+zstdSlackBytes)
		out, err := f.zstd.DecodeAll(data, f.buffer[:0:room])
		switch {
		case err == nil:
			if len(out) > 0 && &out[0] != &f.buffer[:1][0] {
				f.buffer = out // The decoder may move to a buffer of its own.
			}
			f.buffer = f.buffer[:len(out)]
			return nil
		case !errors.Is(err, zstd.ErrDecoderSizeExceeded) && len(out) < room-zstdSlackBytes:
			return err
		case room-zstdSlackBytes > limit:
			return errOverLimit
		}
	}
}
