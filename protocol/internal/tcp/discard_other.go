//go:build !linux

package tcp

import "net"

func discardSome(conn net.Conn, size int) (int, error) { return readAway(conn, size) }
