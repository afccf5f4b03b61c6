package tcp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"lakeward/broker"
	"lakeward/internal/cluster/load"
)

const (
	// While others wait for the memory that its request holds, a client is
	// dropped after slowPeriodsMax periods in a row with fewer than periodBytesMin.
	period         = 400 * time.Millisecond
	periodBytesMin = 8 << 10
	slowPeriodsMax = 2

	// endingWriteTimeout replaces the stall time-out once the context has ended.
	endingWriteTimeout = 2 * time.Second

	lingerQuiet = 50 * time.Millisecond
	lingerMax   = time.Second
)

var (
	errStalled = &Drop{"stalled", "it stopped in the middle of a request"}
	errSlow    = &Drop{"stalled", "it sent a request too slowly while others waited for memory"}
	errDeaf    = &Drop{"stalled", "it does not read its answers"}
)

// Socket reads from a connection under the time-out that fits what is being read,
// and waits for nothing once its context has ended. One goroutine may read while
// another writes.
type Socket struct {
	// Conn is replaced by Handshake.
	Conn net.Conn
	// End ends the connection's context, from any goroutine.
	End context.CancelCauseFunc
	// Admit lifts the limits on strangers.
	Admit func()

	port *Port
	ctx  context.Context
	wire wire

	// Between requests, deadline is fixed. Within one it ends the period.
	within      bool
	deadline    time.Time
	lease       *broker.Lease
	heard       time.Time // the end of the last period that brought anything
	periodBytes int
	slowPeriods int

	listed *load.Connection
	// quietBy is nil until a dismissal, which sets it from another goroutine.
	quietBy          atomic.Pointer[time.Time]
	wakeable, hungUp bool
}

// Dropped counts and logs a Drop. It ignores the errors of a client that simply went away.
func (s *Socket) Dropped(err error) { s.port.dropped(s.wire.Conn, err) }

// AwaitRequest makes reads fail with ErrIdle after the time-out, unless that is 0.
func (s *Socket) AwaitRequest(timeout time.Duration) {
	s.within, s.lease, s.deadline, s.wire.polling = false, nil, time.Time{}, false
	if timeout > 0 {
		s.deadline = time.Now().Add(timeout)
	}
}

// Poll makes reads return only what has arrived, and then fail in a way that does no harm to later ones.
func (s *Socket) Poll() { s.wire.polling = true }

// ContinueRequest makes reads fail if the client stalls, or is slow while others want the lease.
func (s *Socket) ContinueRequest(lease *broker.Lease) {
	s.within, s.lease, s.heard, s.periodBytes, s.slowPeriods = true, lease, time.Now(), 0, 0
	s.deadline, s.wire.polling = s.heard.Add(min(period, s.port.options.StallTimeout)), false
}

func (s *Socket) Read(p []byte) (int, error) {
	if s.wire.polling {
		return s.readArrived(p)
	}
	n, err := s.receive(func() (int, error) { return s.Conn.Read(p) })
	if n == 0 && s.ctx.Err() != nil && s.port.options.ReadsWhileEnding {
		s.wire.polling = true
		defer func() { s.wire.polling = false }()
		if n, _ = s.readArrived(p); n > 0 {
			return n, nil
		}
	}
	return n, err
}

func (s *Socket) readArrived(p []byte) (n int, err error) {
	if s.port.options.TLS != nil {
		n, err = s.Conn.Read(p)
	} else {
		n, err = s.wire.Read(p)
	}
	s.listed.Count(n)
	return n, err
}

// Discard must cost far less than serving the bytes would. Otherwise a crowd's
// refused requests take the time in which the others could have been served.
func (s *Socket) Discard(size int) error {
	for size > 0 {
		n, err := s.receive(func() (int, error) { return discardSome(s.Conn, size) })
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

func (s *Socket) receive(read func() (int, error)) (int, error) {
	for {
		if err := s.Conn.SetReadDeadline(s.deadline); err != nil {
			return 0, err
		}
		// In this order, the deadline cannot overwrite an interrupt unnoticed.
		if err := s.ctx.Err(); err != nil {
			return 0, err
		}
		if s.wakeable && s.quietBy.Load() != nil {
			return 0, errWoken
		}
		n, err := read()
		s.periodBytes += n
		s.listed.Count(n)
		switch {
		case n > 0:
			return n, nil
		case s.ctx.Err() != nil:
			return 0, s.ctx.Err()
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return 0, err
		case s.quietBy.Load() != nil && (s.deadline.IsZero() || time.Now().Before(s.deadline)):
			continue // The dismissal interrupted the read.
		case !s.within:
			return 0, ErrIdle
		}
		if err := s.endPeriod(); err != nil {
			return 0, err
		}
	}
}

func (s *Socket) endPeriod() error {
	now := time.Now()
	if s.periodBytes > 0 {
		s.heard = now
	}
	if s.slowPeriods++; s.periodBytes >= periodBytesMin {
		s.slowPeriods = 0
	}
	s.periodBytes, s.deadline = 0, now.Add(min(period, s.port.options.StallTimeout))
	switch {
	case now.Sub(s.heard) >= s.port.options.StallTimeout:
		return errStalled
	case s.slowPeriods >= slowPeriodsMax && s.lease.Wanted():
		return errSlow
	}
	return nil
}

func (s *Socket) armWrite() error {
	err := s.Conn.SetWriteDeadline(time.Now().Add(s.port.options.StallTimeout))
	if err == nil && s.ctx.Err() != nil {
		err = s.Conn.SetWriteDeadline(time.Now().Add(endingWriteTimeout))
	}
	return err
}

// Send writes answers.
func (s *Socket) Send(answers []byte) error {
	err := s.armWrite()
	if err == nil {
		_, err = s.Conn.Write(answers)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errDeaf
	}
	return err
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
