package load

import (
	"math"
	"time"
)

// A memory is the age at which a sample has lost 63% of its weight.
const longMemory, shortMemory = 8 * time.Second, 2 * time.Second

// average is an amount per second that forgets exponentially. It is right from
// its first second on, and takes no instant's burst for a rate.
type average struct{ amount, seconds float64 }

func (a *average) add(amount float64, elapsed, memory time.Duration) float64 {
	kept := math.Exp(-elapsed.Seconds() / memory.Seconds())
	a.amount, a.seconds = a.amount*kept+amount, a.seconds*kept+elapsed.Seconds()
	return a.amount / max(a.seconds, 1)
}

// rate is in bytes per second. The recent one shows whether the smooth one is only the tail of a burst.
type rate struct{ smooth, recent float64 }

type meter struct{ smooth, recent average }

func (m *meter) add(bytes int64, elapsed time.Duration) rate {
	return rate{m.smooth.add(float64(bytes), elapsed, longMemory), m.recent.add(float64(bytes), elapsed, shortMemory)}
}
