package bulk

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	bufferBytesMax = 4 << 20
	readersMax     = 8
	// FilesMax is how many files a Store has open at most: one to write, the
	// directory, and those being read.
	FilesMax = 2 + readersMax
)

// Store is a directory of files, of which the newest is appended to.
//
// Put, Cut, Rotate and Head must be called one at a time; they do no I/O. Write is
// called by one goroutine, with what Cut returned and in that order. The rest is
// safe for concurrent use.
type Store struct {
	disk      vfs.FS
	dir       string
	fileBytes int
	cache     cache
	readers   chan struct{}

	// head is the place of the next record. The tail, if there is one, ends
	// there, and its bytes from cut onwards are in no stretch yet.
	head    Address
	tail    *buffer
	cut     int
	pending []Stretch

	fileMu  sync.Mutex
	file    vfs.File
	written uint64 // the number of file
	// Spares are retired files that wait to be written over, which takes a file
	// system far less work than freeing and allocating blocks.
	spares     []uint64
	spareCount atomic.Int64
	// reused has the files that may end with what they held before.
	reused    map[uint64]bool
	reuseFrom uint64
}

// Stretch is records that wait to be written.
type Stretch struct {
	buffer *buffer
	data   []byte
}

// New returns a store whose next record starts a file numbered first. Files end
// at about fileBytes.
func New(disk vfs.FS, dir string, first uint64, fileBytes, memoryBytes int) *Store {
	return &Store{
		disk: disk, dir: dir, fileBytes: fileBytes, head: Address{File: first}, readers: make(chan struct{}, readersMax),
		reused: map[uint64]bool{}, reuseFrom: first,
		cache: cache{bufferBytes: alignUp(min(memoryBytes/8, bufferBytesMax)), limitBytes: memoryBytes},
	}
}

// Head returns the place behind all records.
func (s *Store) Head() Address { return s.head }

// Put adds a record, and has fill write all of its value.
func (s *Store) Put(group uint64, key []byte, valueBytes int, fill func(value []byte)) Address {
	size := headerBytes + len(key) + valueBytes
	if s.tail != nil && s.head.Offset+size > s.tail.start+len(s.tail.data) {
		if s.endTail(); s.head.Offset >= s.fileBytes {
			s.head = Address{File: s.head.File + 1}
		}
	}
	if s.tail == nil {
		s.tail, s.cut = s.cache.take(s.head.File, s.head.Offset, size), 0
	}
	a := Address{s.head.File, s.head.Offset, size}
	record := s.tail.data[a.Offset-s.tail.start:][:size]
	fill(layOut(record, a, group, key))
	binary.BigEndian.PutUint32(record, checksum(a.File, record))
	s.head.Offset += size
	s.cache.change(s.tail, size, 0, 1)
	return a
}

// Cut returns the records that were put since the last call.
func (s *Store) Cut() (stretches []Stretch) {
	s.cutTail()
	stretches, s.pending = s.pending, nil
	return stretches
}

func (s *Store) cutTail() {
	if s.tail == nil || s.head.Offset == s.tail.start+s.cut {
		return
	}
	used := s.head.Offset - s.tail.start
	padded := alignUp(used)
	clear(s.tail.data[used:padded])
	s.cache.change(s.tail, padded-used, 1, 0)
	s.pending = append(s.pending, Stretch{s.tail, s.tail.data[s.cut:padded]})
	s.head.Offset, s.cut = s.tail.start+padded, padded
}

func (s *Store) endTail() {
	s.cutTail()
	s.cache.change(s.tail, 0, -1, 0)
	s.tail = nil
}

// Rotate ends the newest file, if it has any record.
func (s *Store) Rotate() {
	if s.tail != nil {
		s.endTail()
		s.head = Address{File: s.head.File + 1}
	}
}

// Shed gives up the memory that only caches.
func (s *Store) Shed() { s.cache.shed(false) }
