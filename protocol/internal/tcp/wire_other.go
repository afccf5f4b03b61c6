//go:build !unix

package tcp

import "net"

func readArrived(net.Conn, []byte) (int, error) { return 0, errNothingYet }
