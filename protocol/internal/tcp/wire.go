package tcp

import (
	"net"
	"os"
)

// errNothingYet is a time-out, the one kind of error that TLS gets over.
var errNothingYet = os.ErrDeadlineExceeded

// wire is the connection beneath TLS. A deadline cannot stand in for polling:
// one that has passed keeps Go from reading at all, and the next is a millisecond away.
type wire struct {
	net.Conn
	polling bool
}

func (w *wire) Read(p []byte) (int, error) {
	if w.polling {
		return readArrived(w.Conn, p)
	}
	return w.Conn.Read(p)
}
