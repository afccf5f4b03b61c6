package main

import (
	"errors"

	"golang.org/x/sys/unix"
)

// awaitClosedOutput returns true once standard output has lost its reader, which a
// write would show only with the next record. It returns false if it cannot tell.
func awaitClosedOutput() bool {
	output := []unix.PollFd{{Fd: int32(unix.Stdout)}}
	for {
		if _, err := unix.Poll(output, -1); !errors.Is(err, unix.EINTR) {
			return err == nil && output[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
		}
	}
}
