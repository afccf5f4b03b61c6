package tcp

import (
	"errors"
	"io"
	"net"
	"syscall"
)

// unwritten gives recvfrom a length. With MSG_TRUNC, TCP copies nothing into it.
var unwritten [1 << 20]byte

// discardSome drops up to size bytes inside the kernel.
func discardSome(conn net.Conn, size int) (n int, err error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return readAway(conn, size)
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, err
	}
	waitErr := raw.Read(func(fd uintptr) (done bool) {
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			n, _, err = syscall.Recvfrom(int(fd), unwritten[:min(size, len(unwritten))], syscall.MSG_TRUNC)
		}
		return !errors.Is(err, syscall.EAGAIN)
	})
	switch {
	case waitErr != nil:
		return 0, waitErr
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}
