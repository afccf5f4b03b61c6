package definitions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"lakeward/internal/store"
)

// sequence is a folder of numbered objects, as far as it has been read.
type sequence struct {
	store  store.Store
	folder string
	next   uint64
	// newest is the content of object next-1. Its random ids tell this lake
	// from one that has taken its place.
	newest []byte
}

type replayer func(number uint64, data []byte) error

func baseName(number uint64) string { return fmt.Sprintf("%020d.json", number) }

func (s *sequence) name(number uint64) string { return s.folder + "/" + baseName(number) }

func (s *sequence) location(number uint64) string { return s.store.Location(s.name(number)) }

// read replays what is new or, after a reset, everything if the lake is no longer the same.
func (s *sequence) read(ctx context.Context, reset func(), replay replayer) error {
	after := ""
	if s.next > 0 {
		data, err := s.store.Get(ctx, s.name(s.next-1))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if bytes.Equal(data, s.newest) {
			after = baseName(s.next - 1)
		} else {
			s.next, s.newest = 0, nil
			reset()
		}
	}
	names, err := s.store.List(ctx, s.folder, after)
	if err != nil {
		return err
	}
	var numbers []uint64
	for _, name := range names {
		if number, err := strconv.ParseUint(strings.TrimSuffix(name, ".json"), 10, 63); err == nil && name == baseName(number) {
			numbers = append(numbers, number)
		}
	}
	for i, number := range numbers {
		data, err := s.store.Get(ctx, s.name(number))
		if err != nil {
			return err
		}
		// Its writer may have died before the newest object was durable. A
		// lake that cannot do this is unwritable, which the next put reports.
		if i == len(numbers)-1 {
			_ = s.store.Settle(ctx, s.name(number))
		}
		if err := replay(number, data); err != nil {
			return err
		}
		s.next, s.newest = number+1, data
	}
	return nil
}

// put fails with fs.ErrExist if another writer was first. After any error, read
// finds out what happened.
func (s *sequence) put(ctx context.Context, line []byte, replay replayer) error {
	line = append(line, '\n')
	if err := s.store.PutIfAbsent(ctx, s.name(s.next), line); err != nil {
		return err
	}
	if err := replay(s.next, line); err != nil {
		return err
	}
	s.next, s.newest = s.next+1, line
	return nil
}
