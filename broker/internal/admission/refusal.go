package admission

import (
	"context"
	"errors"
	"time"
)

// ErrOverloaded is what every Refusal matches.
var ErrOverloaded = errors.New("overloaded")

// Refusal says which budget was reached. Sending again later will succeed.
type Refusal struct {
	// Reason is one of a few fixed words, fit for a metric's label.
	Reason  string
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Unwrap returns ErrOverloaded.
func (r *Refusal) Unwrap() error { return ErrOverloaded }

// ErrMemory is the refusal for want of memory.
var ErrMemory = &Refusal{"memory", "the memory for requests is used up; try again, or raise --memory"}

// receive gives up at the deadline, but takes what is ready even after it.
func receive[T any](ctx context.Context, deadline time.Time, from <-chan T) (value T, ok bool) {
	select {
	case value = <-from:
		return value, true
	default:
	}
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case value = <-from:
		return value, true
	case <-timer.C:
	case <-ctx.Done():
	}
	return value, false
}
