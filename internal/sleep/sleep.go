package sleep

import (
	"context"
	"time"
)

// For returns nil after d, or ctx's error if that ends first. If d is not
// positive it returns nil at once, whatever has become of ctx.
func For(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
