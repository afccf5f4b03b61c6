package lakewriter

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/parquet"
)

// pieceOverheadBytes is what holding a piece costs beyond its bytes.
const pieceOverheadBytes = 48

// spillHeld empties the memory of waiting rows. They share allocations, so all must go.
func (s *spread) spillHeld(ctx context.Context) error {
	s.mu.Lock()
	s.spilling = true
	parts := s.parts
	s.mu.Unlock()
	for number, p := range parts {
		if p.stream {
			if err := s.flushStream(ctx, p); err != nil {
				return err
			}
		}
		for _, piece := range p.held {
			if s.spill == nil {
				s.spill = newSpill(s.table.store, s.dir)
			}
			if err := s.spill.write(ctx, number, piece); err != nil {
				return err
			}
		}
		p.held = nil
	}
	if s.heldBytes = 0; s.spill != nil {
		s.spill.endRun()
	}
	return nil
}

// encodeWaiting encodes a part's waiting rows: those that spilled visits, then those
// in memory. It passes each row group to take, except the last, which it returns.
func (s *spread) encodeWaiting(p *part, spilled func(visit func([]byte) error) error, take func(*parquet.RowGroup) error) (last *parquet.RowGroup, err error) {
	if s.rows == nil {
		s.rows = columns.New(s.schema)
	}
	defer s.rows.Reset()
	var unpackedBytes int64
	visit := func(piece []byte) error {
		if unpackedBytes >= s.memory.sizeBytes()/4 {
			group, err := s.encoder.Encode(s.rows)
			if err == nil {
				err = take(group)
			}
			if err != nil {
				return err
			}
			s.rows.Reset()
			unpackedBytes = 0
		}
		s.rows.Unpack(piece)
		unpackedBytes += int64(len(piece))
		return nil
	}
	if spilled != nil {
		err = spilled(visit)
	}
	for i := 0; i < len(p.held) && err == nil; i++ {
		err = visit(p.held[i])
	}
	if p.held = nil; err != nil || s.rows.Rows == 0 {
		return nil, err
	}
	return s.encoder.Encode(s.rows)
}

// finish makes all files durable, and hands them over. The caller may have no file
// open, since its share is needed.
func (s *spread) finish(ctx context.Context) ([]delta.File, error) {
	if s.spill != nil {
		// That leaves the memory to the reading of the runs.
		if err := s.spillHeld(ctx); err != nil {
			return nil, err
		}
		if err := s.spill.rewind(ctx, s.memory.sizeBytes()/2); err != nil {
			return nil, err
		}
	}
	u := uploads{spread: s, unsent: semaphore.NewWeighted(s.memory.sizeBytes() / 4), files: make([]*delta.File, len(s.parts))}
	// A file that is under way is not cut short by another's failure, so it is known whether it exists.
	running, failed := errgroup.WithContext(ctx)
	running.Go(func() error {
		// Streams go first, as they hold open files.
		for _, streams := range [...]bool{true, false} {
			for number, p := range s.parts {
				if p.stream != streams {
					continue
				}
				if err := u.start(ctx, failed, running, number); err != nil {
					return err
				}
			}
		}
		if s.spill != nil {
			return s.spill.drained()
		}
		return nil
	})
	err := running.Wait()
	for _, file := range slices.DeleteFunc(u.files, func(f *delta.File) bool { return f == nil }) {
		s.full = append(s.full, *file)
	}
	if err != nil {
		return nil, err
	}
	files := s.full
	s.full = nil
	return files, nil
}

// uploads ends a spread's files, several at once, as each can be a slow request.
type uploads struct {
	*spread
	// unsent bounds the row groups that wait for the store.
	unsent *semaphore.Weighted
	// files has each part's last file.
	files []*delta.File
}

// start encodes the rest of a part's rows, and leaves their last row group and the
// file's end to a goroutine.
func (u *uploads) start(ctx, failed context.Context, running *errgroup.Group, number int) error {
	s, p := u.spread, u.parts[number]
	var spilled func(func([]byte) error) error
	if !p.stream {
		const forSpill = 1
		if err := s.files.take(failed, forSpill); err != nil {
			return err
		}
		if s.spill != nil {
			spilled = func(visit func([]byte) error) error { return s.spill.read(number, visit) }
		}
	}
	var groups []*parquet.RowGroup
	var heldBytes int64
	if len(p.held) > 0 || spilled != nil {
		last, err := s.encodeWaiting(p, spilled, func(group *parquet.RowGroup) error { return s.stream(ctx, p, group) })
		if err != nil {
			return err
		} else if last != nil {
			groups, heldBytes = append(groups, last), min(int64(last.Size()), s.memory.sizeBytes()/4)
		}
	}
	if err := u.unsent.Acquire(failed, heldBytes); err != nil {
		return err
	}
	out := p.out
	if p.out = nil; out == nil {
		out = s.newOutput(p)
	}
	running.Go(func() (err error) {
		defer u.unsent.Release(heldBytes)
		if s.scheme.Partitioned() {
			defer s.files.give()
		}
		defer out.abort()
		if err = out.append(ctx, groups); err == nil {
			u.files[number], err = out.finish()
		}
		return err
	})
	return nil
}
