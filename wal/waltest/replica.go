package waltest

import (
	"time"

	"lakeward/wal"
)

// Replica returns a replica that keeps nothing. It calls wait for each group in turn,
// and the group is durable once that has returned nil.
func Replica(wait func() error) wal.Replica { return &replica{wait: wait} }

type replica struct {
	wait func() error
	last chan struct{} // closed when the newest group has its result
}

func (*replica) Pace() (time.Duration, int) { return 0, 4 << 20 }
func (*replica) Congested() bool            { return false }
func (*replica) StopWaiting()               {}

func (r *replica) Send(*wal.Changes) <-chan error {
	previous, done, result := r.last, make(chan struct{}), make(chan error, 1)
	r.last = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		result <- r.wait()
	}()
	return result
}
