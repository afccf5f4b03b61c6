package kafka

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"lakeward/broker"
)

const (
	// While others wait for the memory that its request holds, a client is
	// dropped after slowPeriodsMax periods in a row with fewer than periodBytesMin.
	period         = 400 * time.Millisecond
	periodBytesMin = 8 << 10
	slowPeriodsMax = 2

	lingerQuiet = 50 * time.Millisecond
	lingerMax   = time.Second
)

var (
	errStalled = &dropError{"stalled", "it stopped in the middle of a request"}
	errSlow    = &dropError{"stalled", "it sent a request too slowly while others waited for memory"}
)

// socket reads from a connection under the time-out that fits what is being
// read, and not at all once ctx has ended.
type socket struct {
	ctx          context.Context
	conn         net.Conn
	stallTimeout time.Duration

	// Between requests, deadline is fixed. Within one it ends the period.
	within      bool
	deadline    time.Time
	lease       *broker.Lease
	heard       time.Time // the end of the last period that brought anything
	periodBytes int
	slowPeriods int
}

func (s *socket) awaitRequest(timeout time.Duration) {
	s.within, s.lease, s.deadline = false, nil, time.Now().Add(timeout)
}

func (s *socket) continueRequest(lease *broker.Lease) {
	s.within, s.lease, s.heard, s.periodBytes, s.slowPeriods = true, lease, time.Now(), 0, 0
	s.deadline = s.heard.Add(min(period, s.stallTimeout))
}

func (s *socket) Read(p []byte) (int, error) {
	return s.receive(func() (int, error) { return s.conn.Read(p) })
}

// discard must cost far less than serving the bytes would. Otherwise a crowd's
// refused requests take the time in which the others could have been served.
func (s *socket) discard(size int) error {
	for size > 0 {
		n, err := s.receive(func() (int, error) { return discardSome(s.conn, size) })
		if err != nil {
			return err
		}
		size -= n
	}
	return nil
}

var scraps = sync.Pool{New: func() any { return new([16 << 10]byte) }}

func readAway(conn net.Conn, size int) (int, error) {
	scrap := scraps.Get().(*[16 << 10]byte)
	defer scraps.Put(scrap)
	return conn.Read(scrap[:min(size, len(scrap))])
}

func (s *socket) receive(read func() (int, error)) (int, error) {
	for {
		if err := s.conn.SetReadDeadline(s.deadline); err != nil {
			return 0, err
		}
		// In this order, the deadline cannot overwrite an interrupt unnoticed.
		if err := s.ctx.Err(); err != nil {
			return 0, err
		}
		n, err := read()
		s.periodBytes += n
		switch {
		case n > 0:
			return n, nil
		case s.ctx.Err() != nil:
			return 0, s.ctx.Err()
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return 0, err
		case !s.within:
			return 0, errIdle
		}
		if err := s.endPeriod(); err != nil {
			return 0, err
		}
	}
}

func (s *socket) endPeriod() error {
	now := time.Now()
	if s.periodBytes > 0 {
		s.heard = now
	}
	if s.slowPeriods++; s.periodBytes >= periodBytesMin {
		s.slowPeriods = 0
	}
	s.periodBytes, s.deadline = 0, now.Add(min(period, s.stallTimeout))
	switch {
	case now.Sub(s.heard) >= s.stallTimeout:
		return errStalled
	case s.slowPeriods >= slowPeriodsMax && s.lease.Wanted():
		return errSlow
	}
	return nil
}

// closeGently lets the client read its last answers. Closing with requests
// unread would reset the connection, which can destroy answers on their way.
func closeGently(conn net.Conn) {
	defer conn.Close() //nolint:errcheck // Nobody is left to tell.
	half, ok := conn.(interface{ CloseWrite() error })
	if !ok || half.CloseWrite() != nil {
		return
	}
	for end := time.Now().Add(lingerMax); time.Now().Before(end); {
		if conn.SetReadDeadline(time.Now().Add(lingerQuiet)) != nil {
			return
		}
		if n, _ := io.CopyN(io.Discard, conn, 64<<10); n == 0 {
			return
		}
	}
}
