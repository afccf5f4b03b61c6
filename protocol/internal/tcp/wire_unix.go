//go:build unix

package tcp

import (
	"net"
	"syscall"
)

// readArrived leaves the end of the stream, and any failure, to the next read that waits.
func readArrived(conn net.Conn, p []byte) (n int, err error) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return 0, errNothingYet
	}
	raw, err := socket.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) }) != nil || n <= 0 {
		return 0, errNothingYet
	}
	return n, nil
}
