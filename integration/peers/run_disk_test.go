//go:build interop && linux

package peers

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	diskWriteBytes    = 16 << 20
	diskWritesPerFile = 8
	// diskBytesMax ends the run of a fast disk early.
	diskBytesMax = 4 << 30
)

// onDisk writes new files one after another, and syncs each.
func (s *sitting) onDisk(name string, duration time.Duration) contender {
	flags := os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if name == diskDirect {
		flags |= unix.O_DIRECT
	}
	return contender{name, func() run {
		// Direct writes need aligned memory, and random bytes leave nothing to compress.
		block, err := unix.Mmap(-1, 0, diskWriteBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		must(s, err)
		defer func() { must(s, unix.Munmap(block)) }()
		_, _ = rand.Read(block) // It never fails.
		dir, files := s.TempDir(), 0

		m := s.startMeter()
		for ; files == 0 || time.Since(m.start) < duration && files < diskBytesMax/diskWriteBytes/diskWritesPerFile; files++ {
			must(s, writeSynced(filepath.Join(dir, strconv.Itoa(files)), flags, block))
		}
		r := m.stop()
		r.WireBytes = int64(files) * diskWritesPerFile * diskWriteBytes
		must(s, os.RemoveAll(dir))
		return r
	}}
}

func writeSynced(path string, flags int, block []byte) error {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return err
	}
	for i := 0; i < diskWritesPerFile && err == nil; i++ {
		_, err = file.Write(block)
	}
	return errors.Join(err, file.Sync(), file.Close())
}
