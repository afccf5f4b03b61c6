package lakewriter

// keeper looks after a table and its rejected table.
type keeper struct {
	*table
	woken chan struct{}
}

func newKeeper(t *table) *keeper { return &keeper{table: t, woken: make(chan struct{}, 1)} }

// confirmed tells the keeper that the progress has moved. It does not block.
func (k *keeper) confirmed() { signal(k.woken) }

// rolledForward tells the keeper of a commit to the rejected table. It does not block.
func (k *keeper) rolledForward() { signal(k.woken) }
