package wal

import "golang.org/x/sys/unix"

// setDirect replaces all the status flags, of which a table or a bulk file needs no other.
func setDirect(fd uintptr, on bool) error {
	flags := 0
	if on {
		flags = unix.O_DIRECT
	}
	_, err := unix.FcntlInt(fd, unix.F_SETFL, flags)
	return err
}
