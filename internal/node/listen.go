package node

import (
	"errors"
	"fmt"
	"net"
	"syscall"
)

// portAttempts bounds the search for a port that is free on both loopbacks.
const portAttempts = 10

// listen binds an address. On 127.0.0.1 or localhost it also binds [::1], if
// the machine has it: librdkafka tries only one of localhost's addresses at a
// time, and kcat gives up when that one refuses.
func listen(flag, address string) ([]net.Listener, error) {
	host, port, _ := net.SplitHostPort(address)
	loopback := host == "127.0.0.1" || host == "localhost"
	if loopback {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	for attempt := 1; ; attempt++ {
		first, err := net.Listen("tcp", address)
		if err != nil {
			return nil, listenError(flag, address, err)
		}
		if !loopback {
			return []net.Listener{first}, nil
		}
		_, bound, _ := net.SplitHostPort(first.Addr().String())
		twin := net.JoinHostPort("::1", bound)
		second, err := net.Listen("tcp", twin)
		if err == nil {
			return []net.Listener{first, second}, nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return []net.Listener{first}, nil
		}
		// Going on would send some of localhost's clients to another program.
		_ = first.Close()
		if port != "0" || attempt == portAttempts {
			return nil, listenError(flag, twin, err)
		}
	}
}

func listenError(flag, address string, err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is in use by another program; stop it, or choose another port with --%s", address, flag)
	}
	return fmt.Errorf("%w; choose another address with --%s", err, flag)
}
