package admission

import "testing"

func TestAdoptedMemoryIsFreedOnce(t *testing.T) {
	for _, drop := range []func(*Lease){(*Lease).DropBuffer, (*Lease).Release} {
		lease, _ := NewMemory(1<<20).Reserve(t.Context(), soon(), 1)
		freed := 0
		lease.Adopt(func() { freed++ })
		before := freed
		drop(lease)
		after := freed
		if lease.Release(); before != 0 || after != 1 || freed != 1 {
			t.Errorf("freed %d, %d and %d times", before, after, freed)
		}
	}
}
