//go:build !linux

package kafka

import "net"

func discardSome(conn net.Conn, size int) (int, error) { return readAway(conn, size) }
