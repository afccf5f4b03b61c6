package bulk

import (
	"bytes"
	"errors"
	"maps"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Write makes records durable. After an error the store must not be written again.
func (s *Store) Write(stretches []Stretch) error {
	if len(stretches) == 0 {
		return nil
	}
	s.fileMu.Lock()
	defer s.fileMu.Unlock()
	defer s.Discard(stretches)
	for _, each := range stretches {
		if each.buffer.file != s.written {
			if err := s.create(each.buffer.file); err != nil {
				return err
			}
		}
		// A vfs.File may change what it is given, though one of the operating system's does not.
		if s.file.Fd() == vfs.InvalidFd {
			each.data = bytes.Clone(each.data)
		}
		if _, err := s.file.Write(each.data); err != nil {
			return err
		}
	}
	return s.file.SyncData()
}

// Discard takes the place of Write after a failure.
func (s *Store) Discard(stretches []Stretch) {
	for _, each := range stretches {
		s.cache.change(each.buffer, 0, -1, 0)
	}
}

func (s *Store) create(file uint64) (err error) {
	if s.file != nil {
		if err := errors.Join(s.file.SyncData(), s.closeFile()); err != nil {
			return err
		}
	}
	if last := len(s.spares) - 1; last >= 0 {
		s.file, err = s.disk.ReuseForWrite(s.path(s.spares[last]), s.path(file), vfs.WriteCategoryUnspecified)
		s.setSpares(s.spares[:last])
		s.reused[file] = true
	} else {
		s.file, err = s.disk.Create(s.path(file), vfs.WriteCategoryUnspecified)
	}
	if err != nil {
		return err
	}
	s.written = file
	dir, err := s.disk.OpenDir(s.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (s *Store) path(file uint64) string { return s.disk.PathJoin(s.dir, Name(file)) }

// closeFile requires fileMu.
func (s *Store) closeFile() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// Retire gives up a file that has ended and is written. It becomes a spare if
// those then take at most spareBytesMax, and is removed otherwise.
func (s *Store) Retire(file uint64, spareBytesMax int64) (err error) {
	s.fileMu.Lock()
	if file == s.written {
		err = s.closeFile() // Or its space would not return.
	}
	delete(s.reused, file)
	spare := file >= s.reuseFrom && s.SpareBytes()+int64(s.fileBytes) <= spareBytesMax
	if spare {
		s.setSpares(append(s.spares, file))
	}
	s.fileMu.Unlock()
	if spare {
		return err
	}
	return errors.Join(err, s.disk.Remove(s.path(file)))
}

// setSpares requires fileMu.
func (s *Store) setSpares(spares []uint64) {
	s.spares = spares
	s.spareCount.Store(int64(len(spares)))
}

// SpareBytes estimates the size of the spares.
func (s *Store) SpareBytes() int64 { return s.spareCount.Load() * int64(s.fileBytes) }

// Purge removes the spares, and lets no file below a number become one. It returns
// the files that still have to be retired before nothing is left of earlier ones.
func (s *Store) Purge(below uint64) (reused map[uint64]bool, err error) {
	s.fileMu.Lock()
	spares, reused := s.spares, maps.Clone(s.reused)
	s.setSpares(nil)
	s.reuseFrom = below
	s.fileMu.Unlock()
	for _, file := range spares {
		err = errors.Join(err, s.disk.Remove(s.path(file)))
	}
	return reused, err
}

// Erase overwrites a file with zeros from an offset to its end, which is at
// sizeBytes. It is for records that a crash has left out of the index.
func (s *Store) Erase(from Address, sizeBytes int64) error {
	file, err := s.disk.OpenReadWrite(s.path(from.File), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(make([]byte, sizeBytes-int64(from.Offset)), int64(from.Offset))
	return errors.Join(err, file.Sync(), file.Close())
}

// Close follows the last Put and Write. What readers keep stays valid.
func (s *Store) Close() error {
	s.Rotate()
	s.cache.shed(true)
	s.fileMu.Lock()
	defer s.fileMu.Unlock()
	return s.closeFile()
}
