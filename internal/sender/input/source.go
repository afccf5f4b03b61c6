package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	bufferBytes = 64 << 10
	// zstdWindowBytesMax is what the zstd command takes without --long.
	zstdWindowBytesMax = 128 << 20
)

var gzipMagic, zstdMagic = []byte{0x1f, 0x8b}, []byte{0x28, 0xb5, 0x2f, 0xfd}

// source is where a file's bytes come from. A regular file is held open only
// while it is read, so that a command may name thousands.
type source struct {
	// path is empty for standard input.
	path string
	file *os.File
	// info is as of the first opening. What is appended later is not read.
	info fs.FileInfo
	// start is where standard input stood.
	start int64
	// closers release what the current reading holds.
	closers []func()
}

func (s *source) isRegular() bool { return s.info.Mode().IsRegular() }

func (s *source) size() int64 { return s.info.Size() - s.start }

// open returns how many bytes a regular file has gained since it was first opened.
func (s *source) open() (gained int64, err error) {
	if s.path != "" {
		file, err := os.Open(s.path)
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			return 0, pathError.Err
		}
		s.file, s.closers = file, append(s.closers, func() { _ = file.Close() })
	}
	info, err := s.file.Stat()
	switch {
	case err != nil:
		return 0, err
	case info.IsDir():
		return 0, errors.New("it is a directory; name its files, like DIRECTORY/*.csv")
	case s.info == nil:
		if s.info = info; s.isRegular() {
			s.start, err = s.file.Seek(0, io.SeekCurrent)
		}
		return 0, err
	case !os.SameFile(info, s.info) || info.Size() < s.info.Size():
		return 0, errChanged
	}
	return info.Size() - s.info.Size(), nil
}

var errChanged = errors.New("it has changed since it was checked; send it once nothing writes to it")

func (s *source) close() {
	for i := len(s.closers) - 1; i >= 0; i-- {
		s.closers[i]()
	}
	s.closers = nil
}

func (s *source) section() *io.SectionReader { return io.NewSectionReader(s.file, s.start, s.size()) }

// inflated returns the bytes of a regular file from its start, or those of a pipe.
// It tells progress how many it has read.
func (s *source) inflated(ctx context.Context, progress func(read int64)) (_ *bufio.Reader, compressed bool, err error) {
	counted := &countedReader{ctx: ctx, from: s.file, progress: progress}
	if s.isRegular() {
		counted.from = s.section()
	}
	raw := bufio.NewReaderSize(counted, bufferBytes)
	var inflater io.Reader
	switch {
	case startsWith(raw, gzipMagic):
		inflater, err = gzip.NewReader(raw)
	case startsWith(raw, zstdMagic):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindowBytesMax)); err == nil {
			inflater, s.closers = decoder, append(s.closers, decoder.Close)
		}
	default:
		return raw, false, nil
	}
	if err != nil {
		return nil, true, damagedCompression(err)
	}
	return bufio.NewReaderSize(&inflatedReader{from: inflater}, bufferBytes), true, nil
}

// startsWith waits for no more bytes than it takes to tell, as a pipe may be slow.
func startsWith(r *bufio.Reader, prefix []byte) bool {
	for n := 1; n <= len(prefix); n++ {
		if head, _ := r.Peek(n); !bytes.Equal(head, prefix[:n]) {
			return false
		}
	}
	return true
}

// countedReader repeats its error, as inflatedReader does, because a look ahead drops it.
type countedReader struct {
	ctx      context.Context
	from     io.Reader
	progress func(int64)
	read     int64
	err      error
}

func (c *countedReader) Read(p []byte) (n int, _ error) {
	if c.err == nil {
		c.err = c.ctx.Err()
	}
	if c.err == nil {
		n, c.err = c.from.Read(p)
		c.read += int64(n)
		c.progress(c.read)
	}
	return n, c.err
}

type inflatedReader struct {
	from io.Reader
	err  error
}

func (r *inflatedReader) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		if n, r.err = r.from.Read(p); r.err != nil && !errors.Is(r.err, io.EOF) {
			r.err = damagedCompression(r.err)
		}
	}
	return n, r.err
}

func damagedCompression(cause error) error {
	return fmt.Errorf("it cannot be inflated: %w; if it is cut off or damaged, fetch it again", cause)
}

// spool makes a temporary file of r the source, for a format that is read from its end.
func (s *source) spool(r io.Reader) (remove func(), err error) {
	file, err := os.CreateTemp("", "lakeward-send-")
	if err == nil {
		// Where an open file can lose its name, not even a kill leaves it behind.
		named := os.Remove(file.Name()) != nil
		remove = func() {
			if _ = file.Close(); named {
				_ = os.Remove(file.Name())
			}
		}
		_, err = io.Copy(file, r)
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return remove, fmt.Errorf("piped or compressed Parquet needs a temporary file: %w; set TMPDIR to a directory with room", err)
	}
	if err != nil {
		return remove, err
	}
	s.close()
	s.path, s.file, s.start = "", file, 0
	s.info, err = file.Stat()
	return remove, err
}
