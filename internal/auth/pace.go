package auth

import (
	"context"
	"sync"
	"time"
)

// burst is how much unused allowance a principal can save up.
const burst = time.Second

// pace spreads one principal's requests over time. A request goes once those
// before it are paid for, and is paid for afterwards. So no request is too large
// to pass, as one would be for a token bucket.
type pace struct {
	mu   sync.Mutex
	rate int64
	// paid is when the requests so far are paid for.
	paid time.Time
}

// wait reports whether the request may go. It refuses only at the deadline: a
// client that retries a few times in quick succession would otherwise give up.
func (p *pace) wait(ctx context.Context, deadline time.Time, size int, rate int64) bool {
	turn, booked := p.book(deadline, size, rate)
	if !booked {
		turn = deadline
	}
	delay := time.Until(turn)
	if delay <= 0 {
		return booked
	}
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.C:
		return booked
	case <-ctx.Done():
		return false
	}
}

func (p *pace) book(deadline time.Time, size int, rate int64) (turn time.Time, booked bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	// A debt from another rate is forgiven, so that raising a limit helps at once.
	if earliest := now.Add(-burst); p.rate != rate || p.paid.Before(earliest) {
		p.rate, p.paid = rate, earliest
	}
	if turn = p.paid; turn.After(now) && turn.After(deadline) {
		return turn, false
	}
	p.paid = turn.Add(time.Duration(float64(size) / float64(rate) * float64(time.Second)))
	return turn, true
}
