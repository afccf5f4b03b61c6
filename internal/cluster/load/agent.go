package load

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const acceptRetryInterval = 100 * time.Millisecond

// ServeAgent answers HAProxy's agent checks until the listener is closed. It reads nothing,
// and a line fits any socket's buffer, so no client can make it wait or hold anything.
func ServeAgent(listener net.Listener, report func() Report) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptRetryInterval) // Running out of file descriptors passes.
		default:
			_, _ = io.WriteString(conn, report().agentLine()) // The next check asks again.
			_ = conn.Close()
		}
	}
}

// agentLine undoes both other answers when the node is ready, since HAProxy remembers each.
func (r Report) agentLine() string {
	switch r.State {
	case Ready:
		return fmt.Sprintf("ready up %d%%\n", r.Weight)
	case Draining:
		return "drain\n"
	default:
		return "down\n"
	}
}
