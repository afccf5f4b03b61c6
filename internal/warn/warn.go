package warn

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// interval is the least time between two log lines for the same reason.
const interval = 30 * time.Second

// Limiter is safe for concurrent use.
type Limiter struct {
	Logger  *slog.Logger
	reasons sync.Map // reason to *rate.Sometimes
}

// Warn logs unless it has lately. The reason is one of a few fixed words.
func (l *Limiter) Warn(reason, message string, attributes ...any) {
	limiter, _ := l.reasons.LoadOrStore(reason, &rate.Sometimes{Interval: interval})
	limiter.(*rate.Sometimes).Do(func() { l.Logger.Warn(message, attributes...) })
}
