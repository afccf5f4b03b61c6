package homes

import (
	"context"
	"errors"
)

// Sweep is the own lane's turn of each minute.
func (h *Homes) Sweep(ctx context.Context) error { return h.sweep(ctx, h.own) }

// SweepPool is the leader's turn.
func (h *Homes) SweepPool(ctx context.Context) error {
	return errors.Join(h.sweepOthers(ctx), h.sweepClaims(ctx))
}
