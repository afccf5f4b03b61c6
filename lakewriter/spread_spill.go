package lakewriter

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/google/uuid"

	"lakeward/internal/store"
)

const spillHeaderBytes, runBufferBytesMin = 12, 4 << 10

// spill keeps packed rows that do not fit in memory, in one object that only this
// process reads. It is written as runs, in each of which the parts' numbers rise, and
// read by merging them, so its memory does not grow with the number of parts. Each
// piece follows its part's number, its size and its checksum.
type spill struct {
	store store.Store
	name  string

	writer    store.Writer
	sizeBytes int64
	runEnds   []int64

	object store.Reader
	runs   []run
	piece  []byte
}

// run is a stretch of a spill, and the header of its next piece.
type run struct {
	*bufio.Reader
	header [spillHeaderBytes]byte
	ended  bool
}

func newSpill(s store.Store, dir string) *spill {
	return &spill{store: s, name: dir + "/" + stagingDir + "/spill-" + uuid.NewString()}
}

func (s *spill) write(ctx context.Context, number int, piece []byte) (err error) {
	if s.writer == nil {
		writer, err := s.store.Create(ctx, s.name)
		if err != nil {
			return err
		}
		s.writer = writer
	}
	header := make([]byte, 0, spillHeaderBytes)
	for _, word := range [...]uint32{uint32(number), uint32(len(piece)), checksum(number, piece)} {
		header = binary.LittleEndian.AppendUint32(header, word)
	}
	if _, err = s.writer.Write(header); err == nil {
		_, err = s.writer.Write(piece)
	}
	s.sizeBytes += int64(spillHeaderBytes + len(piece))
	return err
}

func checksum(number int, piece []byte) uint32 {
	return crc32.Update(uint32(number), crc32.IEEETable, piece)
}

func (s *spill) endRun() { s.runEnds = append(s.runEnds, s.sizeBytes) }

// rewind ends the writing, and shares some memory among the runs.
func (s *spill) rewind(ctx context.Context, memoryBytes int64) error {
	writer := s.writer
	s.writer = nil
	if err := writer.Finish(); err != nil {
		return err
	}
	object, err := s.store.Open(ctx, s.name)
	if err != nil {
		return err
	}
	s.object, s.runs = object, make([]run, len(s.runEnds))
	if object.Size() != s.sizeBytes {
		return s.wrap(errors.New("its size has changed"))
	}
	var start int64
	for i, end := range s.runEnds {
		bufferBytes := min(max(memoryBytes/int64(len(s.runs)), runBufferBytesMin), end-start)
		s.runs[i].Reader, start = bufio.NewReaderSize(io.NewSectionReader(object, start, end-start), int(bufferBytes)), end
		if err := s.runs[i].advance(); err != nil {
			return s.wrap(err)
		}
	}
	return nil
}

func (r *run) advance() error {
	_, err := io.ReadFull(r, r.header[:])
	if r.ended = errors.Is(err, io.EOF); r.ended {
		return nil
	}
	return err
}

func (r *run) word(i int) uint32 { return binary.LittleEndian.Uint32(r.header[4*i:]) }

// read visits a part's pieces in order. Parts must be read in the order of their numbers.
func (s *spill) read(number int, visit func(piece []byte) error) error {
	for i := range s.runs {
		for r := &s.runs[i]; !r.ended && int(r.word(0)) == number; {
			sizeBytes := int(min(int64(r.word(1)), s.sizeBytes))
			s.piece = slices.Grow(s.piece[:0], sizeBytes)[:sizeBytes]
			_, err := io.ReadFull(r, s.piece)
			if err == nil && checksum(number, s.piece) != r.word(2) {
				err = errors.New("it is damaged")
			}
			if err == nil {
				err = r.advance()
			}
			if err != nil {
				return s.wrap(err)
			}
			if err := visit(s.piece); err != nil {
				return err
			}
		}
	}
	return nil
}

// drained fails if any piece was not read, as a damaged number would cause.
func (s *spill) drained() error {
	if slices.ContainsFunc(s.runs, func(r run) bool { return !r.ended }) {
		return s.wrap(errors.New("it is damaged"))
	}
	return nil
}

func (s *spill) wrap(err error) error {
	return fmt.Errorf("reading back the temporary file %s: %w", s.store.Location(s.name), err)
}

func (s *spill) remove(ctx context.Context) {
	if s.writer != nil {
		s.writer.Abort()
		return
	}
	if s.object != nil {
		_ = s.object.Close()
	}
	_ = s.store.Delete(context.WithoutCancel(ctx), s.name) // a file left behind only takes space
}
