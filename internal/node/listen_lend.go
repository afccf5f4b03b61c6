package node

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// acceptPause follows a failure to accept, such as a lack of file descriptors.
const acceptPause = 50 * time.Millisecond

// lent is a listener whose borrower can close it without giving up the port.
type lent struct {
	*net.TCPListener
	closed atomic.Bool
}

// lend requires that the last borrower has closed its listener, and accepts no more.
func lend(l net.Listener) net.Listener {
	port := l.(*net.TCPListener)
	_ = port.SetDeadline(time.Time{}) // If the port is closed, Accept says so.
	return &lent{TCPListener: port}
}

func (l *lent) Accept() (net.Conn, error) {
	conn, err := l.TCPListener.Accept()
	if err != nil && l.closed.Load() {
		return nil, net.ErrClosed
	}
	return conn, err
}

func (l *lent) Close() error {
	if l.closed.Swap(true) {
		return nil
	}
	return l.SetDeadline(time.Unix(1, 0))
}

// turnAway closes the doors' new connections until admit is called. In the
// kernel's queue they would wait for this node while another could serve them.
func (n *Node) turnAway() (admit func()) {
	var borrowed []net.Listener
	var group sync.WaitGroup
	for _, d := range n.doors {
		for _, l := range d.listeners {
			l := lend(l)
			borrowed = append(borrowed, l)
			group.Go(func() {
				for {
					switch conn, err := l.Accept(); {
					case err == nil:
						_ = conn.Close() // Nothing was written.
					case errors.Is(err, net.ErrClosed):
						return
					default:
						time.Sleep(acceptPause)
					}
				}
			})
		}
	}
	return func() {
		for _, l := range borrowed {
			_ = l.Close()
		}
		group.Wait()
	}
}
