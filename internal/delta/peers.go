package delta

import (
	"context"
	"sync"
	"sync/atomic"
)

// Peers lets the Tables of one process that write to one log take turns, first
// come, first served. On a slow store a writer that has to read before each try
// would otherwise never beat one that commits back to back. Correctness never
// rests on the turns. The zero value is ready, and safe for concurrent use.
type Peers struct {
	once   sync.Once
	turn   chan struct{}
	doubts atomic.Int64
	// version is the last that any of them wrote. It belongs to the holder of the turn.
	version int64
}

// Doubt makes each of the Tables read the log afresh before it goes on. It is for
// whoever finds that a commit which they may have read has been overwritten.
func (p *Peers) Doubt() { p.doubts.Add(1) }

func (p *Peers) takeTurn(ctx context.Context) error {
	p.once.Do(func() { p.turn = make(chan struct{}, 1) })
	select {
	case p.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Peers) endTurn() { <-p.turn }
